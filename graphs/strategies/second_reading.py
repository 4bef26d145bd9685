"""The second reading: a model judges values by their passages alone. Its yes is worth what it can refuse."""

from dataclasses import dataclass
from typing import Any

from ...core.context.prompts import GUARD, tagged
from ...core.durable.attempt import Attempt
from ...core.durable.caller import Caller
from ...core.models.requests import system, user
from ...core.proof.known_claims import KNOWN_CLAIMS, TASK
from ...core.spec.errors import Failure, TooLong
from ...core.spec.job import OutputField
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, describe, record

LONGEST_PASSAGE = 4000

_PROMPT = (
    "You check values that were taken from a document. Each comes with its field and with a passage, in which the "
    "words given as proof stand between « and ». A value is right if it follows from the passage as the answer for "
    "that field, be it translated, converted, computed or reworded. It is wrong if the passage says something else, "
    "if it is only a piece of a figure, lacks a sign or a scale, or answers another question.\n\n"
    "Answer in JSON, with true for right or false for wrong under each name: {names}."
)


@dataclass(frozen=True)
class ValueInDoubt:
    name: str  # of its verdict
    field: OutputField
    value: Any
    passage: str

    def in_words(self) -> str:
        title = "Field (one entry of it)" if self.field.type == "list" else "Field"
        field = describe([self.field.model_copy(update={"required": False})])
        passage = clip(self.passage, LONGEST_PASSAGE)
        return tagged(f"{title}:\n{field}\nValue: {show(self.value)}\nPassage: {passage}", self.name)


async def read_again(
    caller: Caller, task: str, questions: list[ValueInDoubt], purpose: str = "second reading"
) -> dict[str, bool]:
    """The verdicts by name. A question that got no usable answer has none."""
    names = [question.name for question in questions]
    asked = user(f"The values were taken for this task: {clip(task, 600)}", *map(ValueInDoubt.in_words, questions))
    messages = [system(_PROMPT.format(names=show(names)), GUARD), asked]
    try:
        return await caller.answer(
            purpose, messages, Shape(record({name: {"type": "boolean"} for name in names})), tries=2
        )
    except TooLong:
        half = len(questions) // 2
        halves = [questions[:half], questions[half:]] if half else []
        readings = [await read_again(caller, task, each, purpose) for each in halves]
        return {name: verdict for reading in readings for name, verdict in reading.items()}
    except Failure as failure:
        if failure.kind != "parse":
            raise
        return {}


async def can_refuse(attempt: Attempt) -> bool:
    """Whether the attempt's model turns down every claim that is known to be false."""
    return all(verdict is False for verdict in await _verdicts_on_false_claims(attempt))


async def agrees_with_anything(attempt: Attempt) -> bool:
    return all(await _verdicts_on_false_claims(attempt))


async def _verdicts_on_false_claims(attempt: Attempt) -> list[bool | None]:
    """A run asks each model once."""
    run, model = attempt.run, attempt.model
    async with run.lock(f"known claims {model}"):
        if model not in run.known_verdicts:
            caller = await Caller.for_node(run, "proof", f"known claims for {model}")
            caller.model = model
            questions = [ValueInDoubt(each.field.name, each.field, each.value, each.passage) for each in KNOWN_CLAIMS]
            run.known_verdicts[model] = await read_again(caller, TASK, questions, "known claims")
        return [run.known_verdicts[model].get(each.field.name) for each in KNOWN_CLAIMS if not each.is_true]
