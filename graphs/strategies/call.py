"""`call`: one structured model call. A document longer than the window is read in parts and merged."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...core.context.fold_tree import fold, stream
from ...core.context.prompts import Prompt, prompt_for
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.cells import Cell, Result
from ...core.spec.errors import Failure, TooLong
from ...core.spec.job import OutputField
from ...core.spec.shapes import Shape
from ...core.spec.strategies import Strategy
from . import evidence
from .batch import share_out
from .claims import Claims
from .missing_cells import Asking, asking_for
from .parts import read_in_parts


async def call(attempt: Attempt) -> Outcome:
    prompt, shape = await prompt_for(attempt), attempt.shape
    if not shape.fields:
        try:
            return Outcome(shape.accept(await _answer(attempt, prompt, shape)))
        except TooLong:  # free text cannot be merged by rule
            return Outcome(await fold(attempt, prompt, stream([prompt.material]), shape))
    asking = attempt.asking or await asking_for(attempt, prompt)
    new = await _read(prompt, asking) if asking.fields else {}
    new |= (escalated := await _escalate(prompt, asking, asking.in_doubt(new)))
    _refuse_nulls(shape.fields, new)
    cells = asking.kept | new
    result = Result.of({f.name: cells[f.name] for f in shape.fields if f.name in cells}, quoted=attempt.spec.quotes)
    return Outcome(
        result.output,
        result.evidence,
        states=result.states,
        was_judged=asking.was_judged and not new,
        keep=partial(asking.file, new, escalated),
    )


def _refuse_nulls(fields: list[OutputField], new: dict[str, Cell]) -> None:
    """The answer had its shape, but weighing its quotes or merging its parts may have emptied a required field."""
    if doubted := [f for f in fields if f.name in new and (f.fields or (f.required and new[f.name].value is None))]:
        Shape.of_fields(doubted).accept({field.name: new[field.name].value for field in doubted})


async def _read(prompt: Prompt, asking: Asking, tries: int = 1) -> dict[str, Cell]:
    try:
        return await _cells(asking.attempt, prompt, asking, tries)
    except TooLong as error:
        return await read_in_parts(asking.attempt, prompt, asking.fields, error)


async def _escalate(prompt: Prompt, asking: Asking, fields: list[OutputField]) -> dict[str, Cell]:
    """The stronger model's cells. It is not told what the first one claimed, and its failure costs no other cell."""
    attempt, model = asking.attempt, asking.attempt.spec.stronger_model
    if not (fields and model):
        return {}
    try:
        return await _read(prompt, replace(asking, attempt=attempt.with_model(model), fields=fields), tries=2)
    except Failure as failure:
        message = f"In '{attempt.item.step}', some cells stay unproven because '{model}' failed ({failure.code})."
        await attempt.run.notice("escalation_failed", message)
        return {}


async def _answer(attempt: Attempt, prompt: Prompt, shape: Shape, tries: int = 1) -> Any:
    if attempt.batched is not None:
        return attempt.batched
    return await attempt.answer("call", prompt.messages(answer=shape.in_words), shape, tries=tries)


async def _cells(attempt: Attempt, prompt: Prompt, asking: Asking, tries: int) -> dict[str, Cell]:
    answer = await _answer(attempt, prompt, asking.shape, tries)
    quoted = list(filter(attempt.spec.wants_quote, asking.fields))
    found = {field.name: Claims(attempt.quotable, field) for field in quoted}
    for claims in found.values():
        claims.add(answer)
    weighed = (
        await evidence.weigh(attempt, quoted, {name: claims.all for name, claims in found.items()}) if quoted else {}
    )

    def cell_of(field: OutputField) -> Cell:
        if field.name not in weighed:
            return Cell.given(answer[field.name])
        if field.type == "list":
            return evidence.as_list(weighed[field.name], is_answered=found[field.name].is_answered)
        return next(iter(weighed[field.name]), Cell("empty"))

    return {field.name: cell_of(field) for field in asking.fields}


STRATEGY = Strategy(
    "call",
    call,
    "one model call without tools. Reads a document of any length.",
    takes=("batch", "evidence"),
    share_out=share_out,
)
