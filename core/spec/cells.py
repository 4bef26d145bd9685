"""The cell: one field of one result, with how far it can be trusted and what a person has made of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, Self, TypedDict

from .job import OutputField, Step
from .jsons import Row
from .shapes import columns_of

CellState = Literal["unproven", "answered", "inferred", "proven", "empty", "corrected", "confirmed"]
ReviewState = Literal["corrected", "confirmed"]

WEAKEST_FIRST: tuple[CellState, ...] = ("unproven", "answered", "inferred", "proven")
WHOLE = "*"  # the one cell of a corrected output that the plan gives no columns
GAP = "@gap"  # marks a gap among the proofs of a list; see `list_cells`


def cell_names(step: Step) -> list[str]:
    return [] if step.tool and not step.fields else columns_of(step) or []


def fields_of(step: Step) -> dict[str, OutputField]:
    """For each of its cells. Those that only a `schema` gives count as text."""
    plain = {name: OutputField(name=name) for name in cell_names(step)}
    return plain | {field.name: field for field in step.fields or []}


def rests_on_ocr(state: CellState, evidence: Any) -> bool:
    """For a document with recognised text in it. Without a quote, any of that may have decided the cell."""
    proofs = evidence if isinstance(evidence, list) else [evidence]
    quotes = [proof for proof in proofs if proof and "quote" in proof]
    return state not in ("corrected", "confirmed") and (not quotes or any(quote.get("ocr") for quote in quotes))


@dataclass(frozen=True, slots=True)
class Cell:
    state: CellState
    value: Any = None
    evidence: Any = None  # a quote with its place, or a flag with what was claimed; for a list, one for each entry

    @classmethod
    def given(cls, value: object) -> Self:
        """A value for which no proof was asked."""
        return cls("empty" if value is None or value == "" or value == [] else "answered", value)

    @property
    def claim(self) -> Any:
        """What the model said, also where it could not be proven."""
        if self.state != "unproven":
            return self.value
        if isinstance(self.evidence, dict):
            return self.evidence.get("claimed")
        standing = iter(self.value or [])
        proofs = [proof for proof in self.evidence or [] if GAP not in proof]
        return [proof["claimed"] if "flag" in proof else next(standing, None) for proof in proofs]

    @property
    def is_outdated(self) -> bool:
        """Its row has changed, and it has no successor yet."""
        return isinstance(self.evidence, dict) and self.evidence.get("flag") == "outdated"

    @property
    def taken_from(self) -> str | None:
        """The key of the corrected row that showed the model the same."""
        return self.evidence.get("taken_from") if isinstance(self.evidence, dict) else None

    def written(self) -> list[Any]:
        return [self.state, self.value, self.evidence]


class EntryVerdict(TypedDict):
    """A person's word on one entry or gap of a list. One with the id `WHOLE` says that there are no other entries."""

    id: str
    verdict: Literal["corrected", "confirmed", "removed", "dismissed"]
    by: str
    at: float  # seconds since 1970, by which the words of two forks are merged
    value: NotRequired[Any]
    was: NotRequired[Any]  # the model's value; an entry without one was added
    passage: NotRequired[Row]
    after: NotRequired[str]  # the id of the entry that it was put after
    twins: NotRequired[int]  # the model's entries that an added one was equal to
    replaced: NotRequired[Row]  # the last verdict of somebody else's, or the one before a removal


@dataclass(frozen=True, slots=True)
class Review:
    """A person's word on a cell."""

    state: ReviewState
    value: Any
    by: str
    own: Cell | None  # the model's cell that they had before them
    is_current: bool = True  # the step is still worded as it was then
    quote: Row | None = None  # the passage that they went by, with its place
    comment: str | None = None
    entries: list[EntryVerdict] | None = None

    @property
    def is_whole(self) -> bool:
        """If not, it is about some entries of a list, and the rest is still the model's to give."""
        return self.entries is None or any(verdict["id"] == WHOLE for verdict in self.entries)

    def leaves_work(self, step: Step, *, may_reuse: bool) -> bool:
        """Whether the model still answers for the cell: for the rest of a list, or so that a new wording or model can
        be measured against the person's value. An answer that is on file is not bought again."""
        if not step.is_one_call:
            return False
        is_measured = step.fills_rows and self.own is not None and (may_reuse or not self.is_current)
        return is_measured or not self.is_whole


