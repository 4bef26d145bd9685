"""Taking a user's graph, for one item, from its checkpoint to its end or to where it has to wait.

Two layers make it durable. A finished node is in the checkpoint, and never runs again. A node that does run again
finds its calls in the journal.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from contextvars import Context, ContextVar
from functools import partial
from typing import Any

from langchain_core.tracers.context import register_configure_hook
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.types import Command

from ..durable.attempt import Attempt
from ..durable.deadline import clock_stopped
from ..spec.errors import Failure, Rejected, Waiting
from ..spec.expressions import render
from ..spec.tools import Args
from ..store import item_states
from ..tools.runner import Runner
from ..tools.steps import LoadedCode
from .bridge import Bridge
from .calls import Calls
from .checkpoint import ItemCheckpoint
from .gate import Gate, Lookout
from .model_calls import ModelCalls
from .model_watch import ModelWatch
from .occurrences import Occurrences
from .programs import program_of
from .questions import GraphQuestions
from .results import failure_of, output_of
from .session import Session, running
from .tasks import Tasks
from .tool_runs import ToolRuns
from .tool_watch import ToolWatch

LINGER_SECONDS = 5  # how long other branches may be silent, once one has to wait, before they are stopped too

# Hooks, since code that passes callbacks of its own would push a handler out of the configuration.
# None of them may depend on coming before another.
_HOOKS: list[ContextVar[Any]] = [
    ContextVar(name, default=None) for name in ("tasks", "models", "tools", "gate", "lookout")
]
for _hook in _HOOKS:
    register_configure_hook(_hook, inheritable=True)

# LangChain shuffles the handlers that are inherited, and a blocking call meets them in that order. This one comes last.
_LAST_GATE: ContextVar[Any] = ContextVar("last gate", default=None)
register_configure_hook(_LAST_GATE, inheritable=False)


class ItemGraph:
    def __init__(self, attempt: Attempt, code: LoadedCode) -> None:
        self._attempt, self._code, self._program = attempt, code, program_of(code)
        layout = self._program.layout
        self._checkpoint = ItemCheckpoint(f"{attempt.item.round} {attempt.item.attempt} {layout}", code.package)
        occurrences = Occurrences(attempt, layout)
        self._calls, self._questions = Calls(attempt, occurrences), GraphQuestions(attempt, occurrences)
        self._model_calls, self._tool_runs = ModelCalls(attempt, occurrences), ToolRuns(attempt, occurrences)

    async def run(self, args: Args) -> Any:
        """The item's output."""
        lease, item = self._attempt.run.lease, self._attempt.item
        item.has_branches = True
        is_resumed = self._attempt.journal.is_resumed
        stored = await lease.read(item_states.of_item, lease.run_id, item.place) if is_resumed else {}
        lease.put_state(item, self._checkpoint.load(stored))
        try:
            try:
                output = await self._to_its_end(args)
            except (Failure, Rejected):
                await self._tool_runs.leave_no_doubt()
                raise
            await self._tool_runs.leave_no_doubt()
            return output
        except Waiting:
            await lease.flush(item)  # it may be taken up again at once
            raise
        finally:
            await self._calls.close()

    async def _to_its_end(self, args: Args) -> Any:
        checkpoint, questions = self._checkpoint, self._questions
        answers = await questions.answers(checkpoint.asked())
        while True:
            try:
                fresh = args if checkpoint.is_empty else None  # None tells LangGraph to go on from the checkpoint
                output = await self._invoke(Command(resume=answers) if answers else fresh)
            except Waiting:
                with contextlib.suppress(Failure):  # the item is parked, and fails on this when it resumes
                    await questions.ask(checkpoint.asked(), is_parked=True)
                raise
            if not (asked := checkpoint.asked()):
                return output
            while not (answers := await questions.answers(asked)):
                await questions.ask(asked)

    async def _invoke(self, entry: object) -> Any:
        attempt, bridge = self._attempt, Bridge()
        tasks = Tasks(partial(bridge.post, bridge.changed.set))
        session = Session(attempt, bridge, self._calls, self._model_calls, self._tool_runs, self._checkpoint, tasks)
        gate, lookout = Gate(), Lookout()
        model_watch = ModelWatch(session, gate, lookout)
        context = Context()  # an empty one, or the graph would take the run's own for its parent
        context.run(running.set, session)
        for hook, handler in zip(_HOOKS, (tasks, model_watch, ToolWatch(session, gate), gate, lookout), strict=True):
            context.run(hook.set, handler)
        context.run(_LAST_GATE.set, Gate(same_as=gate))
        self._calls.start_over()
        with clock_stopped():
            runner, give_back = await self._code.loops.take(attempt.run.record.id)
        work = _GraphWork(self._in_its_loop(entry), bridge, give_back)
        runner.start(work.run(), context)
        try:
            await _until_still(work, bridge, tasks, runner)
            bridge.is_closed = True
            work.stop()
            model_watch.close()
            await bridge.land()
        except asyncio.CancelledError:
            if not isinstance(bridge.interruption, Waiting):  # else the item is parked, and its deadline is moot
                raise
        finally:
            bridge.is_closed = True
            work.stop()
            bridge.close()
        if bridge.interruption:
            raise bridge.interruption
        if isinstance(work.error, Failure | Rejected):
            raise work.error
        if work.error:
            raise failure_of(work.error, attempt.run.services.settings)
        return work.result

    async def _in_its_loop(self, entry: object) -> Any:
        run, item, spec = self._attempt.run, self._attempt.item, self._attempt.spec
        scope = self._attempt.scope
        thread_id = f"{run.record.checkpoint_thread}/{item.step}/{item.key}"
        configurable = {"thread_id": thread_id} | render(spec.configurable, scope)
        result = await self._program.invoke(entry, configurable, render(spec.runtime_context, scope))
        if isinstance(entry, Command):
            still_open = result.get(INTERRUPT, ()) if isinstance(result, dict) else ()
            self._checkpoint.got_past(entry.resume.keys() - {each.id for each in still_open})  # pyright: ignore
        if self._checkpoint.asked():
            return None
        return output_of(result, [field.name for field in spec.fields or ()], run.services.settings)


