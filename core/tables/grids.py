"""A grid of cells, before anything is known of headers or types, and delimited text as one."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ..spec.errors import Unreadable
from ..system.parser_process import suffix_of
from .spellings import parse_number

GridCell = str | float
"""Trimmed text. Only a workbook's fractions stay numbers, since as text their decimal mark would be in doubt."""

_SEPARATORS = "\t;,|"  # on a tie the earlier wins: decimal commas can make a semicolon file look comma-separated
NO_SEPARATOR = "\0"
_SAMPLE_ROWS = 200


class GridRow(NamedTuple):
    line: int
    cells: list[GridCell]
    after_gap: bool


@dataclass(frozen=True)
class Grid:
    numbered_cells: Callable[[], Iterator[tuple[int, list[GridCell]]]]
    separator: str | None = None

    def __iter__(self) -> Iterator[GridRow]:
        """The rows that hold something, from the top each time."""
        after_gap = False
        for line, cells in self.numbered_cells():
            filled = any(cells)
            if filled:
                yield GridRow(line, cells, after_gap)
            after_gap = not filled


def delimited_grid(name: str, text: str) -> Grid:
    data = text.encode()  # StringIO would take four bytes a character
    csv.field_size_limit(max(csv.field_size_limit(), len(data) + 1))  # it holds for the whole process
    declared = re.match(rb'"?sep=([ -~\t])"?\n', data, re.IGNORECASE)
    separator = (
        declared[1].decode()
        if declared
        else _separator(data, "\t" if suffix_of(name.lower().removesuffix(".gz")) == ".tsv" else ",")
    )
    # Spreadsheets quote the cells of such files; databases and people do not.
    is_unquoted = separator in ("\t", NO_SEPARATOR) and not _quotes_balance(data, separator)

    def numbered_cells() -> Iterator[tuple[int, list[GridCell]]]:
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
