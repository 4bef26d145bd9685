"""The graph of a run.

                ┌───────── replan ◄──┐
                ▼                    │
START ► plan ► execute ► reflect ────┤
          ▲       ▲         │        └► finish ► END
          │       └─────────┤
          └────── wait ◄────┘

Any node may find that the run has to stop, and then goes to `wait` or `finish`.
"""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from ..core.durable.active import ActiveRun
from ..core.durable.checkpoints import FencedSaver, thread_config
from ..core.durable.window import Window
from ..core.spec.errors import Failure, Halted, Waiting
from ..core.spec.states import ENDED, Stop
from ..nodes.execute.node import execute
from ..nodes.execute.slot import work_on
from ..nodes.finish import finish
from ..nodes.plan import plan
from ..nodes.reflect import reflect
from ..nodes.replan import replan
from ..nodes.state import STATE_VERSION, Drive, Next, RunState
from ..nodes.wait import wait

Node = Callable[[Drive], Awaitable[RunState]]

_RESTS: list[Next] = ["wait", "finish"]
_EDGES: dict[Node, list[Next]] = {
    plan: ["execute", *_RESTS],
    execute: ["reflect", *_RESTS],
    reflect: ["execute", "replan", *_RESTS],
    replan: ["execute", *_RESTS],
    wait: ["plan"],  # which passes straight on once there is an approved plan
    finish: [],
}


def _stop_for(failure: Failure) -> Stop:
    if failure.code in ("impossible", "approval_expired"):
        return Stop("failed", failure.code, str(failure))
    return Stop("paused", "failures", f"The model gave no usable plan. Resume to let it try again. {failure}")


def _as_node(node: Node) -> Any:
    async def step(state: RunState, runtime: Runtime[Drive]) -> RunState:
        run = runtime.context.run
        try:
            return await node(runtime.context)
        except Waiting:
            run.signal.request(Stop("waiting"))
        except Failure as failure:
            run.signal.request(_stop_for(failure))
        except Halted:
            runtime.context.window.raise_error()
        assert run.signal.stop
        stop = {"status": run.signal.stop.status, "reason": run.signal.stop.reason}
        return {"stop": stop, "next": "finish" if run.signal.stop.status in ENDED else "wait"}

    return step


def _route(state: RunState) -> Next:
    return state.get("next", "plan")


@cache
def run_graph() -> Any:
    graph = StateGraph(RunState, context_schema=Drive)
    for node, targets in _EDGES.items():
        graph.add_node(node.__name__, _as_node(node))
        if targets:
            graph.add_conditional_edges(node.__name__, _route, list(targets))
    return graph.add_edge(START, "plan").add_edge("finish", END).compile()


async def advance(run: ActiveRun) -> None:
    """Take the graph from wherever it stands to its next interrupt or its end."""
    graph = run_graph().copy({"checkpointer": FencedSaver(run.lease)})
    config = thread_config(run.record) | {"recursion_limit": 10**9}  # the budget bounds a run
    saved = await graph.aget_state(config)
    entry: RunState | Command[Any] | None = None
    if saved.interrupts:
        entry = Command(resume=True)
    elif not saved.tasks:  # no checkpoint yet, or an ended run that has been given more to do
        entry = {"version": STATE_VERSION, "goal": run.record.job.goal, "stop": None}
    window = Window(run, work_on)
    try:
        await graph.ainvoke(entry, config, context=Drive(run, window), durability="sync")
        if run.signal.stop:
            await window.drain()
    finally:
        await window.close()
