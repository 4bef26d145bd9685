"""`call`: one structured model call. A document longer than the window is read in parts and merged."""

from ...core.context.prompts import prompt_for
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.errors import TooLong
from ...core.spec.strategies import Strategy
from . import evidence
from .batch import share_out
from .parts import read_in_parts


async def call(attempt: Attempt) -> Outcome:
    prompt, shape = await prompt_for(attempt), attempt.shape
    try:
        if attempt.spec.evidence:
            outcome = await evidence.extract(attempt, prompt, shape.fields or [], attempt.batched)
        elif attempt.batched is not None:
            outcome = Outcome(attempt.batched)
        else:
            return Outcome(await attempt.answer("call", prompt.messages(answer=shape.in_words), shape, tries=1))
    except TooLong as error:
        outcome = await read_in_parts(attempt, prompt, error)
    return Outcome(shape.accept(outcome.output), outcome.evidence if attempt.spec.evidence else None)


STRATEGY = Strategy(
    "call",
    call,
    "one model call without tools. Reads a document of any length.",
    takes=("batch", "evidence"),
    share_out=share_out,
)
