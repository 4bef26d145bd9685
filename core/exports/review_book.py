"""A table as a file. For reviewers a workbook has marked cells, a sheet for each nested list, and a legend."""

import re
from dataclasses import replace
from itertools import islice
from typing import IO

from ..spec.cells import CellState
from ..spec.job import OutputField
from ..spec.list_cells import entries_in
from ..spec.list_sources import cell_of
from ..spec.tabular import LEGEND, cell_text
from ..spec.tools import Entry
from ..system.parser_process import suffix_of
from .result_table import Layout, ResultColumn, ResultTable, lay_out
from .spooled_entries import SpooledEntries
from .table_files import write_table
from .workbooks import Book

ROWS_MEASURED = 500
_MARKS: dict[CellState, tuple[str | None, str, str]] = {
    "proven": ("#E2F0D9", "Proven", "The document states this value, in the quote beside it."),
    "inferred": (
        "#FFF2CC",
        "Inferred",
        "Check it. Its quote is in the document, but only a model's reading ties the two.",
    ),
    "unproven": ("#F8CBAD", "Not proven", "Check it. The value was left out, and `notes` has what the model said."),
    "answered": (None, "Answered", "The model's answer, with no quote to show for it."),
    "empty": (None, "Empty", "A blank cell with no colour: the model did not find it."),
    "corrected": ("#BDD7EE", "Corrected", "A person gave this value."),
    "confirmed": ("#D9D2E9", "Confirmed", "A person checked this value."),
}


def write_table_file(name: str, table: ResultTable, fields: list[OutputField], layout: Layout, file: IO[bytes]) -> None:
    """A `ValueError` says why the name's extension or the rows do not fit."""
    if layout.review and suffix_of(name) == ".xlsx":
        _review_book(table, {field.name: field for field in fields if field.fields}, layout, file)
    else:
        write_table(name, table.header, table.rows(), file)


def _review_book(table: ResultTable, nested: dict[str, OutputField], layout: Layout, file: IO[bytes]) -> None:
    def counted(column: ResultColumn) -> ResultColumn:
        return replace(column, title=f"{column.title}_count", read=lambda entry: len(column.read(entry) or []))

    proofs = {f"{name}_{part}" for name in nested for part in ("quote", "page")}
    kept = [column for column in table.columns if column.field or column.title not in proofs]
    with Book(file, valign="top", text_wrap=True) as book:
        columns = [counted(each) if each.field in nested else each for each in kept]
        _add(book, "Table", ResultTable(columns, table.entries))
        titles = {"table", "accuracy", "legend", "history"}
        for field in nested.values():
            title = re.sub(r"[][:*?/\\']", " ", field.name)[:27].strip()
            title = title if title and title.lower() not in titles else f"{title} {len(titles)}".strip()
            titles.add(title.lower())
            _add(book, title, _entries_of(table, field, keyed=layout.key))
        if layout.accuracy:
            figures = book.add_sheet("Accuracy", ["How many of the model's own values are right (95% bounds)"], [130])
            for sentence in layout.accuracy:
                figures.add([sentence], [None])
        legend = book.add_sheet("Legend", [LEGEND, "Meaning"], [24, 90])
        for colour, word, meaning in _MARKS.values():
            legend.add([word, meaning], [colour, None])


def _add(book: Book, name: str, table: ResultTable) -> None:
    first = [[title + "  " for title in table.header], *islice(table.rows(), ROWS_MEASURED)]
    longest = [max(len(cell_text(value)) for value in column) for column in zip(*first, strict=True)]
    sheet = book.add_sheet(name, table.header, [min(max(length + 2, 10), 60) for length in longest])
    for entry in table.entries:
        cells = [(entry.cells or {}).get(column.field or "") for column in table.columns]
        sheet.add(table.row(entry), [_MARKS[cell["state"]][0] if cell else None for cell in cells])
    sheet.add_filters()


def _entries_of(table: ResultTable, field: OutputField, *, keyed: bool) -> ResultTable:
    """A row for each entry that stands, under its item's key or else its row number on the first sheet."""
    names = [inner.name for inner in field.fields or []]
    rows = SpooledEntries()
    for line, entry in enumerate(table.entries, 2):
        key = table.columns[0].read(entry) if keyed else str(line)
        for each in entries_in(cell_of(entry, field.name)):
            if each.stands:
                cells = {name: {"state": each.state} for name in names}
                rows.append(Entry(key, each.value, evidence=each.place, cells=cells))
    columns = [ResultColumn("key" if keyed else "row", lambda row: row.key)]
    columns += lay_out(rows, names, field.fields or [], Layout(key=False)).columns
    for part in ("quote", "page"):
        column = ResultColumn(part, lambda row, part=part: (row.evidence or {}).get(part))
        if any(map(column.read, rows)):
            columns.append(column)
    return ResultTable(columns, rows)
