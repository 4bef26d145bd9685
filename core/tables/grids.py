"""Delimited text and workbooks as grids of cells, before anything is known of headers or types."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..spec.tabular import LEGEND
from ..system.parser_process import check_office_file, locked, suffix_of, tidy
from .spellings import parse_number

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Cell = str | float
"""Trimmed text. Only a workbook's fractions stay numbers, since as text their decimal mark would be in doubt."""

_SEPARATORS = "\t;,|"  # on a tie the earlier wins: decimal commas can make a semicolon file look comma-separated
NO_SEPARATOR = "\0"
_SAMPLE_ROWS = 200
_NOTES_SHEET_ROWS = 10
_FORMULA = re.compile(rb"<c\b([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?")
UNSAVED_FORMULAS = "has formulas with no saved value ({:,}). Open it in a spreadsheet program, and save it again."


class Row(NamedTuple):
    line: int
    cells: list[Cell]
    after_gap: bool


@dataclass(frozen=True)
class Grid:
    numbered_cells: Callable[[], Iterator[tuple[int, list[Cell]]]]
    separator: str | None = None

    def __iter__(self) -> Iterator[Row]:
        """The rows that hold something, from the top each time."""
        after_gap = False
        for line, cells in self.numbered_cells():
            if filled := any(cells):
                yield Row(line, cells, after_gap)
            after_gap = not filled


def delimited_grid(name: str, text: str) -> Grid:
    data = text.encode()  # StringIO would take four bytes a character
    csv.field_size_limit(len(data) + 1)
    declared = re.match(rb'"?sep=([ -~\t])"?\n', data, re.IGNORECASE)
    separator = (
        declared[1].decode()
        if declared
        else _separator(data, "\t" if suffix_of(name.lower().removesuffix(".gz")) == ".tsv" else ",")
    )
    # Spreadsheets quote the cells of such files; databases and people do not.
    is_unquoted = separator in ("\t", NO_SEPARATOR) and not _quotes_balance(data, separator)

    def numbered_cells() -> Iterator[tuple[int, list[Cell]]]:
        quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
        reader = csv.reader(_lines(data), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if line > 1 or not declared:
                    yield line, list(map(str.strip, cells))
                line = reader.line_num + 1
        except csv.Error:
            message = f'{name}, line {line}: a quotation mark does not close at the end of its cell. Write it as "".'
            raise Unreadable("corrupt", message) from None

    return Grid(numbered_cells, separator)


def _lines(data: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(data))


def _quotes_balance(data: bytes, separator: str) -> bool:
    with suppress(csv.Error):
        for _ in csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=True):
            pass
        return True
    return False


def _separator(data: bytes, usual: str) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def fit(separator: str) -> tuple[int, bool]:
        reader = csv.reader(_lines(data), delimiter=separator)
        rows = [cells for cells in islice(reader, _SAMPLE_ROWS) if "".join(cells).strip()]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if not widths or (len(rows[0]) == 1 and _is_one_column(rows, separator)):
            return 0, False
        return max(widths.values()), separator in (usual, "\t", ";")

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] else NO_SEPARATOR


def _is_one_column(rows: list[list[str]], separator: str) -> bool:
    """Whether an unsplit first line is the header of a list whose values hold the separator, and not a title."""
    split = {index: cells for index, cells in enumerate(rows) if len(cells) > 1}
    are_few = len(split) < max(2, len(rows) / 4, 0.8 * (max(split) - min(split) + 1))
    are_prose = separator in ",;" and all(cells[1].startswith(" ") for cells in split.values())
    are_numbers = all(parse_number(separator.join(cells), ",") is not None for cells in split.values())
    return are_few or are_prose or are_numbers


def sheet_grid(name: str, content: bytes, limits: FileLimits, wanted: str | None) -> Grid:
    """The sheet that was asked for, or else the only one that holds a table."""
    workbook = open_workbook(name, content, limits)
    if wanted is not None:
        for title in workbook.sheet_names:
            if title.strip().casefold() == wanted.strip().casefold():
                return _grid(_open_sheet(name, workbook, title))
        message = f"{name} has no sheet {wanted!r}. Set `sheet` to one of {workbook.sheet_names}."
        raise Unreadable("no_such_sheet", message)
    tables = _tables(name, workbook)
    if len(tables) > 1:
        message = f"{name} has several sheets with data. Set `sheet` to one of {[sheet.name for sheet in tables]}."
        raise Unreadable("ambiguous", message)
    return _grid(tables[0]) if tables else Grid(lambda: iter(()))


