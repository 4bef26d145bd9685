"""The sheets of a workbook as grids of cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import TYPE_CHECKING

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..spec.tabular import LEGEND
from ..system.parser_process import check_office_file, locked, tidy
from ..system.signatures import signature_of
from .columns import is_missing, numbers_in
from .grids import Grid, GridCell
from .number_formats import shown_cells
from .options import TableOptions

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_NOTES_SHEET_ROWS = 10
_FORMULA = re.compile(rb"<c\b([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?")
UNSAVED_FORMULAS = "has formulas with no saved value ({:,}). Open it in a spreadsheet program, and save it again."
_NAMES_A_KEY = re.compile(
    r"(?<![a-z])(?:id|no|nr|num|key|ref|zip|plz|sku)\W*$|#$|(?:number|nummer|code|year|jahr|année|año|month|week|quarter"
    r"|order|invoice|account|group|floor|room)$",
    re.IGNORECASE,
)
_NAMES_AN_AMOUNT = re.compile(r"amount|total|sum|price|cost|fee|value|qty|quantity|sales|budget|betrag|montant", re.I)


def sheet_grid(name: str, content: bytes, limits: FileLimits, options: TableOptions) -> Grid:
    """The sheet that was asked for, or else the only one that holds a table."""
    workbook, wanted = open_workbook(name, content, limits), options.sheet
    if wanted is not None:
        for title in workbook.sheet_names:
            if title.strip().casefold() == wanted.strip().casefold():
                return _grid(_open_sheet(name, workbook, title), content, options)
        message = f"{name} has no sheet {wanted!r}. Set `sheet` to one of {workbook.sheet_names}."
        raise Unreadable("no_such_sheet", message)
    tables = _tables(name, workbook)
    if len(tables) > 1:
        message = f"{name} has several sheets with data. Set `sheet` to one of {[sheet.name for sheet in tables]}."
        raise Unreadable("ambiguous", message)
    return _grid(tables[0], content, options) if tables else Grid(lambda: iter(()))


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


def shown_grids(name: str, content: bytes, workbook: "CalamineWorkbook") -> Iterator[tuple[str, Grid]]:
    hidden = hidden_sheets(workbook)
    for sheet in _filled_sheets(name, workbook):
        if sheet.name not in hidden:
            yield sheet.name, _grid(sheet, content, TableOptions())


def worksheet_parts(content: bytes) -> Iterator[bytes]:
    """The XML of each sheet of an XLSX."""
    if signature_of(content) == "zip":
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
                if b'fullCalcOnLoad="1"' in package.read("xl/workbook.xml"):
                    count += len(formulas)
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
    sheets = (_open_sheet(name, workbook, title) for title in titles)
    return (sheet for sheet in sheets if sheet.height)


def _grid(sheet: "CalamineSheet", content: bytes, options: TableOptions) -> Grid:
    first_column = sheet.start[1] if sheet.start else 0
    shown: dict[int, dict[int, str]] = {}  # by column and row
    for row, column, text in () if options.is_first_reader else shown_cells(content, sheet.name):
        shown.setdefault(column - first_column, {})[row] = text
    # A cell merged down a column holds its value in the top row only.
    merged_down: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right:
            merged_down.setdefault(top, []).append((left - first_column, bottom))
    merged_columns = {column for merges in merged_down.values() for column, _ in merges}

    def numbered_cells() -> Iterator[tuple[int, list[GridCell]]]:
        carried: list[tuple[int, int, GridCell]] = []
        headings: dict[int, str] = {}
        for index, values in enumerate(sheet.iter_rows() if sheet.height else ()):
            cells = list(map(_cell, values))
            for column, texts in shown.items():
                if index in texts and 0 <= column < len(cells):
                    cells[column] = texts[index]
            carried = [merge for merge in carried if merge[1] >= index]
            if any(cells):
                for column, _, value in carried:
                    cells[column] = value
            for column, last in merged_down.get(index, ()):
                if 0 <= column < len(cells) and (options.is_first_reader or not _is_amount(cells, column, headings)):
                    carried.append((column, last, cells[column]))
            for column in merged_columns:
                if 0 <= column < len(cells) and not is_missing(cells[column]) and not numbers_in(cells[column]):
                    headings[column] = str(cells[column])
            yield index + 1, cells

    return Grid(numbered_cells)


def _is_amount(cells: list[GridCell], column: int, headings: dict[int, str]) -> bool:
    """Which counts once, however many rows it is merged over. A year or an order's number holds for each of them."""
    heading = headings.get(column, "")
    if not numbers_in(cells[column]):
        return False
    if _NAMES_AN_AMOUNT.search(heading):
        return True
    return any(cells[:column]) and not _NAMES_A_KEY.search(heading)


def _cell(value: str | float | date | time | timedelta) -> GridCell:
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
