"""`review`: a writer drafts, and a reviewer who may not rewrite accepts the draft or sends it back with reasons."""

from dataclasses import dataclass, field
from typing import Any

from ...core.context.fold_tree import fitted
from ...core.context.prompts import Prompt, bullets, prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.errors import Failure
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, listing, record, text
from ...core.spec.strategies import Strategy
from .loop import DONE, Loop

ROLES = (
    "You are the writer: you produce the work.",
    "You are the reviewer: you check another's work and never rewrite it.",
)
_VERDICT = Shape(record({"problems": listing(text()), "accepted": {"type": "boolean"}}))
_HOW_TO_REVIEW = (
    "Someone else has done the task; do not do it yourself. Check their draft against the task, its criteria and the "
    "material. Answer in JSON. `problems`: each thing that must change, precisely enough to fix. `accepted`: true only "
    "if nothing must."
)


@dataclass
class Desk:
    attempt: Attempt
    prompt: Prompt
    draft: Any = None
    problems: list[str] = field(default_factory=list)
    revisions: int = 0

    def role(self, number: int) -> str:
        return [*self.attempt.spec.roles, *ROLES[len(self.attempt.spec.roles) :]][number]


async def write(desk: Desk) -> str:
    shape, more = desk.attempt.shape, None
    if desk.revisions:
        sent_back = bullets(f"Revision {desk.revisions}: the reviewer sent your draft back. Fix these", desk.problems)
        more = f"{tagged(show(desk.draft), 'your draft')}\n\n{sent_back}"
    messages = desk.prompt.messages(role=desk.role(0), answer=shape.in_words, more=more)
    desk.draft = await desk.attempt.answer("write", messages, shape)
    return "check"


async def check(desk: Desk) -> str:
    messages = desk.prompt.messages(role=desk.role(1), answer=_HOW_TO_REVIEW, more=tagged(show(desk.draft), "draft"))
    verdict = await desk.attempt.answer("review", messages, _VERDICT)
    if verdict["accepted"]:
        return DONE
    desk.problems = [clip(problem, 300) for problem in verdict["problems"][:8]] or ["It does not meet the criteria."]
    if desk.revisions >= desk.attempt.spec.rounds:
        message = f"The reviewer still turns it down after {desk.revisions} revisions: {' '.join(desk.problems)}"
        raise Failure("goal", "not_accepted", message, final=True)
    desk.revisions += 1
    return "write"


_LOOP = Loop(write, check)


async def review(attempt: Attempt) -> Outcome:
    return Outcome((await _LOOP.run(Desk(attempt, await fitted(attempt, await prompt_for(attempt))))).draft)


STRATEGY = Strategy(
    "review",
    review,
    "a writer and a reviewer, without tools, for work that must meet criteria or that goes out and cannot be "
    "taken back.",
    takes=("roles", "rounds"),
)
