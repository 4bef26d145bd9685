"""The cell of a list, as entries and gaps.

Both are stored in the cell's evidence, so they go wherever the cell goes. It holds a proof for each entry, also for
those that are left out of the value, and then the gaps. An entry without a quote has its line as `passage`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, Field

from .cells import GAP, WEAKEST_FIRST, Cell, CellState
from .job import OutputField, Step
from .jsons import Row, clip, digest

GapKind = Literal["line", "sum"]


class Gap(BaseModel):
    """Where a list is incomplete. The positions are in the item's document, where they are known."""

    id: str
    field: str
    kind: GapKind = Field(description="A `line` that gave no entry, or a `sum` that differs from the printed total.")
    text: str
    start: int | None
    end: int | None
    page: int | None
    file: str | None = Field(default=None, description="Where the row is made from several files.")


@dataclass(frozen=True)
class ListEntry:
    state: CellState
    value: Any  # of an unproven one, what the model claimed
    proof: Row = field(default_factory=dict)

    @classmethod
    def of(cls, cell: Cell) -> "ListEntry":
        return cls(cell.state, cell.claim, cell.evidence or {})

    @property
    def stands(self) -> bool:
        return self.state != "unproven"

    @property
    def by(self) -> str | None:
        """Who corrected or confirmed it."""
        return self.proof.get("by")

    @property
    def place(self) -> Row:
        """`{quote, start, end, page, file}` of its quote or else its line, as far as they are known."""
        found = self.proof if "quote" in self.proof else self.proof.get("passage") or {}
        return {name: found[name] for name in ("quote", "start", "end", "page", "file", "ocr") if name in found}


def line_gap(passage: Row) -> Row:
    return {GAP: "line", "passage": passage}


def gap_id(gap: Row) -> str:
    """That of a sum changes with the difference, so a dismissal covers only the difference that was seen."""
    return digest("gap", gap.get("text") or [gap["passage"]["quote"], gap["passage"].get("start")])[:10]


def stored_gaps(proofs: object) -> list[Row]:
    return [proof for proof in proofs if proof and GAP in proof] if isinstance(proofs, list) else []


def gaps_in(evidence: Row | None) -> list[Gap]:
    """Of all the lists in an item's evidence."""
    found: list[Gap] = []
    for name, proofs in (evidence or {}).items():
        for gap in stored_gaps(proofs):
            passage = gap.get("passage") or {}
            text = gap.get("text") or passage["quote"]
            place: Row = {part: passage.get(part) for part in ("start", "end", "page", "file")}
            found.append(Gap(id=gap_id(gap), field=name, kind=gap[GAP], text=text, **place))
    return found


def quotes_in(evidence: Row | None) -> Row | None:
    """An item's evidence as users see it: without gaps, and without the lines of lists that have no quotes."""
    if not evidence:
        return evidence
    lists = {name: proofs for name, proofs in evidence.items() if isinstance(proofs, list) and name[0] != "@"}
    quotes = {
        name: [proof for proof in proofs if GAP not in (proof or {})]
        for name, proofs in lists.items()
        if any(proof and proof.keys() & {"quote", "flag"} for proof in proofs)
    }
    return evidence | dict.fromkeys(lists) | quotes if quotes or len(lists) < len(evidence) else None


def entries_in(cell: Cell) -> list[ListEntry]:
    values = cell.value if isinstance(cell.value, list) else []
    usual: CellState = "inferred" if cell.state == "unproven" else cell.state
    if not isinstance(cell.evidence, list):
        return [ListEntry(usual, value, cell.evidence or {}) for value in values]
    standing, entries = iter(values), []
    for proof in (proof or {} for proof in cell.evidence):
        if "flag" in proof:
            entries.append(ListEntry("unproven", proof["claimed"], proof))
        elif GAP not in proof:
            entries.append(ListEntry(proof.get("state", usual), next(standing, None), proof))
    return entries + [ListEntry(usual, value) for value in standing]


