"""Named points on both sides of every durable write of a worker, at which a test can kill or freeze the process.

`PERDURE_CRASH_AT=after:reply:3` kills it just after the third write that holds a model's reply;
`inside:approval:1:STOP` freezes it within that transaction. Several points are separated by commas.
"""

import os
import signal
import sys
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Literal

Write = Literal[
    "claim", "checkpoint", "brief", "plan", "step_open", "step_close", "item_start", "reservation", "reply",
    "tool_result", "item_outcome", "approval", "intent", "action_outcome", "artifact", "children", "verdict",
    "parking", "waking", "replan", "redo", "result", "release", "item_state", "wait",
    "input", "progress", "search",
]  # fmt: skip

BatchWrite = Literal["batch_pack", "batch_take", "batch_intent", "batch_id", "batch_replies", "batch_end", "batch_gone"]

_passed: Counter[str] = Counter()


@cache
def _armed() -> list[str]:
    return [point for point in os.environ.get("PERDURE_CRASH_AT", "").split(",") if point]


def passing(side: Literal["before", "inside", "after"], writes: Collection[Write | BatchWrite]) -> None:
    for point in _armed():
        armed_side, write, count, *how = point.split(":")
        if armed_side != side or write not in writes:
            continue
        _passed[point] += 1
        if _passed[point] == int(count):
            print(f"crash point {side}:{write} fired", file=sys.stderr, flush=True)
            os.kill(os.getpid(), signal.Signals["SIG" + (how[0] if how else "KILL")])
