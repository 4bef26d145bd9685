"""`call`: one structured model call. A document is read in parts where it, or its list, is too long for one."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

from ...core.accuracy.escalations import row_mark
from ...core.context.fold_tree import fold, stream
from ...core.context.prompts import Prompt, prompt_for
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.cells import Cell, Result
from ...core.spec.errors import Failure, TooLong
from ...core.spec.expressions import bare, evaluate
from ...core.spec.job import OutputField
from ...core.spec.list_cells import sum_gaps, with_sums_checked
from ...core.spec.shapes import Shape
from ...core.spec.strategies import Strategy
from .batch import share_out
from .lessons import with_examples
from .material import Material
from .merged_cells import cells_from
from .missing_cells import Asking, asking_for
from .parts import read

_DOES_NOT_ADD_UP = (
    "In a first reading, the {columns} of the entries of `{name}` did not add up to the document's total. Read each "
    "line again. Look for lines that were left out or taken twice, for subtotals that were taken as entries, and for "
    "wrong digits or signs. Give only what the document says, even if it still does not add up."
)


async def call(attempt: Attempt) -> Outcome:
    return await call_with(attempt, await prompt_for(attempt))


async def call_with(attempt: Attempt, prompt: Prompt) -> Outcome:
    shape = attempt.shape
    if not shape.fields:
        try:
            return Outcome(shape.accept(await _answer(attempt, prompt, shape)))
        except TooLong:  # free text cannot be merged by rule
            return Outcome(await fold(attempt, prompt, stream([prompt.material]), shape))
    asking = attempt.asking or await asking_for(attempt, prompt)
    new = await _read(await _taught(prompt, asking), asking) if asking.fields else {}
    doubted = asking.in_doubt(new, whole_row=_is_doubted(attempt, asking.kept | new))
    escalated = await _escalate(prompt, asking, doubted)
    new |= {name: _better((asking.kept | new)[name], cell) for name, cell in escalated.items()}
    _refuse_nulls(shape.fields, new)
    new |= _with_sums_checked(attempt, asking.kept | new)
    cells = asking.kept | new
    result = Result.of({f.name: cells[f.name] for f in shape.fields if f.name in cells}, quoted=attempt.spec.quotes)
    return Outcome(
        result.output,
        result.evidence,
        states=result.states,
        was_judged=asking.was_judged and not new,
        keep=partial(asking.file, new, escalated),
    )


async def _taught(prompt: Prompt, asking: Asking) -> Prompt:
    if asking.attempt.batched is not None:
        return prompt
    return asking.taught or await with_examples(asking.attempt, prompt, asking.identity, asking.fields)


def _is_doubted(attempt: Attempt, cells: dict[str, Cell]) -> bool:
    """Whether the whole row goes to the stronger model."""
    rule = attempt.spec.escalation
    if (
        attempt.step.doubtful
        and row_mark(attempt.run.snapshot, attempt.step.record, attempt.item) in attempt.step.doubtful
    ):
        return True
    if rule is None or rule.when is None or not attempt.spec.fills_rows:
        return False
    result = Result.of(_totals(attempt, cells), quoted=True)
    return bool(evaluate(bare(rule.when), attempt.scope | {"output": result.output, "cells": result.cells}))


def _better(first: Cell, stronger: Cell) -> Cell:
    """A claim without proof does not replace a value that has it."""
    return first if stronger.state == "unproven" and first.state in ("proven", "inferred") else stronger


def _refuse_nulls(fields: list[OutputField], new: dict[str, Cell]) -> None:
    """The answer had its shape, but weighing its quotes or merging its parts may have emptied a required field."""
    if doubted := [f for f in fields if f.name in new and (f.fields or (f.required and new[f.name].value is None))]:
        Shape.of_fields(doubted).accept({field.name: new[field.name].value for field in doubted})


async def _read(prompt: Prompt, asking: Asking, tries: int = 1) -> dict[str, Cell]:
    material = Material(asking.attempt, prompt, asking.fields)
    cells = await cells_from(material, await read(material, asking.shape, tries))
    totals = _totals(asking.attempt, asking.kept | cells)
    for field in asking.fields:
        if field.adds_up and sum_gaps(field, cells[field.name].value or [], totals):
            again = await _read_once_more(prompt, asking, field)
            if again and not sum_gaps(field, again.value or [], totals):
                cells[field.name] = again
    return cells


async def _read_once_more(prompt: Prompt, asking: Asking, field: OutputField) -> Cell | None:
    """The model is not told the difference, or it might make up an entry of that amount."""
    attempt = copy.copy(asking.attempt)
    attempt.batched = None
    note = _DOES_NOT_ADD_UP.format(name=field.name, columns=" and ".join(field.adds_up or {}))
    material = Material(attempt, replace(prompt, tail=f"{prompt.tail or ''}\n\n{note}".lstrip()), [field])
    try:
        answers = await read(material, replace(asking, fields=[field]).shape, tries=2)
        return (await cells_from(material, answers))[field.name]
    except Failure as failure:
        if failure.kind == "tool":
            raise
        return None


def _totals(attempt: Attempt, cells: dict[str, Cell]) -> dict[str, Cell]:
    return cells | {name: Cell(review.state, review.value) for name, review in attempt.reviews.items()}


def _with_sums_checked(attempt: Attempt, cells: dict[str, Cell]) -> dict[str, Cell]:
    """The lists whose gaps this changes. One that was kept may have a new total."""
    lists = [field for field in attempt.shape.fields or [] if field.adds_up and field.name in cells]
    checked = {field.name: with_sums_checked(field, cells[field.name], _totals(attempt, cells)) for field in lists}
    return {name: cell for name, cell in checked.items() if cell != cells[name]}


async def _escalate(prompt: Prompt, asking: Asking, fields: list[OutputField]) -> dict[str, Cell]:
    """The stronger model's cells. It is not told what the first one claimed, and its failure costs no other cell."""
    attempt, model = asking.attempt, asking.attempt.spec.stronger_model
    if not (fields and model):
        return {}
    try:
        again = replace(asking, attempt=attempt.with_model(model), fields=fields, taught=None)
        return await _read(await _taught(prompt, again), again, tries=2)
    except Failure as failure:
        message = f"In '{attempt.item.step}', some cells stay as they were because '{model}' failed ({failure.code})."
        await attempt.run.notice("escalation_failed", message)
        return {}


async def _answer(attempt: Attempt, prompt: Prompt, shape: Shape) -> Any:
    if attempt.batched is not None:
        return attempt.batched
    return await attempt.answer("call", prompt.messages(answer=shape.in_words), shape, tries=1)


STRATEGY = Strategy(
    "call",
    call,
    "one model call without tools. Reads a document of any length.",
    takes=("batch", "evidence"),
    share_out=share_out,
)