class _GraphWork:
    """One invocation, on the user's loop."""

    def __init__(self, invocation: Coroutine[Any, Any, Any], bridge: Bridge, give_back: Callable[[], None]) -> None:
        self._invocation, self._bridge, self._give_back = invocation, bridge, give_back
        self._task: asyncio.Task[Any] | None = None
        self.has_ended, self.result, self.error = False, None, None

    async def run(self) -> None:
        self._task = asyncio.current_task()
        try:
            if self._bridge.is_closed:  # it timed out while the loop was blocked
                return self._invocation.close()
            self.result = await self._invocation
        except BaseException as error:  # `sys.exit` too
            self.error = error
        finally:
            self._task = None
            self._give_back()
            self._bridge.post(self._end)

    def _end(self) -> None:
        self.has_ended = True
        self._bridge.changed.set()

    def stop(self) -> None:
        task, self._task = self._task, None
        if task:
            with contextlib.suppress(RuntimeError):  # its loop has been closed
                task.get_loop().call_soon_threadsafe(task.cancel)


async def _until_still(work: _GraphWork, bridge: Bridge, tasks: Tasks, runner: Runner) -> None:
    """Until the code has ended, or one branch has to wait and the others have got as far as they can."""
    while not (work.has_ended or bridge.is_closed):
        bridge.changed.clear()
        if bridge.interruption is None or bridge.is_busy:
            await bridge.changed.wait()
            continue
        with clock_stopped():
            if tasks.all_wait(bridge.held.values()):
                await runner.answers(LINGER_SECONDS)  # a task may be about to start, or to be saved
                if not (bridge.changed.is_set() or bridge.is_busy) and tasks.all_wait(bridge.held.values()):
                    return
                continue
            try:
                await asyncio.wait_for(bridge.changed.wait(), LINGER_SECONDS)
            except TimeoutError:
                if not bridge.is_busy:
                    return
