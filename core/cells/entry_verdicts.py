"""What people have said of single entries of a list, and the cell that this makes of the model's.

A verdict is kept with its entry's place in the document, so it finds that entry in a new reading of the list.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ..spec.cells import GAP, WHOLE, Cell, EntryVerdict, Result, Review, ReviewState
from ..spec.job import OutputField, Step
from ..spec.jsons import Row, show
from ..spec.list_cells import ListEntry, entries_in, gap_id, ids_of, list_cell, stored_gaps, sum_gaps, with_sums_checked
from ..store.records import Correction

_BLOCK = 256  # characters, by which places are looked up
_TOP = ""  # what the first entry comes after


def list_fields(step: Step) -> dict[str, OutputField]:
    return {field.name: field for field in step.fields or [] if field.type == "list"}


def as_of_now(field: OutputField, value: object, beside: object = None) -> Any:
    """The entry with the columns that the list has today. One that was added since is taken from `beside`."""
    if not field.fields or not isinstance(value, dict):
        return value
    known = (beside if isinstance(beside, dict) else {}) | value
    return {inner.name: known.get(inner.name) for inner in field.fields}


def peoples_part(step: Step, correction: Correction) -> Any:
    """What must still fit the field. Verdicts on some entries outlast a new column of the list."""
    field, verdicts = list_fields(step).get(correction.field), correction.entries or []
    if field is None or not verdicts or any(verdict["id"] == WHOLE for verdict in verdicts):
        return correction.value
    standing = [verdict for verdict in verdicts if verdict["verdict"] in ("corrected", "confirmed")]
    return [as_of_now(field, verdict.get("value")) for verdict in standing]


class _Places:
    """Which of some passages overlap a given one."""

    def __init__(self, passages: list[Row]) -> None:
        self._passages, self._in_block = passages, defaultdict[int, list[int]](list)
        for at, passage in enumerate(passages):
            for block in self._blocks(passage):
                self._in_block[block].append(at)

    @staticmethod
    def _blocks(passage: Row) -> range:
        return range(passage["start"] // _BLOCK, passage["end"] // _BLOCK + 1) if "start" in passage else range(0)

    def overlapping(self, passage: Row) -> list[int]:
        near = sorted({at for block in self._blocks(passage) for at in self._in_block.get(block, ())})
        others = self._passages
        near = [at for at in near if others[at].get("file") == passage.get("file")]
        return [at for at in near if others[at]["start"] < passage["end"] and passage["start"] < others[at]["end"]]


def _matched(verdicts: list[EntryVerdict], entries: list[ListEntry], ids: list[str]) -> dict[int, EntryVerdict]:
    """For each entry that has one, by its index."""
    matched: dict[int, EntryVerdict] = {}
    by_id, places = {each: at for at, each in enumerate(ids)}, _Places([entry.place for entry in entries])
    by_value: dict[str, list[int]] = defaultdict(list)
    for at, entry in enumerate(entries):
        by_value[show(entry.value)].append(at)

    def is_as_it_was(verdict: EntryVerdict, at: int) -> bool:
        return entries[at].value in (verdict.get("was"), verdict.get("value"))

    def candidates(verdict: EntryVerdict) -> list[int]:
        passage = verdict.get("passage", {})
        on_line = places.overlapping(passage)
        if on_line:  # where a line has several entries, only the value tells which is meant
            return on_line if len(on_line) == 1 else [at for at in on_line if is_as_it_was(verdict, at)]
        if "was" not in verdict:
            return by_value[show(verdict.get("value"))][verdict.get("twins", 0) :]
        equal = by_value[show(verdict["was"])] + by_value[show(verdict.get("value"))]
        # An equal entry with a place of its own may be another line's.
        return equal if len(equal) == 1 else [at for at in equal if not (entries[at].place and passage)]

    others = []
    for verdict in verdicts:
        at = by_id.get(verdict["id"])
        if at is not None and is_as_it_was(verdict, at):
            matched[at] = verdict
        else:
            others.append(verdict)
    for verdict in others:
        at = next((at for at in candidates(verdict) if at not in matched), None)
        if at is not None:
            matched[at] = verdict
    return matched


def _judged(field: OutputField, verdict: EntryVerdict, own: ListEntry | None) -> ListEntry | None:
    if verdict["verdict"] not in ("corrected", "confirmed"):
        return None
    state: ReviewState = "corrected" if verdict["verdict"] == "corrected" else "confirmed"
    value = as_of_now(field, verdict.get("value"), own and own.value)
    proof: Row = {"id": verdict["id"], "by": verdict["by"]}
    if own and own.value == value and "quote" in own.proof:
        return ListEntry(state, value, own.proof | proof)
    place = (own and own.place) or verdict.get("passage")
    proof |= {"passage": place} if place else {}
    return ListEntry(state, value, proof | ({"was": own.value} if own and own.value != value else {}))


def _in_order(rows: dict[str, ListEntry | None], added: list[tuple[EntryVerdict, ListEntry]]) -> list[ListEntry]:
    """An added entry comes after the one that it was put after, or else at its place in the document."""
    follows: dict[str, list[str]] = defaultdict(list)
    own = list(rows)
    starts = {each: entry.place["start"] for each, entry in rows.items() if entry and "start" in entry.place}

    def by_place(start: int | None) -> str:
        if start is None or not starts:
            return next(reversed(rows), _TOP)
        return max((each for each in starts if starts[each] <= start), key=starts.__getitem__, default=_TOP)

    for verdict, entry in added:
        after = verdict.get("after")
        is_there = after is not None and (after == _TOP or after in rows)
        follows[(after or _TOP) if is_there else by_place(entry.place.get("start"))].append(verdict["id"])
        rows[verdict["id"]] = entry
        if "start" in entry.place:
            starts[verdict["id"]] = entry.place["start"]
    ordered, waiting = [], [*reversed(own), *follows[_TOP]]
    while waiting:
        each = waiting.pop()
        ordered.append(rows[each])
        waiting += follows[each]
    return [entry for entry in ordered if entry]


def cell_with(field: OutputField, own: Cell | None, verdicts: list[EntryVerdict], totals: dict[str, Cell]) -> Cell:
    """It still wants a look while any entry or gap does that nobody has judged."""
    entries = entries_in(own) if own else []
    ids, is_closed = ids_of(entries), any(verdict["id"] == WHOLE for verdict in verdicts)
    on_entries = [verdict for verdict in verdicts if verdict["id"] != WHOLE and verdict["verdict"] != "dismissed"]
    matched, taken = _matched(on_entries, entries, ids), {verdict["id"] for verdict in verdicts}
    rows: dict[str, ListEntry | None] = {}
    for at, (each, entry) in enumerate(zip(ids, entries, strict=True)):
        if at in matched:
            rows[matched[at]["id"]] = _judged(field, matched[at], entry)
        elif not is_closed:
            each = f"{each}+" if each in taken else each
            rows[each] = replace(entry, value=as_of_now(field, entry.value), proof=entry.proof | {"id": each})
    unmatched = [(verdict, _judged(field, verdict, None)) for verdict in on_entries if verdict["id"] not in rows]
    listed = _in_order(rows, [(verdict, entry) for verdict, entry in unmatched if entry])

    settled = _Places([verdict.get("passage", {}) for verdict in verdicts])
    lines = [gap for gap in stored_gaps(own and own.evidence) if gap[GAP] == "line"]
    gaps = [gap for gap in lines if not settled.overlapping(gap["passage"])]
    gaps += sum_gaps(field, [entry.value for entry in listed if entry.stands], totals)
    cell = list_cell(listed, [gap for gap in gaps if gap_id(gap) not in taken and not is_closed])
    if cell.state in ("unproven", "inferred"):
        return cell
    reviewed_as = state_of(verdicts)
    state = reviewed_as if reviewed_as == "corrected" or not listed else cell.state
    return replace(cell, state=state, value=cell.value or [], evidence=[_with_state(entry) for entry in listed])


def _with_state(entry: ListEntry) -> Row:
    return entry.proof | {"state": entry.state}


def state_of(verdicts: list[EntryVerdict]) -> ReviewState:
    return "corrected" if any(verdict["verdict"] in ("corrected", "removed") for verdict in verdicts) else "confirmed"


def verdicts_on(result: Result, name: str) -> list[EntryVerdict] | None:
    """None where a person has given the cell as one value."""
    review = (result.reviewed or {}).get(name)
    return [] if review is None else review.get("entries")


def overrule(step: Step, result: Result, reviews: dict[str, Review]) -> None:
    """Put people's words in. The lists come last, since they may have to add up to a total that was corrected."""
    for name, review in reviews.items():
        result.overrule(name, review)
    totals = {name: cell for name in result.states or {} if (cell := result.cell(name))}
    for name, field in list_fields(step).items():
        review, cell = (result.reviewed or {}).get(name), totals.get(name)
        if review and review.get("entries"):
            result.put(name, cell_with(field, result.own(name, outdated_too=True), review["entries"], totals))
            result.reviewed = (result.reviewed or {}) | {name: review}
        elif cell and not review and field.adds_up and not cell.is_outdated:
            result.put(name, with_sums_checked(field, cell, totals))
