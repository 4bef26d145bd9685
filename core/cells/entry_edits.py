"""A person's edit of a list, as verdicts on its entries, so that people can work on different ones at once."""

import time
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, cast

from ..lists.anchors import values_of
from ..lists.terms import terms_of_line
from ..spec.cells import GAP, WHOLE, Cell, EntryVerdict, Result, Review
from ..spec.errors import Conflict, Invalid
from ..spec.job import OutputField
from ..spec.jsons import Row, clip, digest, show
from ..spec.list_cells import ListEntry, entries_in, gap_id, gaps_in, ids_of, stored_gaps
from ..spec.resources.lists import DroppedEntry, EntryEdit, EntryList, EntryRow
from ..spec.shapes import Shape, value_schema
from .entry_verdicts import as_of_now, cell_with, state_of, verdicts_on

GAPS_COMPARED = 200


def entry_list(result: Result, name: str) -> EntryList:
    cell = result.cell(name) or Cell("empty")
    entries, by = entries_in(cell), (result.reviewed or {}).get(name, {}).get("by")
    rows = [
        EntryRow(
            id=each,
            state=entry.state,
            value=entry.value,
            by=(entry.by or by) if entry.state in ("corrected", "confirmed") else None,
            claimed=entry.proof.get("was"),
            flag=entry.proof.get("flag"),
            **entry.place,
        )
        for each, entry in zip(ids_of(entries), entries, strict=True)
    ]
    dropped = [
        DroppedEntry(id=verdict["id"], verdict=verdict["verdict"], value=verdict.get("was"), by=verdict["by"])
        for verdict in verdicts_on(result, name) or []
        if verdict["verdict"] == "removed" or verdict["verdict"] == "dismissed"
    ]
    return EntryList(entries=rows, gaps=gaps_in({name: cell.evidence}), dropped=dropped)


def by_entry(field: OutputField, result: Result, review: Review, edits: list[EntryEdit] | None) -> Review:
    """The review as verdicts: from `edits`, or else from how its value differs from the list.

    Without any entry or gap of the model's, the list is one value like any other.
    """
    cell = result.cell(field.name)
    if edits is not None and (cell is None or cell.is_outdated):
        raise Conflict(f"The model has not given '{field.name}' for this row yet. Give the whole list, as a cell.")
    if edits is None and (cell is None or cell.is_outdated or not review.value or not (cell.value or cell.evidence)):
        return review
    draft = ListDraft(field, result, review.by, review.quote)
    if edits is None:
        draft.replace_all(review.value)
    for edit in edits or []:
        draft.apply(edit)
    own, verdicts = result.own(field.name, outdated_too=True), draft.verdicts
    value = cell_with(field, own, verdicts, {}).value or []
    return replace(review, state=state_of(verdicts), value=value, own=own, entries=verdicts)


