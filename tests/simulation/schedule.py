"""The job, the edits and the faults that a seed stands for.

A seed fixes the job's parts and options, where each worker in turn crashes or freezes, what happens at the n-th request
to the outside, and which requests fail. It does not fix the order in which parallel items, the person and the workers
get their turn. So a replay applies the same faults to a run that may interleave differently, and a crash point that a
worker never reaches does not fire. A failure that depends on a race may need several replays.
"""

import random
from dataclasses import dataclass

from support.fleet import BATCHED

from .edits import EDITS, PART_EDITS
from .parts import PARTS

# Each kind of write that the job makes: its weight in the draw, and the latest occurrence that is drawn.
WRITES = {
    "claim": (1, 1), "checkpoint": (3, 8), "step_open": (1, 2), "step_close": (1, 1), "item_start": (1, 3),
    "reservation": (2, 3), "reply": (5, 3), "tool_result": (2, 2), "item_outcome": (3, 3), "approval": (2, 3),
    "intent": (5, 2), "action_outcome": (5, 2), "artifact": (1, 1), "result": (1, 1), "release": (1, 1),
}  # fmt: skip
REPLAN_WRITES = {"replan": (4, 1), "reply": (2, 1), "checkpoint": (1, 4)}
JOLTS = ("kill", "sigterm", "freeze", "drop connections", "pause", "pause and resume")
REQUESTS = 12  # that an undisturbed run makes, with no part


@dataclass(frozen=True)
class Edit:
    kind: str
    variant: str
    at: int  # the request during which it is made. It comes sooner if all is done, and later if it is refused
    run: int = 0  # counted round among the runs that the person still wants
    then_jolt: str | None = None  # at the next request
    then_crash: str | None = None  # the worker is killed at once, and the next has this crash point


@dataclass(frozen=True)
class Schedule:
    seed: int | None = None  # None is an undisturbed run
    parts: tuple[str, ...] = ()
    concurrency: int = 2
    doubts_settled_by: str = "person"
    eager_person: bool = False  # acts while the run is still at work
    thaw_seconds: float = 0  # from the take-over until a frozen worker wakes
    crash_points: tuple[str, ...] = ()  # one for each worker in turn
    jolts: tuple[tuple[int, str], ...] = ()
    edits: tuple[Edit, ...] = ()
    fault_share: float = 0.2  # of the requests

    @classmethod
    def of(cls, seed, with_parts=(), *, rough=False):
        """A rough one has more of everything at once, and costs several times as much."""
        draw = random.Random(seed)
        drawn = [name for name, part in PARTS.items() if random.Random(f"{seed} {name}").random() < part.share]
        parts = sorted({*with_parts, *(drawn if rough else draw.sample(drawn, min(len(drawn), 1)))})
        # Each new mix of parts and edits needs an undisturbed run, so a seed keeps to one variant of each edit.
        variants = {kind: list(each) if rough else [draw.choice(list(each))] for kind, each in EDITS.items()}
        variants |= {kind: list(each) for kind, each in PART_EDITS.items()}
        faults, edits = ([1, 2, 3], [1, 2, 3, 4]) if rough else ([1, 1, 2], [0, 1, 1, 2, 2])
        writes = WRITES | {write: odds for name in parts for write, odds in PARTS[name].writes.items()}

        def crash_point(writes):
            (write,) = draw.choices(list(writes), [weight for weight, _ in writes.values()])
            side = draw.choice(["before", "after"] if write in BATCHED else ["before", "inside", "after"])
            return f"{side}:{write}:{draw.randint(1, writes[write][1])}:{draw.choice(['KILL', 'KILL', 'STOP'])}"

        def edit(at, kind=None):
            kind = kind or draw.choice(list(EDITS))
            crash = crash_point(REPLAN_WRITES if kind == "replan" else writes)
            then = draw.choice([(None, None), (None, None), (draw.choice(JOLTS), None), (None, crash)])
            return Edit(kind, draw.choice(variants[kind]), at, draw.randrange(6), *then)

        def drawn_edits():
            moments = range(1, REQUESTS + 5)
            yield from map(edit, sorted(draw.choices(moments, k=draw.choice(edits))))
            yield from (edit(draw.choice(moments), PARTS[name].edit) for name in parts if PARTS[name].edit)

        return cls(
            seed=seed,
            parts=tuple(parts),
            concurrency=draw.choice([1, 2, 4]),
            doubts_settled_by=draw.choice(["person", "verify", "idempotent"]),
            eager_person=draw.random() < 0.7,
            thaw_seconds=draw.choice([0, 0.3]),
            crash_points=tuple(crash_point(writes) for _ in range(draw.choice(faults))),
            jolts=tuple((n, draw.choice(JOLTS)) for n in sorted(draw.sample(range(1, REQUESTS), draw.choice(faults)))),
            edits=tuple(sorted(drawn_edits(), key=lambda each: each.at)),
        )

    def fault(self, request, kinds):
        """What goes wrong with this request the first time, if anything. It goes by content, not by arrival."""
        draw = random.Random(f"{self.seed} {request}")
        return draw.choice(kinds) if self.seed is not None and draw.random() < self.fault_share else None
