"""From claims to cells. What code cannot confirm gets a second reading of its passage, without the document."""

from collections.abc import Mapping
from functools import partial

from ...core.context.prompts import GUARD, tagged
from ...core.durable.attempt import Attempt
from ...core.models.requests import system, user
from ...core.proof.moved_quotes import quote_at
from ...core.proof.statements import passage
from ...core.spec.cells import Cell
from ...core.spec.errors import Failure, TooLong
from ...core.spec.job import OutputField
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, describe, record
from .claims import Claim

READ_AT_ONCE = 25
LONGEST_PASSAGE = 4000

_SECOND_READING = (
    "You check values that were taken from a document. Each comes with its field and with a passage, in which the "
    "words given as proof stand between « and ». A value is right if it follows from the passage as the answer for "
    "that field, be it translated, converted, computed or reworded. It is wrong if the passage says something else, "
    "if it is only a piece of a figure, lacks a sign or a scale, or answers another question.\n\n"
    "Answer in JSON, with true for right or false for wrong under each name: {names}."
)

Open = tuple[str, OutputField, Claim]  # a claim that awaits its second reading, under the name for its verdict


async def weigh(
    attempt: Attempt, fields: list[OutputField], claims: Mapping[str, list[Claim]]
) -> dict[str, list[Cell]]:
    """A cell for each claim of each field."""
    named = {
        field.name: [
            (field.name if len(claims[field.name]) == 1 else f"{field.name} #{number}", field, claim)
            for number, claim in enumerate(claims[field.name], 1)
        ]
        for field in fields
    }
    unconfirmed = [each for found in named.values() for each in found if each[2].place and not each[2].is_plain]
    unconfirmed = unconfirmed if _can_read_again(attempt) else []
    groups = (unconfirmed[at : at + READ_AT_ONCE] for at in range(0, len(unconfirmed), READ_AT_ONCE))
    readings = await attempt.together(partial(_read_again, attempt, group) for group in groups)
    agreed = {name for names in readings for name in names}
    return {
        name: [_cell(attempt, claim, follows=verdict in agreed) for verdict, _, claim in found]
        for name, found in named.items()
    }


def _can_read_again(attempt: Attempt) -> bool:
    """The built-in model agrees with whatever it is shown, so its yes would prove nothing."""
    own = attempt.run.services.settings.models.get(attempt.model or "")
    return attempt.model != "local" if own is None or own.second_reading is None else own.second_reading


def _cell(attempt: Attempt, claim: Claim, *, follows: bool) -> Cell:
    place = claim.place
    if place is None and claim.value is False:
        return Cell("answered", False)  # nothing can be quoted for a clause that is not there
    if place is None:
        return Cell("unproven", None, {"flag": "no_such_quote", "claimed": claim.value})
    quote = quote_at(attempt.quotable, place)
    if claim.is_plain or follows:
        return Cell("proven" if claim.is_plain else "inferred", claim.value, quote)
    flag = "quote_does_not_say_it" if claim.is_quoted else "no_such_quote"
    return Cell("unproven", None, {"flag": flag, "claimed": claim.value, "passage": quote})


async def _read_again(attempt: Attempt, group: list[Open]) -> list[str]:
    """The names of the claims that follow from their passages."""
    names = [name for name, _, _ in group]
    shown = [
        tagged(
            f"Field{' (one entry of it)' * (field.type == 'list')}:\n"
            f"{describe([field.model_copy(update={'required': False})])}\nValue: {show(claim.value)}\n"
            f"Passage: {clip(passage(attempt.quotable, claim.place), LONGEST_PASSAGE)}",
            name,
        )
        for name, field, claim in group
        if claim.place
    ]
    task = f"The values were taken for this task: {clip(attempt.spec.action, 600)}"
    messages = [system(_SECOND_READING.format(names=show(names)), GUARD), user(task, *shown)]
    try:
        verdicts = await attempt.answer(
            "second reading", messages, Shape(record({name: {"type": "boolean"} for name in names})), tries=2
        )
    except TooLong:
        half = len(group) // 2
        return await _read_again(attempt, group[:half]) + await _read_again(attempt, group[half:]) if half else []
    except Failure as failure:
        if failure.kind != "parse":
            raise
        return []
    return [name for name in names if verdicts[name]]
