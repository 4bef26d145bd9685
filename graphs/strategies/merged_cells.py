"""An item's cells from its answers. Where a document's parts disagree, that is settled against its text."""

from dataclasses import replace
from functools import partial

from ...core.context.fold_tree import fold, stream
from ...core.context.prompts import GUARD, Prompt, tagged
from ...core.durable.attempt import Attempt
from ...core.lists.assembled_list import Found
from ...core.models.requests import system, user
from ...core.spec.cells import Cell
from ...core.spec.job import OutputField
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, describe, record
from .claims import Claim, Claims
from .evidence import cells_for_claims
from .lists import TakenList, take_list
from .material import Material, PieceAnswer
from .table_rows import proven_rows

AROUND = 200  # characters on each side of a quote, shown when parts disagree

_SETTLE = (
    "The document was read in parts, which gave different values for these fields:\n{fields}\n"
    "The material lists each candidate with the passage around it. Decide from the passages which is right for the "
    "document as a whole. If a field asks for a summary or a total, combine the candidates.\n"
)
_REPEATS = (
    "A long document was read in parts to fill the lists below, and some entries were found at several places. Answer "
    "in JSON, under each list's name: true if it wants an entry for each place, as a list of charges or events does; "
    "false if a repeat only names the same thing again, as in a list of parties or topics."
)

Finding = tuple[Claim, Cell]


async def cells_from(material: Material, answers: list[PieceAnswer]) -> dict[str, Cell]:
    attempt, fields = material.attempt, material.fields
    lists = await _take_lists(material, answers)
    # A field without a quote has claims only where parts may disagree about it.
    is_whole = answers[0].piece == material.whole
    claims = {
        field.name: await material.compute(partial(_claims, material, field, answers))
        for field in fields
        if field.type != "list" and (attempt.spec.wants_quote(field) or not is_whole)
    }
    weighed = await _weigh_quoted(material, lists, claims)

    cells: dict[str, Cell] = {}
    disputed: dict[str, list[Finding]] = {}
    for field in fields:
        name = field.name
        if name in lists:
            cells[name] = lists[name].cell(weighed.get(name))
        elif name not in claims:
            cells[name] = Cell.given(answers[0].answer[name])
        else:
            found = weighed.get(name) or [Cell.given(claim.value) for claim in claims[name]]
            standing = [pair for pair in zip(claims[name], found, strict=True) if pair[1].state != "unproven"]
            cells[name] = standing[0][1] if standing else next(iter(found), Cell("empty"))
            if len(standing) > 1:
                disputed[name] = standing
    if disputed:
        open_fields = [field for field in fields if field.name in disputed]
        cells |= await _settle(attempt, material.prompt, material.document.text, open_fields, disputed)
    return cells


async def _take_lists(material: Material, answers: list[PieceAnswer]) -> dict[str, TakenList]:
    lists = {field.name: await take_list(material, field, answers) for field in material.fields if field.type == "list"}
    recurring = [each for each in lists.values() if each.recurs]
    for name, each_place in (await _wants_each_place(material.attempt, recurring)).items():
        if not each_place:
            lists[name].entries = _once_each(lists[name].entries)
    return lists


async def _weigh_quoted(
    material: Material, lists: dict[str, TakenList], claims: dict[str, list[Claim]]
) -> dict[str, list[Cell]]:
    """For each field that wants quotes, a cell for each of its claims or entries. A table's rows are settled first."""
    quoted = list(filter(material.attempt.spec.wants_quote, material.fields))
    if not quoted:
        return {}
    rows = {f.name: await proven_rows(material, f, lists[f.name].entries) for f in quoted if f.name in lists}
    other_entries = {
        name: [entry.claim for at, entry in enumerate(lists[name].entries) if at not in settled]
        for name, settled in rows.items()
    }
    weighed = await cells_for_claims(material, quoted, claims | other_entries)
    for name, settled in rows.items():
        others = iter(weighed[name])
        weighed[name] = [settled.get(at) or next(others) for at in range(len(lists[name].entries))]
    return weighed


def _claims(material: Material, field: OutputField, answers: list[PieceAnswer]) -> list[Claim]:
    """Each value that a part gave for a field that is no list. One without a quote is looked up in its part."""
    claims = Claims(material.document, field)
    for each in answers:
        given = each.answer[field.name]
        pair = given if field in each.quoted else {"value": given, "quote": None}
        claims.add({field.name: pair}, *material.quote_range(each.piece))
    return [entry.claim for entry in _once_each([Found(claim.value, claim) for claim in claims.all])]


def _once_each(entries: list[Found[Claim]]) -> list[Found[Claim]]:
    """Each value in the order first found, with its best proof."""
    best: dict[str, Found[Claim]] = {}
    for entry in entries:
        claim, other = entry.claim, best.setdefault(entry.claim.said, entry).claim
        if (claim.is_plain, bool(claim.place)) > (other.is_plain, bool(other.place)):
            best[claim.said] = entry
    return list(best.values())


async def _wants_each_place(attempt: Attempt, lists: list[TakenList]) -> dict[str, bool]:
    if not lists:
        return {}
    shown = [
        tagged(
            f"{describe([each.field])}\nEntries: {clip(show([entry.value for entry in each.entries]), 600)}",
            each.field.name,
        )
        for each in lists
    ]
    messages = [system(_REPEATS, GUARD), user(f"The task: {clip(attempt.spec.action, 600)}", *shown)]
    shape = Shape(record({each.field.name: {"type": "boolean"} for each in lists}))
    return await attempt.answer("repeats", messages, shape)


async def _settle(
    attempt: Attempt, prompt: Prompt, text: str, fields: list[OutputField], disputed: dict[str, list[Finding]]
) -> dict[str, Cell]:
    def candidate(name: str, claim: Claim) -> str:
        if claim.place is None:
            return f"{name} = {show(claim.value)}, with no passage to show for it"
        passage = " ".join(text[max(claim.place.start - AROUND, 0) : claim.place.end + AROUND].split())
        return f"{name} = {show(claim.value)}, at {100 * claim.place.start // len(text)}% of the document: …{passage}…"

    def among_candidates(field: OutputField) -> OutputField:
        return field.model_copy(update={"choices": [claim.value for claim, _ in disputed[field.name]]})

    def cell_for(name: str, value: object) -> Cell:
        return next((cell for _, cell in disputed[name] if cell.value == value), Cell.given(value))

    candidates = stream(candidate(name, claim) for name, findings in disputed.items() for claim, _ in findings)
    fields = [among_candidates(field) if attempt.spec.wants_quote(field) else field for field in fields]
    answer = _SETTLE.format(fields=describe(fields)) + "Answer in JSON with just those fields."
    chosen = await fold(
        attempt, replace(prompt, label="candidates"), candidates, Shape.of_fields(fields), answer=answer
    )
    return {name: cell_for(name, value) for name, value in chosen.items()}
