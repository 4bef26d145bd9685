"""A list from its answers. The lines that look like entries and gave none are asked for once more, or are gaps."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.lists.anchors import LineIndex
from ...core.lists.assembled_list import AssembledList, Found
from ...core.lists.excerpts import RUNS_ON, Excerpt, around_missed
from ...core.models.tokens import chars_for, weigh_messages
from ...core.spec.cells import Cell
from ...core.spec.errors import Failure
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, show
from ...core.spec.list_cells import ListEntry, line_gap, list_cell
from ...core.spec.shapes import Shape, listing, record
from .claims import Claim, Claims, Quoted
from .material import Material, PieceAnswer
from .reply_size import reply_room, takes_every_row

TRIED_FIRST = 12  # of the lines after entries that stop
NOT_WANTED = "marks_not_wanted"

_MARK = re.compile(r"‹line \d+›\s*")
_HAS_DATES = re.compile(r'"\d{4}-\d\d-\d\d"')
_MISSED = (
    "The material is an excerpt. A first reading of the whole document gave {count:,} entries for `{name}`, and none "
    "for the lines that stand under a mark such as ‹line 1›. Those lines look like entries of the list, so they "
    "may have been overlooked. The lines without a mark are headings, or the rest of a record.\n"
    "Decide for each marked line. If the task wants it in `{name}`, give its entry, also if an equal one was given "
    "before. If it does not, as with a total, a heading or a row that the task leaves out, put the number of its mark "
    f"in `{NOT_WANTED}`. Give no entry for any other line."
)


class _Missed(Shape):
    """The entries of the marked lines, and the marks of those that are none."""

    def __init__(self, entries: Shape) -> None:
        super().__init__(record(entries.schema["properties"] | {NOT_WANTED: listing({"type": "integer"})}))
        self._entries = entries
        self.in_words = f"{entries.in_words}\nAdd `{NOT_WANTED}`, a plain list of whole numbers."

    def accept(self, value: object) -> Any:
        if not isinstance(value, dict):
            return super().accept(value)
        marks = value.get(NOT_WANTED)
        entries = self._entries.accept({name: value.get(name) for name in self._entries.schema["properties"]})
        return entries | {NOT_WANTED: marks if isinstance(marks, list) else []}


@dataclass
class TakenList:
    material: Material
    field: OutputField
    entries: list[Found[Claim]]
    is_answered: bool  # if only with an empty list
    recurs: bool = False  # parts have found an entry at different places
    gaps: tuple[int, ...] = ()

    def cell(self, weighed: list[Cell] | None) -> Cell:
        """`weighed` has a cell for each entry, if the list wants quotes."""
        gaps = [line_gap(self.material.passage(at)) for at in self.gaps]
        entries = list(map(ListEntry.of, weighed)) if weighed is not None else list(map(self._unquoted, self.entries))
        return list_cell(entries, gaps, is_answered=self.is_answered)

    def _unquoted(self, entry: Found[Claim]) -> ListEntry:
        proof = {"passage": self.material.passage(entry.anchor.line)} if entry.anchor and entry.anchor.is_row else {}
        return ListEntry("answered", entry.value, proof)


async def take_list(material: Material, field: OutputField, answers: list[PieceAnswer]) -> TakenList:
    is_answered = any(each.answer[field.name] is not None for each in answers)
    by_part = await material.compute(partial(_by_part, material, field, answers))
    said = Counter(said for found in by_part for said in {entry.claim.said for entry in found})
    if field not in material.lists or not (said or takes_every_row(material, field)) or len(material.lines) < 2:
        entries = [entry for found in by_part for entry in found]
        return TakenList(material, field, entries, is_answered, any(count > 1 for count in said.values()))

    def put_together() -> AssembledList[Claim]:
        has_dates = not said or any(_HAS_DATES.search(show([entry.value for entry in found])) for found in by_part)
        whole = AssembledList[Claim](LineIndex(material.lines, dates=has_dates))
        for each, found in zip(answers, by_part, strict=True):
            whole.add(found, material.shown(each.piece), may_overlap=material.is_table)
        return whole

    whole = await material.compute(put_together)
    kept = Counter(entry.claim.said for entry in whole.entries)
    recurs = any(count > 1 and kept[each] > 1 for each, count in said.items())
    gaps = await _recover(material, field, whole)
    return TakenList(material, field, whole.entries, is_answered, recurs, tuple(gaps))


def _by_part(material: Material, field: OutputField, answers: list[PieceAnswer]) -> list[list[Found[Claim]]]:
    """In prose, what two parts both found is told by the places of its quotes. In a table its line tells."""
    claims, by_part = Claims(material.document, field), []
    for each in answers:
        claims = Claims(material.document, field) if material.is_table else claims
        within = material.quote_range(each.piece)
        by_part.append(_found(material, field, each.answer, claims if field in each.quoted else None, within))
    return by_part


def _found(
    material: Material, field: OutputField, answer: Row, claims: Claims | None, within: tuple[int, int | None]
) -> list[Found[Claim]]:
    if claims is None:
        return [Found(value, Claim(value, None)) for value in answer[field.name] or []]
    known = len(claims.all)
    claims.add(answer, *within)
    return [Found(claim.value, claim, _lines_of(material, claim)) for claim in claims.all[known:]]


def _lines_of(material: Material, claim: Claim) -> range:
    if claim.place is None or not claim.is_quoted or not material.is_the_document:
        return range(0)
    return material.lines.within(claim.place.start, claim.place.end)


async def _recover(material: Material, field: OutputField, whole: AssembledList[Claim]) -> list[int]:
    """Returns the lines that stay open."""
    suspects = await material.compute(partial(whole.suspects, takes_all=takes_every_row(material, field)))
    if not suspects.may_be_unwanted:
        return await _ask_again(material, field, whole, suspects.lines)
    first_entry, count = min(whole.given, default=-1), len(whole.entries)
    tried = [at for at in suspects.lines if at > first_entry][:TRIED_FIRST] or suspects.lines[-TRIED_FIRST:]
    still_open = await _ask_again(material, field, whole, tried)
    if not still_open and len(whole.entries) == count:
        return []
    settled = {*tried, *whole.given}  # the model may have gone on past the marks
    others = [at for at in suspects.lines if at not in settled]
    return sorted(still_open + await _ask_again(material, field, whole, others))


async def _ask_again(
    material: Material, field: OutputField, whole: AssembledList[Claim], missed: list[int]
) -> list[int]:
    if not missed:
        return []
    attempt, is_quoted = material.attempt, material.attempt.spec.wants_quote(field)
    optional = field.model_copy(update={"required": False})
    shape = _Missed(Quoted([optional], [optional]) if is_quoted else Shape.of_fields([optional]))
    note = _MISSED.format(count=len(whole.entries), name=field.name)
    asking = partial(material.prompt.messages, answer=shape.in_words, more=note)
    room = await attempt.room() - weigh_messages(asking(material="")) - len(show(shape.schema)) // 2
    most, most_chars = await reply_room(attempt) * 3 // 4, chars_for(material.text, max(room, 0) * 3 // 4)

    def cut() -> list[Excerpt]:
        weights = material.line_weights
        return around_missed(material.lines, material.headings, missed, whole.given, weights, most, most_chars)

    async def ask(excerpt: Excerpt) -> Row:
        try:
            return await attempt.answer("missed", asking(material=_marked(material, excerpt)), shape, tries=2)
        except Failure as failure:
            if failure.kind == "tool":
                raise
            return {field.name: None, NOT_WANTED: []}  # the entries that there are stay, and these lines are gaps

    excerpts = await material.compute(cut)
    answers = await attempt.together(partial(ask, excerpt) for excerpt in excerpts)
    pairs = list(zip(excerpts, answers, strict=True))

    def take_in() -> set[int]:
        found = [_recovered(material, field, whole.index, each, answer) for each, answer in pairs]
        return whole.recover([(entries, set(each.shown)) for entries, each in zip(found, excerpts, strict=True)])

    settled = await material.compute(take_in)
    for excerpt, answer in pairs:
        settled.update(at for mark, at in enumerate(excerpt.own, 1) if mark in answer[NOT_WANTED])
    return [at for at in missed if at not in settled]


def _marked(material: Material, excerpt: Excerpt) -> str:
    marks = {at: f"‹line {mark}›\n" for mark, at in enumerate(excerpt.own, 1)}
    return "\n".join(marks.get(at, "") + material.lines[at].text for at in excerpt.shown)


def _recovered(
    material: Material, field: OutputField, index: LineIndex, excerpt: Excerpt, answer: Row
) -> list[Found[Claim]]:
    """Each quote is sought at its entry's own line, since a line that was not shown may have the same words."""
    if not material.attempt.spec.wants_quote(field):
        return _found(material, field, answer, None, (0, None))
    pairs = [pair for pair in answer[field.name] or [] if pair["value"] not in (None, "")]
    shown, found = set(excerpt.shown), list[Found[Claim]]()
    for pair, anchor in zip(pairs, index.anchors([pair["value"] for pair in pairs], shown), strict=True):
        quote = _MARK.sub("", pair["quote"] or "")
        first, last = excerpt.shown[0], excerpt.shown[-1]
        if anchor:
            reach = quote.count("\n")
            first = max(min([anchor.line - reach, *anchor.further]), first)
            last = min(anchor.line + max(reach, RUNS_ON), last)
        within = (material.lines[first].start, material.lines[last].end) if material.is_the_document else (0, None)
        found += _found(
            material, field, {field.name: [pair | {"quote": quote}]}, Claims(material.document, field), within
        )
    return found