@dataclass(slots=True)
class Result:
    """An item's output with its cells, in the columns in which it is stored."""

    output: Any = None
    evidence: Row | None = None
    states: dict[str, CellState] | None = None
    reviewed: Row | None = None  # by field: who, the model's own cell, and whether that is still its answer

    @classmethod
    def plain(cls, output: Any, names: Iterable[str], evidence: Row | None = None) -> "Result":
        present = [name for name in names if name in output] if isinstance(output, dict) else []
        return Result(output, evidence, {name: Cell.given(output[name]).state for name in present} or None)

    @classmethod
    def of(cls, cells: Mapping[str, Cell], *, quoted: bool) -> "Result":
        evidence = {name: cell.evidence for name, cell in cells.items() if quoted or cell.evidence} or None
        output = {name: cell.value for name, cell in cells.items()}
        return Result(output, evidence, {name: cell.state for name, cell in cells.items()})

    def cell(self, name: str) -> Cell | None:
        if name == WHOLE:
            return None if self.output is None else Cell((self.states or {}).get(WHOLE, "answered"), self.output)
        state = (self.states or {}).get(name)
        return None if state is None else Cell(state, self.output.get(name), (self.evidence or {}).get(name))

    def own(self, name: str, *, outdated_too: bool = False) -> Cell | None:
        """The model's cell, whatever a person has put in its place."""
        review = (self.reviewed or {}).get(name)
        if review is None:
            return None if WHOLE in (self.reviewed or {}) else self.cell(name)
        return Cell(*review["own"]) if review["own"] and (outdated_too or review["current"]) else None

    def put(self, name: str, cell: Cell) -> None:
        if name == WHOLE:
            self.output, self.evidence, self.states, self.reviewed = cell.value, None, {WHOLE: cell.state}, None
            return
        self.output = (self.output if isinstance(self.output, dict) else {}) | {name: cell.value}
        self.states = {**(self.states or {}), name: cell.state}
        if self.evidence is not None or cell.evidence:
            self.evidence = (self.evidence or {}) | {name: cell.evidence}
        self.reviewed = {other: review for other, review in (self.reviewed or {}).items() if other != name} or None

    def overrule(self, name: str, review: Review) -> None:
        answered = self.own(name)
        own = answered or review.own
        seen = next((cell for cell in (answered, review.own) if cell and cell.value == review.value), None)
        keeps_quote = seen is not None and seen.state != "unproven" and review.state == "confirmed"
        evidence = review.quote or (seen.evidence if seen and keeps_quote else None)
        self.put(name, Cell(review.state, review.value, evidence))
        kept = {"by": review.by, "own": own and own.written(), "current": answered is not None or review.is_current}
        kept |= {"comment": review.comment} if review.comment else {}
        kept |= {"entries": review.entries} if review.entries else {}
        self.reviewed = (self.reviewed or {}) | {name: kept}

    @property
    def cells(self) -> dict[str, Row]:
        """As users and expressions see them, in the order of the output."""
        states, shown = self.states, {}
        if not states:
            return shown
        names = [WHOLE] if WHOLE in states else [name for name in self.output if name in states]
        for name in names:
            shown[name] = {"state": states[name]}
            review = (self.reviewed or {}).get(name)
            if review:
                shown[name] |= {part: review[part] for part in ("by", "comment") if part in review}
            if self.evidence and not review and (cell := self.cell(name)) and cell.taken_from:
                shown[name]["taken_from"] = cell.taken_from
            if (review or states[name] == "unproven") and (own := self.own(name, outdated_too=True)):
                shown[name]["claimed"] = own.claim
        return shown
