"""A document that is longer than the window: read in overlapping parts, with disagreements settled against its text."""

import bisect
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from ...core.context.folding import SMALLEST_PIECE, fold, stream
from ...core.context.prompts import Prompt
from ...core.documents.quotes import locate
from ...core.documents.split import split_text
from ...core.documents.text import Document
from ...core.durable.attempt import Attempt, Outcome
from ...core.models.tokens import chars_for, weigh
from ...core.spec.errors import TooLong
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, show
from ...core.spec.shapes import Shape, describe
from . import evidence

OVERLAP = 300
AROUND = 200  # characters on each side of a quote, shown when parts disagree

_A_PART = "The material is one part of a longer document. Report only what this part says, and null for the rest."
_SETTLE = (
    "The document was read in parts, which gave different values for these fields:\n{fields}\n"
    "The material lists each candidate with the passage around it. Decide from the passages which is right for the "
    "document as a whole. If a field asks for a summary or a total, combine the candidates.\n"
)

Finding = tuple[Any, Row | None]  # a value, and where the document has it


async def read_in_parts(attempt: Attempt, prompt: Prompt, error: TooLong) -> Outcome:
    fields = attempt.shape.fields
    if not fields:  # free text cannot be merged by rule
        return Outcome(await fold(attempt, prompt, stream([prompt.material]), attempt.shape))
    document = Document(prompt.material, attempt.document.page_starts if attempt.document else ())
    parts = await _read_split(attempt, prompt, fields, 0, len(document.text), error)
    output: Row = {}
    proofs: Row = {}
    disputed: dict[str, list[Finding]] = {}
    for field in fields:
        found = [[(value, _paged(document, proof)) for value, proof in part[field.name]] for part in parts]
        distinct = _merged(found)
        flagged = [proof for part in found for value, proof in part if value is None]
        if field.type == "list":
            output[field.name] = [value for value, _ in distinct] or None
            proofs[field.name] = [proof for _, proof in distinct] + flagged or None
        else:
            output[field.name], proofs[field.name] = distinct[0] if distinct else (None, next(iter(flagged), None))
            if len(distinct) > 1:
                disputed[field.name] = distinct
    if disputed:
        settled = await _settle(attempt, prompt, document, [f for f in fields if f.name in disputed], disputed)
        for name, (value, proof) in settled.items():
            output[name], proofs[name] = value, proof
    return Outcome(output, proofs)


def _merged(parts: list[list[Finding]]) -> list[Finding]:
    """Each value where it was first found, and as often as any one part has it."""
    merged: dict[tuple[str, int], Finding] = {}
    for part in parts:
        repeats: Counter[str] = Counter()
        for value, proof in part:
            if value is not None:
                repeats[plain := " ".join(show(value).casefold().split())] += 1
                merged.setdefault((plain, repeats[plain]), (value, proof))
    return list(merged.values())


def _paged(document: Document, proof: Row | None) -> Row | None:
    if proof and "start" in proof and document.page_starts:
        return proof | {"page": bisect.bisect_right(document.page_starts, proof["start"])}
    return proof


async def _read_split(
    attempt: Attempt, prompt: Prompt, fields: list[OutputField], start: int, end: int, error: TooLong
) -> list[dict[str, list[Finding]]]:
    text = prompt.material[start:end]
    # The margin is for the request for quotes, and for asking again.
    room = min((error.room - (error.weight - weigh(text))) * 3 // 4 - 40 * len(fields), weigh(text) * 3 // 4)
    if room < SMALLEST_PIECE:
        raise error
    size = chars_for(text, room)
    spans = split_text(text, size, min(OVERLAP, size // 10))
    jobs = (partial(_read_part, attempt, prompt, fields, start + first, start + last) for first, last in spans)
    return [part for parts in await attempt.together(jobs) for part in parts]


async def _read_part(
    attempt: Attempt, prompt: Prompt, fields: list[OutputField], start: int, end: int
) -> list[dict[str, list[Finding]]]:
    text = prompt.material[start:end]

    def moved(proof: Row | None) -> Row | None:
        return (
            proof | {"start": start + proof["start"], "end": start + proof["end"]}
            if proof and "start" in proof
            else proof
        )

    try:
        if attempt.spec.evidence:
            outcome = await evidence.extract(attempt, prompt, fields, material=text, more=_A_PART)
            found = {field.name: _proven(outcome, field) for field in fields}
        else:  # quotes are asked for all the same, to settle disagreements by
            messages = prompt.messages(answer=evidence.how_to_answer(fields), material=text, more=_A_PART)
            answer = await attempt.answer("part", messages, evidence.quoted_shape(fields))
            found = {field.name: [_placed(text, pair) for pair in evidence.claims(answer, field)] for field in fields}
    except TooLong as error:
        return await _read_split(attempt, prompt, fields, start, end, error)
    return [{name: [(value, moved(proof)) for value, proof in findings] for name, findings in found.items()}]


def _placed(text: str, pair: Row) -> Finding:
    found = locate(Document(text), pair["quote"]) if pair["quote"] and pair["quote"].strip() else None
    return pair["value"], found and {"start": found.start, "end": found.end}


def _proven(outcome: Outcome, field: OutputField) -> list[Finding]:
    value, proofs = outcome.output[field.name], (outcome.evidence or {})[field.name]
    if field.type != "list":
        return [(value, proofs)] if proofs else []
    values = iter(value or [])
    return [(None if "flag" in proof else next(values), proof) for proof in proofs or []]


async def _settle(
    attempt: Attempt,
    prompt: Prompt,
    document: Document,
    fields: list[OutputField],
    disputed: dict[str, list[Finding]],
) -> dict[str, Finding]:
    def candidate(name: str, value: Any, proof: Row | None) -> str:
        if proof is None:
            return f"{name} = {show(value)}, with no passage to show for it"
        passage = " ".join(document.text[max(proof["start"] - AROUND, 0) : proof["end"] + AROUND].split())
        return f"{name} = {show(value)}, at {100 * proof['start'] // len(document.text)}% of the document: …{passage}…"

    candidates = stream(candidate(name, *finding) for name, findings in disputed.items() for finding in findings)
    if attempt.spec.evidence:  # only a value that is proven can win
        fields = [
            field.model_copy(update={"choices": [value for value, _ in disputed[field.name]]}) for field in fields
        ]
    shape = Shape.of_fields(fields)
    answer = _SETTLE.format(fields=describe(fields)) + "Answer in JSON with just those fields."
    chosen = await fold(attempt, replace(prompt, label="candidates"), candidates, shape, answer=answer)
    return {
        name: (value, next((proof for other, proof in disputed[name] if other == value), None))
        for name, value in chosen.items()
    }
