"""Any LangChain tool that a user's code runs, on the user's side.

In a `ToolNode` a tool is wrapped, so that a recorded result can take its place. Anywhere else only a callback sees it,
which can hold it up or stop it, but cannot answer for it.
"""

import asyncio
import contextlib
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import ensure_config
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from ..spec.errors import Failure, Interruption, Waiting
from ..spec.jsons import Row
from ..spec.tools import Args, NotDone
from ..tools.runner import described
from .bridge import Errand, when_held
from .gate import OURS, Gate
from .session import Session, plain
from .tasks import PLACE, Task
from .tool_results import Recording
from .tool_runs import SteppedAside, ToolErrand, ToolUse

_BEFORE_THE_TOOL = {"langchain_core", "pydantic", "asyncio", "concurrent", "contextlib", "perdure"}


class ToolRun:
    """One call of a tool. While a graph runs inside it, it is no action under way: that graph's own calls are."""

    def __init__(
        self, session: Session, task: Task, name: str, args: Args, *, reads: bool, can_be_replayed: bool
    ) -> None:
        self._session, self._outer = session, next(_enclosing(), None)
        self.use = ToolUse(task, name, plain(args, fallback=str), reads, can_be_replayed)
        self.errand: ToolErrand = Errand()
        self.place = ensure_config().get("metadata", {}).get(PLACE)
        self.graphs: set[UUID] = set()
        self.is_aside = self.has_ended = False

    def begin(self, *, blocking: bool) -> None:
        self.errand, self.is_aside = Errand(), False
        work = partial(self._session.tool_runs.see_through, self.use, self.errand)
        self._session.bridge.begin(self.use.task, self.errand, work, blocking=blocking)

    def enter(self) -> None:
        """For the rest of this context, or until it has ended."""
        _current.set(self)
        when_held.set(self._inner_call_is_held)

    def _inner_call_is_held(self, interruption: Interruption) -> None:
        if self.errand.order.done() and not self.errand.is_reported:
            if isinstance(interruption, Waiting):
                self.step_aside()
            else:  # it may have acted by now
                self._session.bridge.break_off(self.errand)
        if self._outer:
            self._outer._inner_call_is_held(interruption)

    def step_aside(self) -> None:
        self.is_aside = True
        self.errand.report(SteppedAside())

    def step_back_in(self) -> None:
        """Blocks until what the tool does from here on is an action again."""
        with contextlib.suppress(SteppedAside):
            self.errand.answer.result()
        self.begin(blocking=True)
        if self.errand.order.result() is None:
            self.errand.answer.result()

    def returned(self, result: Row) -> None:
        self.has_ended = True
        self.errand.report(result)

    def raised(self, error: BaseException) -> None:
        self.has_ended = True
        self.errand.report(_as_failure(error))


_current: ContextVar[ToolRun | None] = ContextVar("perdure_tool_run", default=None)

# Holds the name of a tool that its wrapper has seen to, until the tool's callback has come.
wrapped: ContextVar[list[str] | None] = ContextVar("perdure_wrapped_tool", default=None)


def _enclosing() -> Iterator[ToolRun]:
    run = _current.get()
    while run:
        if not run.has_ended:
            yield run
        run = run._outer


def _as_failure(error: BaseException) -> Failure:
    """Any error leaves an action in doubt, unless it is the tool's own refusal or came before the tool's code."""
    if isinstance(error, GraphBubbleUp):
        return SteppedAside()
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    never_began = {name.partition(".")[0] for name in modules} <= _BEFORE_THE_TOOL
    if isinstance(error, NotDone | ToolException) or (isinstance(error, ValidationError) and never_began):
        return NotDone("tool_failed", described(error))
    return Failure("tool", "tool_failed", described(error))


class ToolWatch(BaseCallbackHandler):
    """For one invocation of the graph."""

    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore

    def __init__(self, session: Session, gate: Gate) -> None:
        self._session, self._gate = session, gate
        self._open: dict[UUID, ToolRun] = {}

    def on_tool_start(self, serialized: Row, input_str: str, *, run_id: UUID, **told: Any) -> None:
        name, seen_to = serialized["name"], wrapped.get()
        if seen_to and name in seen_to:
            return seen_to.clear()
        if (told.get("metadata") or {}).get(OURS):
            return None
        args = {"input": input_str} if told.get("inputs") is None else told["inputs"]
        task = self._session.tasks.current(told.get("metadata"))
        run = self._open[run_id] = ToolRun(self._session, task, name, args, reads=False, can_be_replayed=False)
        run.enter()
        self._gate.hold(run_id, partial(_wait_for_order, run))
        with contextlib.suppress(RuntimeError):  # no callback tells of a task that is cancelled at the gate
            if caller := asyncio.current_task():
                caller.add_done_callback(lambda _: run.raised(asyncio.CancelledError()))

    def on_tool_end(self, output: object, *, run_id: UUID, **_: object) -> None:
        if run := self._open.pop(run_id, None):
            self._gate.hold(run_id, partial(_wait_for_end, run, Recording(None, {}).written(output)))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        if run := self._open.pop(run_id, None):
            run.raised(error)
            self._gate.hold(run_id, partial(_wait_for_verdict, run))

    def on_chain_start(self, *_: object, parent_run_id: UUID | None = None, **told: Any) -> None:
        place = (told.get("metadata") or {}).get(PLACE)
        run = next(_enclosing(), None)
        if run and parent_run_id and place not in (None, run.place):
            run.graphs.add(parent_run_id)
            run.step_aside()

    def on_chain_end(self, outputs: object, *, run_id: UUID, **_: object) -> None:
        run = next(_enclosing(), None)
        if run and run_id in run.graphs:
            run.graphs.remove(run_id)
            goes_on = not isinstance(outputs, BaseException) or isinstance(outputs, Exception)
            if not run.graphs and goes_on and not isinstance(outputs, GraphBubbleUp):
                self._gate.hold(run_id, run.step_back_in)

    on_chain_error = on_chain_end  # pyright: ignore


def _wait_for_order(run: ToolRun) -> None:
    try:
        run.begin(blocking=True)
        order = run.errand.order.result()
        if order is None or order.args != run.use.args:
            message = f"The arguments of '{run.use.name}' cannot be edited, since it runs outside a ToolNode."
            run.errand.report(NotDone("bad_arguments", message, final=True))
            run.errand.answer.result()
    except BaseException:
        run.has_ended = True
        raise


def _wait_for_end(run: ToolRun, result: Row) -> None:
    if run.is_aside:
        run.step_back_in()
    run.returned(result)
    run.errand.answer.result()


def _wait_for_verdict(run: ToolRun) -> None:
    """The tool's own error goes on to the code, unless its action is in doubt."""
    with contextlib.suppress(Failure):
        run.errand.answer.result()
