"""Items laid out as a table: the one set of columns for every file, export and database."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import starmap
from typing import Any

from ..spec.job import OutputField
from ..spec.jsons import Row, clip
from ..spec.list_cells import gaps_in_words
from ..spec.row_keys import key_in
from ..spec.tabular import cell_text
from ..spec.tools import Entry, as_row

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_LONGEST_REMARK = 30_000  # it fits a cell of a workbook
_CLAIMS_NAMED = 20  # of one list
_FLAGS = {
    "no_such_quote": "its quote is not in the document",
    "taken": "another row is matched to that one",
    "parted": "a person has parted those rows",
    "outdated": "its row has changed since",
    "quote_does_not_say_it": "that could not be confirmed from its quote",
    "not_about_it": "a second reading found that its quote answers another question",
}
_FOUND_ELSEWHERE = (
    "the quote that it gave is not in the document. The passage shown has the value, maybe in another role"
)


@dataclass(frozen=True)
class Layout:
    include: Sequence[str] = ()  # columns of the input
    quotes: bool = False
    review: bool = False  # each quote beside its value, and a column that says what to check
    key: bool = True
    errors: bool = True  # the columns that say what a row lacks, each if any row needs it
    accuracy: Sequence[str] = ()  # what audits have found, for a review workbook


@dataclass(frozen=True)
class ResultColumn:
    title: str
    read: Callable[[Entry], Any]
    field: str | None = None  # it holds this field's cells
    of_input: str | None = None  # or this column of the input


@dataclass(frozen=True)
class ResultTable:
    columns: list[ResultColumn]
    entries: Sequence[Entry]
    has_own_keys: bool = False  # its first column is the rows' own column `key`

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    def row(self, entry: Entry) -> list[Any]:
        """Dates are `date`s."""
        return [column.read(entry) for column in self.columns]

    def rows(self) -> Iterator[list[Any]]:
        return map(self.row, self.entries)


def lay_out(
    entries: Sequence[Entry], names: list[str] | None, fields: list[OutputField], layout: Layout
) -> ResultTable:
    """`names` and `fields` are what the plan knows of the columns. Without them the entries tell."""
    names = names or list({name: None for entry in entries if entry.error is None for name in as_row(entry.value)})
    columns = [ResultColumn("key", lambda entry: entry.key)] if layout.key else []
    has_own_keys = "key" in names and layout.key and all(starmap(_needs_no_other_key, enumerate(entries, 1)))
    if has_own_keys:
        # Rows that bring their own key, as a query's do, need no numbering.
        columns = [ResultColumn("key", lambda entry: as_row(entry.value).get("key", entry.key))]
        names = [name for name in names if name != "key"]
    texts = {field.name for field in fields if field.type != "date"}
    columns += [_dated(ResultColumn(name, partial(_input, name), of_input=name), entries) for name in layout.include]
    proofs: list[ResultColumn] = []
    for name in names:
        column = ResultColumn(name, partial(_value, name), name)
        columns.append(column if name in texts else _dated(column, entries))
        for part in ("quote", "file", "page") if layout.quotes or layout.review else ():
            proof = ResultColumn(f"{name}_{part}", partial(_proof, name, part, layout.review))
            if any(map(proof.read, entries)):
                (columns if layout.review else proofs).append(proof)
    columns += proofs
    columns += [column for column in _remarks(layout) if any(map(column.read, entries))]
    return ResultTable(_with_unique_titles(columns), entries, has_own_keys)


def _remarks(layout: Layout) -> Iterator[ResultColumn]:
    if layout.review:
        yield ResultColumn("notes", _notes)
    elif layout.errors:
        yield ResultColumn("unproven", _left_out)
    if layout.errors:
        yield ResultColumn("unread", _unread)
        yield ResultColumn("gaps", _gaps)
        yield ResultColumn("error", _error)


def _with_unique_titles(columns: list[ResultColumn]) -> list[ResultColumn]:
    """A repeated title gets its column's number."""
    by_title: dict[str, ResultColumn] = {}
    for number, column in enumerate(columns, 1):
        title = column.title
        while title in by_title:
            title = f"{title}_{number}"
        by_title[title] = replace(column, title=title)
    return list(by_title.values())


