"""Named points on both sides of every durable write of a worker, at which a test can kill or freeze the process.

`PERDURE_CRASH_AT=after:reply:3` kills it just after the third write that holds a model's reply;
`inside:intent:1:STOP` freezes it within that transaction.
"""

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Write = Literal[
    "claim", "checkpoint", "brief", "plan", "step_open", "step_close", "item_start", "reservation", "reply",
    "tool_result", "item_outcome", "approval", "intent", "action_outcome", "artifact", "children", "verdict",
    "replan", "redo", "result", "release",
]  # fmt: skip

_ARMED = os.environ.get("PERDURE_CRASH_AT", "").split(":")
_passed: Counter[tuple[str, str]] = Counter()


def passing(side: Literal["before", "inside", "after"], writes: Iterable[Write]) -> None:
    if _ARMED[0] != side or _ARMED[1] not in writes:
        return
    _passed[side, _ARMED[1]] += 1
    if _passed[side, _ARMED[1]] == int(_ARMED[2]):
        print(f"crash point {side}:{_ARMED[1]} fired", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.Signals["SIG" + (_ARMED[3:] or ["KILL"])[0]])