class ListDraft:
    """The verdicts on one list, while a person's edit is added to them."""

    def __init__(self, field: OutputField, result: Result, author: str, quote: Row | None = None) -> None:
        cell = result.cell(field.name) or Cell("empty")
        entries, earlier = entries_in(cell), verdicts_on(result, field.name)
        self._field, self._author, self._quote = field, author, quote
        self._entries = dict(zip(ids_of(entries), entries, strict=True))
        self._gaps = {gap_id(gap): gap for gap in stored_gaps(cell.evidence)}
        self._verdicts = {verdict["id"]: verdict for verdict in earlier or []}
        if earlier is None:  # a person has given the whole list, so each entry is theirs
            self._author = (result.reviewed or {})[field.name]["by"]
            self._verdicts[WHOLE] = self._verdict(WHOLE, "corrected" if cell.state == "corrected" else "confirmed")
            for before, (each, entry) in zip(["", *self._entries], self._entries.items(), strict=False):
                self._verdicts[each] = self._on(each, entry, self._verdicts[WHOLE]["verdict"], entry.value)
                self._verdicts[each]["after"] = before
            self._author = author

    @property
    def verdicts(self) -> list[EntryVerdict]:
        return list(self._verdicts.values())

    def apply(self, edit: EntryEdit) -> None:
        each = edit.id or ""
        match edit.op:
            case "add" if each in self._entries or each in self._gaps:
                self._add_again(each, edit.value)
            case "add":
                last = next(reversed(self._entries), "")
                self._add(edit.value, after=self._known(edit.after) if edit.after else last, id=edit.id)
            case "fill":
                self._add(edit.value, gap=self._gap(each))
            case "dismiss":
                gap = self._gap(each)
                self._verdicts[each] = self._verdict(each, "dismissed")
                self._verdicts[each]["was"] = gap.get("text") or gap["passage"]["quote"]
                if gap[GAP] == "line":
                    self._verdicts[each]["passage"] = gap["passage"]
            case "revert":
                if each in self._entries:
                    self._check_unchanged(each, edit)
                self._verdicts.pop(each, None)
            case "restore":
                if each in self._entries:
                    self._check_unchanged(each, edit)
                if not (replaced := self._verdicts.get(each, {}).get("replaced")):
                    raise Conflict("That entry has no earlier word to put back.", "changed")
                self._verdicts[each] = cast("EntryVerdict", replaced)
            case _:
                self._check_unchanged(self._known(each), edit)
                now = self._entries[each].value
                if edit.op == "remove":
                    self._remove(each)
                elif isinstance(now, dict) and isinstance(edit.value, dict):
                    self._set(each, now | edit.value)
                else:
                    self._set(each, now if edit.op == "confirm" else edit.value)

    def confirm_all(self, *, with_claims: bool) -> None:
        """The person vouches for the list as it is, so it has no gaps, and is not read again."""
        before = ""
        for each, entry in list(self._entries.items()):
            if entry.stands or with_claims:
                self._set(each, entry.value)
                self._verdicts[each].setdefault("after", before)
                before = each
        self._verdicts.setdefault(WHOLE, self._verdict(WHOLE, "confirmed"))

    def replace_all(self, values: list[Any]) -> None:
        """Only the entries that differ change. A claim that comes along with other changes stays unproven."""
        ids = list(self._entries)
        old = [self._entries[each].value for each in ids]
        if values in (old, [entry.value for entry in self._entries.values() if entry.stands]):
            return self.confirm_all(with_claims=values == old)
        said, says = ([show(as_of_now(self._field, value)) for value in each] for each in (old, values))
        for kind, first, last, start, end in SequenceMatcher(None, said, says).get_opcodes():
            if kind == "equal":
                continue
            block, new = ids[first:last], values[start:end]
            if len(new) < len(block):
                block = [each for each in block if self._entries[each].stands]
            self._replace(block, new, after=ids[first - 1] if first else "")
        return None

    def _replace(self, block: list[str], new: list[Any], after: str) -> None:
        for each, value in self._paired(block, new):
            if each is None:
                after = self._add(value, after=after, gap=self._gap_with(value))
            elif value is None:
                self._remove(each)
            else:
                after = each
                if value != self._entries[each].value:
                    self._set(each, value)

    def _paired(self, block: list[str], new: list[Any]) -> list[tuple[str | None, Any]]:
        """Where their numbers differ, each of the fewer goes with the one that is most like it."""
        if len(block) == len(new) or len(block) * len(new) > 10_000:
            return list(zip_longest(block, new))
        pairs: list[tuple[str | None, Any]] = []
        block, new = list(block), list(new)

        def likeness(each: str, value: object) -> float:
            return SequenceMatcher(None, show(self._entries[each].value)[:300], show(value)[:300]).ratio()

        while block and new:
            spare = len(block) - len(new)
            if spare > 0 and any(likeness(each, new[0]) > likeness(block[0], new[0]) for each in block[1 : spare + 1]):
                pairs.append((block.pop(0), None))
            elif spare < 0 and any(
                likeness(block[0], each) > likeness(block[0], new[0]) for each in new[1 : 1 - spare]
            ):
                pairs.append((None, new.pop(0)))
            else:
                pairs.append((block.pop(0), new.pop(0)))
        return [*pairs, *zip_longest(block, new)]

    def _gap_with(self, value: object) -> Row | None:
        """The open line that has most of this entry's values, if any has."""
        values = values_of(value)
        for gap in list(self._gaps.values())[:GAPS_COMPARED]:
            terms = terms_of_line(gap["passage"]["quote"], dates=True) if gap[GAP] == "line" else set()
            if 2 * sum(each <= terms for each in values) > len(values):
                return gap
        return None

    def _verdict(self, each: str, verdict: Any) -> EntryVerdict:
        return EntryVerdict(id=each, verdict=verdict, by=self._author, at=time.time())

    def _on(self, each: str, entry: ListEntry, verdict: object, value: object) -> EntryVerdict:
        """It keeps what finds the entry again from any earlier verdict."""
        made = self._verdict(each, verdict)
        if each not in self._verdicts:
            made["was"] = entry.value
        elif verdict == "removed" or self._verdicts[each]["by"] != self._author:
            made["replaced"] = {name: part for name, part in self._verdicts[each].items() if name != "replaced"}
        if place := entry.place or self._quote:
            made["passage"] = place
        made["value"] = value
        return self._verdicts.get(each, made) | made

    def _fitting(self, value: object) -> Any:
        known = {inner.name for inner in self._field.fields or []}
        value = as_of_now(self._field, value) if isinstance(value, dict) and value.keys() <= known else value
        if problem := Shape(value_schema(self._field)).problem(value):
            raise Invalid(f"The entry does not fit '{self._field.name}': {problem}.")
        return value

    def _set(self, each: str, value: object) -> None:
        entry, value = self._entries[each], self._fitting(value)
        if value != entry.value or each not in self._verdicts:
            is_the_models = value == self._verdicts.get(each, {"was": entry.value}).get("was")
            self._verdicts[each] = self._on(each, entry, "confirmed" if is_the_models else "corrected", value)
            self._entries[each] = ListEntry("corrected", value, entry.proof)

    def _remove(self, each: str) -> None:
        entry = self._entries.pop(each)
        if each in self._verdicts and "was" not in self._verdicts[each]:
            del self._verdicts[each]  # a person had added it
        else:
            self._verdicts[each] = self._on(each, entry, "removed", entry.value)

    def _add_again(self, each: str, value: object) -> None:
        """Its author has not heard that it was added, and may have typed more since."""
        verdict = self._verdicts.get(each)
        if each in self._gaps or verdict is None or "was" in verdict:
            raise Conflict(f"'{self._field.name}' already has an entry or a gap with the id '{each}'.", "changed")
        if verdict["by"] != self._author:
            raise Conflict(f"That entry is in the list, and {verdict['by']} has changed it meanwhile.", "changed")
        self._set(each, value)

    def _add(self, value: object, *, after: str | None = None, gap: Row | None = None, id: str | None = None) -> str:
        value, line = self._fitting(value), gap["passage"] if gap and gap[GAP] == "line" else None
        each = gap_id(gap) if gap and line else id or digest("added", value, len(self._verdicts), after)[:10]
        while each in self._verdicts:
            each += "+"
        made = self._verdicts[each] = self._verdict(each, "corrected")
        made["value"] = value
        made["twins"] = sum(entry.value == value and not entry.by for entry in self._entries.values())
        if place := line or self._quote:
            made["passage"] = place
        if after is not None:
            made["after"] = after
        self._entries[each] = ListEntry("corrected", value, {"by": self._author})
        self._gaps.pop(each, None)
        return each

    def _known(self, each: str) -> str:
        if each not in self._entries:
            raise self._gone(each, "entry")
        return each

    def _gap(self, each: str) -> Row:
        if each not in self._gaps:
            raise self._gone(each, "gap")
        return self._gaps[each]

    def _gone(self, each: str, noun: str) -> Conflict:
        verdict, name = self._verdicts.get(each), self._field.name
        if verdict is None:
            return Conflict(
                f"'{name}' has no {noun} '{clip(each, 80)}'. The list may have changed meanwhile.", "changed"
            )
        done = "filled" if verdict["verdict"] == "corrected" else verdict["verdict"]
        return Conflict(f"{verdict['by']} has {done} that {noun} of '{name}' meanwhile.", "changed")

    def _check_unchanged(self, each: str, edit: EntryEdit) -> None:
        entry = self._entries[each]
        if edit.was is not None and edit.was != entry.value:
            parts = entry.value if isinstance(entry.value, dict) else {"it": entry.value}
            seen = edit.was if isinstance(edit.was, dict) else {}
            now = ", ".join(f"{name} is now {show(part)}" for name, part in parts.items() if seen.get(name) != part)
            who = f"{entry.by} has" if entry.by else "The run has"
            raise Conflict(f"{who} changed that entry meanwhile: {clip(now, 300)}.", "changed")
