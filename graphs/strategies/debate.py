"""`debate`: positions taken independently, bounded rebuttals, and a judge who records the dissent."""

from dataclasses import dataclass, field
from functools import partial

from ...core.context.fold_tree import fitted
from ...core.context.prompts import Prompt, prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.jsons import Row, clip, show
from ...core.spec.shapes import Shape, listing, record, text
from ...core.spec.strategies import Strategy
from .loop import DONE, Loop

ROLES = [
    "You argue for the answer that the evidence supports best.",
    "You are the sceptic: you look for what the obvious answer gets wrong.",
    "You weigh the risks and the practical consequences of each answer.",
]
_POSITION = Shape(record({"reasons": listing(text()), "position": text(), "changed": {"type": "boolean"}}))
_HOW_TO_ARGUE = (
    "You are voice {number} in a debate, which a judge will decide. Answer in JSON, in at most {words} words. "
    "`reasons`: your strongest. `position`: your answer to the task. `changed`: whether that differs from your last "
    "position; false if this is your first."
)
_REBUT = "Rebuttal {round}: answer the other voices' reasons. Give way where they are right."
_HOW_TO_JUDGE = (
    "You are the judge of a debate. Decide by the strength of the reasons and by the material, not by the majority. "
    "Answer in JSON. `dissent`: each position that you overrule, with its best reason. `answer`: your own answer to "
    "the task, asked thus: "
)


@dataclass
class Floor:
    attempt: Attempt
    prompt: Prompt
    roles: list[str]
    chars: int  # of each position, when they are shown together
    positions: list[Row] = field(default_factory=list)
    round: int = 0
    outcome: Outcome | None = None

    @property
    def transcript(self) -> str:
        said = (clip(show({name: p[name] for name in ("position", "reasons")}), self.chars) for p in self.positions)
        return tagged("\n".join(f"Voice {number}: {words}" for number, words in enumerate(said, 1)), "positions")


async def argue(floor: Floor) -> str:
    more = f"{floor.transcript}\n\n{_REBUT.format(round=floor.round)}" if floor.round else None

    async def speak(number: int, role: str) -> Row:
        how = _HOW_TO_ARGUE.format(number=number, words=floor.chars // 8)
        messages = floor.prompt.messages(role=role, answer=how, more=more)
        will_be_rebutted = floor.round == 0 and floor.attempt.spec.rounds > 0
        return await floor.attempt.answer("position", messages, _POSITION, recurs=will_be_rebutted)

    floor.positions = await floor.attempt.together(partial(speak, *voice) for voice in enumerate(floor.roles, 1))
    at_rest = floor.round > 0 and not any(position["changed"] for position in floor.positions)
    floor.round += 1
    return "judge" if at_rest or floor.round > floor.attempt.spec.rounds else "argue"


async def judge(floor: Floor) -> str:
    shape = floor.attempt.shape
    messages = floor.prompt.messages(answer=_HOW_TO_JUDGE + shape.in_words, more=floor.transcript)
    ruling = await floor.attempt.answer("ruling", messages, shape.within("answer", {"dissent": listing(text())}))
    positions = [
        {"role": role, "position": p["position"]} for role, p in zip(floor.roles, floor.positions, strict=True)
    ]
    floor.outcome = Outcome(ruling["answer"], {"@debate": {"positions": positions, "dissent": ruling["dissent"]}})
    return DONE


_LOOP = Loop(argue, judge)


async def debate(attempt: Attempt) -> Outcome:
    given = attempt.spec.roles
    roles = given if len(given) > 1 else [*given, *ROLES[len(given) :]]
    chars = min(await attempt.room() // len(roles), 2400)
    floor = await _LOOP.run(Floor(attempt, await fitted(attempt, await prompt_for(attempt)), roles, chars))
    assert floor.outcome
    return floor.outcome


STRATEGY = Strategy(
    "debate",
    debate,
    "several views and a judge, for a contested call that no check can settle.",
    takes=("roles", "rounds"),
)
