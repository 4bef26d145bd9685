"""A document that is longer than the window: read in overlapping parts, with disagreements settled against its text."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...core.context.fold_tree import SMALLEST_PIECE, fold, stream
from ...core.context.prompts import GUARD, Prompt, tagged
from ...core.documents.split import split_text
from ...core.documents.text import Document
from ...core.durable.attempt import Attempt
from ...core.models.requests import system, user
from ...core.models.tokens import chars_for, weigh
from ...core.spec.cells import Cell
from ...core.spec.errors import TooLong
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, clip, show
from ...core.spec.shapes import Shape, describe, record
from . import evidence
from .claims import Claim, Claims, Quoted

OVERLAP = 300
AROUND = 200  # characters on each side of a quote, shown when parts disagree

_A_PART = "The material is one part of a longer document. Report only what this part says, and null for the rest."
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

Part = tuple[int, int, Row]  # where it starts and ends, and the answer for it
Finding = tuple[Claim, Cell]


async def read_in_parts(attempt: Attempt, prompt: Prompt, fields: list[OutputField], error: TooLong) -> dict[str, Cell]:
    """Quotes are asked for every field, to place entries and to settle disagreements by."""
    document = attempt.quotable if attempt.spec.quotes else Document(prompt.material)
    is_whole = document.text == prompt.material  # else `show` has cut it, and a part's positions are not its own
    found = {field.name: Claims(document, field) for field in fields}
    for start, end, answer in await _read_split(attempt, prompt, fields, 0, len(prompt.material), error):
        for claims in found.values():
            claims.add(answer, *((start, end) if is_whole else ()))
    each_place = await _wants_each_place(
        attempt, [f for f in fields if f.type == "list" and found[f.name].recurs], found
    )
    kept = {
        name: claims.all if each_place.get(name, True) else _once_each(claims.all) for name, claims in found.items()
    }
    kept |= {field.name: _once_each(kept[field.name]) for field in fields if field.type != "list"}
    weighed = await evidence.weigh(attempt, [field for field in fields if attempt.spec.wants_quote(field)], kept)

    cells: dict[str, Cell] = {}
    disputed: dict[str, list[Finding]] = {}
    for field in fields:
        claims = kept[field.name]
        entries = weighed.get(field.name) or [Cell.given(claim.value) for claim in claims]
        standing = [(claim, cell) for claim, cell in zip(claims, entries, strict=True) if cell.state != "unproven"]
        if field.type == "list":
            listed = evidence.as_list(entries, is_answered=False)
            cells[field.name] = listed if field.name in weighed else Cell.given(listed.value)
        else:
            cells[field.name] = standing[0][1] if standing else next(iter(entries), Cell("empty"))
            disputed |= {field.name: standing} if len(standing) > 1 else {}
    if disputed:
        cells |= await _settle(attempt, prompt, document.text, [f for f in fields if f.name in disputed], disputed)
    return cells


def _once_each(claims: list[Claim]) -> list[Claim]:
    """Each value in the order first found, with its best proof."""
    best: dict[str, Claim] = {}
    for claim in claims:
        other = best.setdefault(claim.said, claim)
        if (claim.is_plain, bool(claim.place)) > (other.is_plain, bool(other.place)):
            best[claim.said] = claim
    return list(best.values())


async def _wants_each_place(attempt: Attempt, lists: list[OutputField], found: dict[str, Claims]) -> dict[str, bool]:
    if not lists:
        return {}
    shown = [
        tagged(
            f"{describe([field])}\nEntries: {clip(show([each.value for each in found[field.name].all]), 600)}",
            field.name,
        )
        for field in lists
    ]
    messages = [system(_REPEATS, GUARD), user(f"The task: {clip(attempt.spec.action, 600)}", *shown)]
    return await attempt.answer("repeats", messages, Shape(record({f.name: {"type": "boolean"} for f in lists})))


async def _read_split(
    attempt: Attempt, prompt: Prompt, fields: list[OutputField], start: int, end: int, error: TooLong
) -> list[Part]:
    text = prompt.material[start:end]
    # The margin is for the request for quotes, and for asking again.
    room = min((error.room - (error.weight - weigh(text))) * 3 // 4 - 40 * len(fields), weigh(text) * 3 // 4)
    if room < SMALLEST_PIECE:
        raise error
    size = chars_for(text, room)
    spans = split_text(text, size, min(OVERLAP, size // 10))
    jobs = (partial(_read_part, attempt, prompt, fields, start + first, start + last) for first, last in spans)
    return [part for parts in await attempt.together(jobs) for part in parts]


async def _read_part(attempt: Attempt, prompt: Prompt, fields: list[OutputField], start: int, end: int) -> list[Part]:
    shape = Quoted(fields, fields)
    messages = prompt.messages(answer=shape.in_words, material=prompt.material[start:end], more=_A_PART)
    try:
        return [(start, end, await attempt.answer("part", messages, shape))]
    except TooLong as error:
        return await _read_split(attempt, prompt, fields, start, end, error)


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

    def cell_for(name: str, value: Any) -> Cell:
        return next((cell for _, cell in disputed[name] if cell.value == value), Cell.given(value))

    candidates = stream(candidate(name, claim) for name, findings in disputed.items() for claim, _ in findings)
    fields = [among_candidates(field) if attempt.spec.wants_quote(field) else field for field in fields]
    answer = _SETTLE.format(fields=describe(fields)) + "Answer in JSON with just those fields."
    chosen = await fold(
        attempt, replace(prompt, label="candidates"), candidates, Shape.of_fields(fields), answer=answer
    )
    return {name: cell_for(name, value) for name, value in chosen.items()}