def table_sheets(name: str, content: bytes, limits: FileLimits) -> list[str]:
    """The names of the sheets between which `sheet_grid` would have to choose."""
    return [sheet.name for sheet in _tables(name, open_workbook(name, content, limits))]


def _tables(name: str, workbook: "CalamineWorkbook") -> list["CalamineSheet"]:
    from python_calamine import SheetVisibleEnum

    shown = {sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible}
    sheets = [sheet for sheet in _filled_sheets(name, workbook) if sheet.name in shown]
    if len(sheets) > 1 and sheets[-1].to_python(nrows=1)[0][:1] == [LEGEND]:
        return sheets[:1]
    return [sheet for sheet in sheets if sheet.width > 1 or sheet.height > _NOTES_SHEET_ROWS] or sheets


def hidden_sheets(workbook: "CalamineWorkbook") -> list[str]:
    from python_calamine import SheetVisibleEnum

    return [sheet.name for sheet in workbook.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]


def shown_grids(name: str, workbook: "CalamineWorkbook") -> Iterator[tuple[str, Grid]]:
    hidden = hidden_sheets(workbook)
    return ((sheet.name, _grid(sheet)) for sheet in _filled_sheets(name, workbook) if sheet.name not in hidden)


def worksheet_parts(content: bytes) -> Iterator[bytes]:
    """The XML of each sheet of an XLSX."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            yield from (
                package.read(part) for part in package.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part)
            )


def unsaved_formulas(content: bytes) -> int:
    """Programs that write workbooks do not calculate them. They leave a formula's value out, or put 0 for all."""
    count = 0
    for sheet in worksheet_parts(content):
        formulas = _FORMULA.findall(sheet) if b"f>" in sheet else []
        count += sum(not value and b't="str"' not in cell for cell, value in formulas)
        if formulas and all(value == b"0" for _, value in formulas):
            with zipfile.ZipFile(io.BytesIO(content)) as package:
                count += len(formulas) * (b'fullCalcOnLoad="1"' in package.read("xl/workbook.xml"))
    return count


def open_workbook(name: str, content: bytes, limits: FileLimits) -> "CalamineWorkbook":
    from python_calamine import CalamineWorkbook, PasswordError

    check_office_file(name, content, limits)
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise locked(name) from None


def _open_sheet(name: str, workbook: "CalamineWorkbook", title: str) -> "CalamineSheet":
    from python_calamine import CalamineError

    try:
        return workbook.get_sheet_by_name(title)
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        message = f"{name}, sheet {title!r}: {error}. Delete stray cells far from the table, or split it."
        raise Unreadable("too_large", message) from None


def _filled_sheets(name: str, workbook: "CalamineWorkbook") -> Iterator["CalamineSheet"]:
    from python_calamine import SheetTypeEnum

    titles = (sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    return (sheet for title in titles if (sheet := _open_sheet(name, workbook, title)).height)


def _grid(sheet: "CalamineSheet") -> Grid:
    # A cell merged down a column holds its value in the top row only, but means it for every row.
    merged_down: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and sheet.start:
            merged_down.setdefault(top, []).append((left - sheet.start[1], bottom))

    def numbered_cells() -> Iterator[tuple[int, list[Cell]]]:
        carried: list[tuple[int, int, Cell]] = []
        for index, values in enumerate(sheet.iter_rows() if sheet.height else ()):
            cells = list(map(_cell, values))
            carried = [merge for merge in carried if merge[1] >= index]
            if any(cells):
                for column, _, value in carried:
                    cells[column] = value
            carried += [(at, last, cells[at]) for at, last in merged_down.get(index, ()) if 0 <= at < len(cells)]
            yield index + 1, cells

    return Grid(numbered_cells)


def _cell(value: str | float | date | time | timedelta) -> Cell:
    match value:
        case str():
            return tidy(value).strip()
        case float():
            shown = float(f"{value:.15g}")  # a spreadsheet shows 15 digits; the rest is noise from its formulas
            return (
                str(int(value if abs(value) >= 1e15 else shown)) if shown.is_integer() and abs(shown) < 1e21 else shown
            )
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