def ids_of(entries: list[ListEntry]) -> list[str]:
    """They come from an entry's place, or else its value, so they stay when other entries come and go."""
    seen, ids = Counter[str](), []
    for entry in entries:
        place = entry.place
        own = digest([place["quote"], place.get("start")] if place else entry.value)[:10]
        seen[own] += 1
        ids.append(entry.proof.get("id") or (own if seen[own] == 1 else f"{own}-{seen[own]}"))
    return ids


def list_cell(entries: list[ListEntry], gaps: list[Row], *, is_answered: bool = True) -> Cell:
    """It keeps the entries that stand, and has the weakest state of them all. With a gap it is unproven."""
    values = [entry.value for entry in entries if entry.stands]
    if not entries and not gaps:
        return Cell("empty", [] if is_answered else None)
    states = {entry.state for entry in entries} | ({"unproven"} if gaps else set())
    order: tuple[CellState, ...] = (*WEAKEST_FIRST, "corrected", "confirmed")
    state: CellState = next(state for state in order if state in states)
    proofs = []
    for entry in entries:
        proof = {name: part for name, part in entry.proof.items() if name != "state"}
        proofs.append(proof if entry.state == state or not entry.stands else proof | {"state": entry.state})
    return Cell(state, values or None, [*proofs, *gaps] if gaps or any(proofs) else None)


def sum_gaps(listed: OutputField, values: list[Any], totals: dict[str, Cell]) -> list[Row]:
    """One for each `adds_up` of the field that does not hold. Nothing can be said where the total is not known."""
    gaps: list[Row] = []
    for column, name in (listed.adds_up or {}).items():
        total = totals.get(name)
        if total is None or not isinstance(total.claim, int | float):
            continue
        added = sum((Decimal(str(value.get(column) or 0)) for value in values), Decimal(0))
        printed = Decimal(str(total.claim))
        if abs(printed - added) >= Decimal("0.005"):
            text = f"The entries' {column} adds up to {added:,f}, and {name} is {printed:,f}: {printed - added:,f} is"
            place = ListEntry.of(total).place
            gaps.append({GAP: "sum", "text": f"{text} not accounted for."} | ({"passage": place} if place else {}))
    return gaps


def with_sums_checked(listed: OutputField, cell: Cell, totals: dict[str, Cell]) -> Cell:
    gaps = [gap for gap in stored_gaps(cell.evidence) if gap[GAP] != "sum"] + sum_gaps(listed, cell.value or [], totals)
    if gaps == stored_gaps(cell.evidence):
        return cell
    return list_cell(entries_in(cell), gaps, is_answered=cell.value is not None)


def sum_problems(step: Step, listed: OutputField) -> Iterator[str]:
    def numbers(fields: list[OutputField] | None) -> list[str]:
        return [each.name for each in fields or [] if each.type in ("number", "integer")]

    if listed.adds_up and (not step.is_one_call or not step.has_items):
        yield f"`adds_up` of '{listed.name}' needs the strategy call, with `for_each`"
    if any(inner.adds_up for inner in listed.fields or []):
        yield f"`adds_up` is for a list of the step itself, not for one inside '{listed.name}'"
    for column, total in (listed.adds_up or {}).items():
        if column not in numbers(listed.fields):
            yield f"`adds_up` of '{listed.name}' names '{column}', which is no number among the fields of its entries"
        if total not in numbers(step.fields):
            yield f"`adds_up` of '{listed.name}' names the total '{total}', which is no number among the step's fields"


def gaps_in_words(evidence: Row | None, most: int) -> list[str]:
    gaps = gaps_in(evidence)
    lines = [
        f"{gap.field}: {gap.text}"
        if gap.kind == "sum"
        else f"{gap.field} has no entry for{f' this line of page {gap.page}' if gap.page else ''}: "
        + clip(" ".join(gap.text.split()), 300)
        for gap in sorted(gaps, key=lambda gap: gap.kind != "sum")[:most]
    ]
    return [*lines, f"There are {len(gaps) - most:,} more gaps."] if len(gaps) > most else lines