def _needs_no_other_key(position: int, entry: Entry) -> bool:
    return entry.key in (str(position), key_in(entry.value, "key"))


def _input(name: str, entry: Entry) -> Any:
    return as_row(entry.input).get(name)


def _value(name: str, entry: Entry) -> Any:
    return as_row(entry.value).get(name)


def _remark(lines: Iterable[str], joint: str = "\n") -> str | None:
    return clip(joint.join(lines), _LONGEST_REMARK) or None


def _unread(entry: Entry) -> str | None:
    return _remark(f"{gap['part']}: {gap['reason']}" for gap in entry.unread or ())


def _gaps(entry: Entry) -> str | None:
    return _remark(gaps_in_words(entry.evidence, 50))


def _error(entry: Entry) -> str | None:
    return None if entry.error is None else entry.error or "It failed."


def _as_date(value: object) -> date | None:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(value) if isinstance(value, str) and _ISO_DATE.fullmatch(value) else None
    return None


def _dated(column: ResultColumn, entries: Sequence[Entry]) -> ResultColumn:
    if all(value is None or _as_date(value) for value in map(column.read, entries)):
        return replace(column, read=lambda entry: _as_date(column.read(entry)))
    return column


def _proof(name: str, part: str, for_review: bool, entry: Entry) -> Any:
    """The quote, file or page of a cell, or of each entry of its list."""
    proof = (entry.evidence or {}).get(name)
    if not isinstance(proof, list):
        return _part_of(proof or {}, part, for_review)
    found = [shown for each in proof if (shown := _part_of(each or {}, part, for_review)) is not None]
    is_shared = for_review and part == "quote" and all(each == found[0] for each in found)
    return (found[:1] if is_shared else found) or None


def _part_of(proof: Row, part: str, for_review: bool) -> Any:
    if "flag" in proof and for_review:
        return (proof.get("passage") or {}).get(part)
    if "flag" in proof and part == "quote":
        return f"[{proof['flag']}]"
    return proof.get(part)


def _doubt(proof: Row) -> str:
    return _FOUND_ELSEWHERE if proof["flag"] == "no_such_quote" and "passage" in proof else _FLAGS[proof["flag"]]


def _unproven(entry: Entry, name: str) -> list[str]:
    proofs = (entry.evidence or {}).get(name)
    flagged = [proof for proof in (proofs if isinstance(proofs, list) else [proofs]) if proof and "flag" in proof]
    named, others = flagged[:_CLAIMS_NAMED], flagged[_CLAIMS_NAMED:]
    said = [f"the model said “{clip(cell_text(proof['claimed']), 300)}”, but {_doubt(proof)}." for proof in named]
    return [*said, f"{len(others):,} more values that could not be proven."] if others else said


def _left_out(entry: Entry) -> str | None:
    names = [name for name, cell in (entry.cells or {}).items() if cell["state"] == "unproven"]
    return _remark((f"Left out of {name}: {said}" for name in names for said in _unproven(entry, name)), " ")


def _notes(entry: Entry) -> str | None:
    """In words, so that it can be filtered and needs no colour."""
    notes = []
    for name, cell in (entry.cells or {}).items():
        if cell["state"] == "unproven":
            notes += [f"Check {name}: {said}" for said in _unproven(entry, name)]
        elif cell["state"] == "inferred":
            notes.append(f"Check {name}: only a model's reading ties it to its quote.")
        elif cell["state"] == "corrected":
            notes.append(f"{name} was corrected by {cell['by']}.")
        elif "taken_from" in cell:
            notes.append(f"{name} was taken from the corrected row {cell['taken_from']}, which says the same.")
    if scanned := [name for name, cell in (entry.cells or {}).items() if cell.get("ocr") and cell["state"] != "empty"]:
        notes.append(f"Read from a scan, so compare with the page: {', '.join(scanned)}.")
    return _remark(notes)
