"""`tree_search`: propose next moves, score them, follow the best few, and go back when they lead nowhere."""

from dataclasses import dataclass, field
from functools import partial

from ...core.context.fold_tree import fitted
from ...core.context.prompts import Prompt, prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.errors import Failure
from ...core.spec.jsons import clip
from ...core.spec.shapes import Shape, listing, record, text
from ...core.spec.strategies import Strategy
from .loop import DONE, Loop

DEAD_END = 3  # a score of this or less is not followed
SOLVED = 8

_MOVES = Shape(record({"moves": listing(text())}))
_SCORE = record({"why": text(), "score": {"type": "integer", "enum": list(range(11))}, "complete": {"type": "boolean"}})
_SCORES = Shape(record({"scores": listing(_SCORE)}))
_HOW_TO_PROPOSE = (
    "Do not answer the task yet. It is solved in at most {depth} moves, each a decision that builds on the moves so "
    "far, and the last move must complete the solution. Propose up to {width} clearly "
    "different candidates for the next move, each worked out in at most {words} words. "
    'Answer in JSON: {{"moves": [...]}}.'
)
_HOW_TO_SCORE = (
    "Do not answer the task. Score each candidate for the next move, in order. Answer in JSON with `scores`, one for "
    "each candidate: `why`, in one line; `score`, from 0 (wrong or a dead end) to 10 (surely leads to the best "
    "answer); `complete`, whether the task is solved once that move is made."
)


@dataclass(frozen=True)
class Branch:
    moves: tuple[str, ...] = ()
    score: int = 0
    complete: bool = False

    @property
    def shown(self) -> str:
        return tagged("\n".join(f"{n}. {move}" for n, move in enumerate(self.moves, 1)) or "none yet", "moves so far")


@dataclass
class Search:
    attempt: Attempt
    prompt: Prompt
    chars: int  # of one move
    calls_left: int
    beam: list[Branch] = field(default_factory=lambda: [Branch()])
    reserve: list[Branch] = field(default_factory=list)  # passed over so far, and the way back
    leaves: list[Branch] = field(default_factory=list)
    outcome: Outcome | None = None


async def _grow(search: Search, branch: Branch) -> list[Branch]:
    attempt, spec = search.attempt, search.attempt.spec
    how = _HOW_TO_PROPOSE.format(depth=spec.depth, width=spec.width, words=search.chars // 7)
    proposed = await attempt.answer("propose", search.prompt.messages(answer=how, more=branch.shown), _MOVES, tries=1)
    moves = [clip(move, search.chars) for move in proposed["moves"][: spec.width]]
    if not moves:
        return []
    listed = tagged("\n".join(f"{number}. {move}" for number, move in enumerate(moves, 1)), "candidates")
    messages = search.prompt.messages(answer=_HOW_TO_SCORE, more=f"{branch.shown}\n\n{listed}")
    scores = (await attempt.answer("score", messages, _SCORES, tries=1))["scores"]
    return [Branch((*branch.moves, move), s["score"], s["complete"]) for move, s in zip(moves, scores, strict=False)]


async def _grow_or_drop(search: Search, branch: Branch) -> list[Branch]:
    try:
        return await _grow(search, branch)
    except Failure as failure:
        if failure.kind != "parse":
            raise
        return []  # asking again would break the bound on calls


async def expand(search: Search) -> str:
    spec = search.attempt.spec
    beam = search.beam[: search.calls_left // 2]
    search.calls_left -= 2 * len(beam)
    grown = await search.attempt.together(partial(_grow_or_drop, search, branch) for branch in beam)
    alive = sorted((b for branches in grown for b in branches if b.score > DEAD_END), key=lambda b: -b.score)
    search.leaves += [branch for branch in alive if branch.complete or len(branch.moves) >= spec.depth]
    growing = [branch for branch in alive if branch not in search.leaves]
    search.beam, search.reserve = growing[: spec.width], search.reserve + growing[spec.width :]
    if search.calls_left < 2 or any(leaf.complete and leaf.score >= SOLVED for leaf in search.leaves):
        return "conclude"
    return "expand" if search.beam else "backtrack"


async def backtrack(search: Search) -> str:
    width = search.attempt.spec.width
    search.reserve.sort(key=lambda branch: -branch.score)
    search.beam, search.reserve = search.reserve[:width], search.reserve[width:]
    return "expand" if search.beam else "conclude"


async def conclude(search: Search) -> str:
    best = max(search.leaves or search.beam + search.reserve, key=lambda b: (b.complete, b.score), default=None)
    if best is None:
        raise Failure("logic", "dead_end", "Every approach that was proposed led nowhere. Try quite different ones.")
    shape = search.attempt.shape
    messages = search.prompt.messages(answer=shape.in_words, more=f"{best.shown}\n\nAnswer the task by these moves.")
    output = await search.attempt.answer("conclude", messages, shape, tries=1)
    search.outcome = Outcome(output, {"@search": {"moves": list(best.moves), "score": best.score}})
    return DONE


_LOOP = Loop(expand, backtrack, conclude)


async def tree_search(attempt: Attempt) -> Outcome:
    spec = attempt.spec
    chars = min(await attempt.room() // (spec.depth + spec.width), 1000)
    search = await _LOOP.run(
        Search(attempt, await fitted(attempt, await prompt_for(attempt)), chars, spec.max_calls - 1)
    )
    assert search.outcome
    return search.outcome


STRATEGY = Strategy(
    "tree_search",
    tree_search,
    "tries and scores approaches, where partial solutions can be judged.",
    takes=("width", "depth", "max_calls"),
)
