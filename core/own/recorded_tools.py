"""The wrapper that takes the place of each tool in a user's `ToolNode`s."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, Literal

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config, patch_config
from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields, is_basemodel_subclass
from langgraph.prebuilt import ToolRuntime
from pydantic import Field

from ..spec.errors import Failure, Rejected
from ..spec.job import Grant
from ..spec.jsons import Row
from ..spec.tools import Args, NotDone, ToolCall
from ..tools.targets import KEY
from .session import running
from .tool_results import Recording
from .tool_watch import ToolRun, wrapped

# `graph`: it only steers the graph or changes its state, so it must run again whenever its node does.
Nature = Literal["graph", "reads", "acts"]


class RecordedTool(BaseTool):
    """Looks like its tool to middleware, and is that tool outside a running step."""

    tool: BaseTool = Field(exclude=True)
    nature: Callable[[Args], Nature] = Field(exclude=True)
    injected: frozenset[str] = Field(exclude=True)

    @classmethod
    def of(cls, tool: BaseTool, nature: Callable[[Args], Nature]) -> "RecordedTool":
        shown = tool.tool_call_schema
        injected: set[str] = set()
        if isinstance(shown, type) and is_basemodel_subclass(shown):
            injected = get_fields(tool.get_input_schema()).keys() - get_fields(shown).keys()
        fields = {name: getattr(tool, name) for name in BaseTool.model_fields}
        return cls.model_construct(**fields, tool=tool, nature=nature, injected=frozenset(injected))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            return super().__getattr__(name)  # pyright: ignore[reportAttributeAccessIssue]
        return getattr(self.tool, name)

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.tool.get_input_schema(config)

    @property
    def tool_call_schema(self) -> Any:
        return self.tool.tool_call_schema

    def _run(self, *args: object, **kwargs: object) -> Any:
        raise NotImplementedError("A ToolNode's tools are run with invoke.")

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not _is_call_in_a_step(input):
            return self.tool.invoke(input, config, **kwargs)
        call = _BareToolCall(self, input)
        if call.run is None:
            return call.context().run(self.tool.invoke, input, config, **kwargs)
        run = call.run
        run.begin(blocking=True)
        if (order := run.errand.order.result()) is not None:
            with call.reporting_errors():
                output = call.context().run(
                    self.tool.invoke, call.with_args(order.args), _with_key(config, order), **kwargs
                )
                if run.is_aside:
                    run.step_back_in()
                run.returned(call.recording.written(output))
        return call.result()

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not _is_call_in_a_step(input):
            return await self.tool.ainvoke(input, config, **kwargs)
        call = _BareToolCall(self, input)
        if call.run is None:
            return await asyncio.create_task(self.tool.ainvoke(input, config, **kwargs), context=call.context())
        run = call.run

        async def to_its_end(order: ToolCall) -> None:
            with call.reporting_errors():
                output = await self.tool.ainvoke(call.with_args(order.args), _with_key(config, order), **kwargs)
                if run.is_aside:
                    await asyncio.to_thread(run.step_back_in)
                run.returned(call.recording.written(output))

        run.begin(blocking=False)
        try:
            order = await asyncio.wrap_future(run.errand.order)
        except asyncio.CancelledError:
            run.raised(NotDone("cancelled", "Its node was cancelled before it began."))
            raise
        if order is not None:
            task = asyncio.create_task(to_its_end(order), context=call.context())
            try:
                await asyncio.shield(task)  # or another branch's error would leave this action in doubt
            except asyncio.CancelledError:
                if run.is_aside or run.errand.answer.done():
                    task.cancel()
                raise
        with contextlib.suppress(Exception):  # `result` sees to it
            await asyncio.wrap_future(run.errand.answer)
        return call.result()


def _with_key(config: RunnableConfig | None, order: ToolCall) -> RunnableConfig:
    return patch_config(ensure_config(config), configurable={KEY: order.idempotency_key})


def _is_call_in_a_step(given: object) -> bool:
    return running.get(None) is not None and isinstance(given, dict) and given.get("type") == "tool_call"


class _BareToolCall:
    """A tool call, apart from what LangGraph has put among its arguments."""

    def __init__(self, tool: RecordedTool, call: Row) -> None:
        session, self._call = running.get(), call
        self._name, self._error = tool.name, None
        self._injected = {
            name: value
            for name, value in call["args"].items()
            if name in tool.injected or isinstance(value, ToolRuntime)
        }
        args = {name: value for name, value in call["args"].items() if name not in self._injected}
        nature, self.run = tool.nature(args), None
        if nature != "graph" or _needs_approval(session.attempt.run.record.job.tools.get(tool.name)):
            task = session.tasks.current()
            self.run = ToolRun(
                session, task, tool.name, args, reads=nature == "reads", can_be_replayed=nature != "graph"
            )

    @property
    def recording(self) -> Recording:
        return Recording(self._call["id"], self._state)

    @property
    def _state(self) -> Row:
        """The graph's state, if the tool is shown it."""
        for value in self._injected.values():
            state = value.state if isinstance(value, ToolRuntime) else value
            if isinstance(state, dict):
                return state
        return self._injected

    def context(self) -> contextvars.Context:
        context = contextvars.copy_context()
        context.run(wrapped.set, [self._name])
        if self.run:
            context.run(self.run.enter)
        return context

    def with_args(self, args: Args) -> Row:
        assert self.run
        return self._call if args == self.run.use.args else self._call | {"args": args | self._injected}

    @contextlib.contextmanager
    def reporting_errors(self) -> Iterator[None]:
        assert self.run
        try:
            yield
        except BaseException as error:
            self._error = error
            self.run.raised(error)

    def result(self) -> Any:
        """As it was recorded, so that a node sees the same the first time and when it starts over."""
        assert self.run
        try:
            recorded = self.run.errand.answer.result()
        except Rejected as rejection:
            text = f"{rejection} Do not try it again in another way."
            return ToolMessage(text, name=self._name, tool_call_id=self._call["id"], status="error")
        except Failure:
            if self._error is None:
                raise
        else:
            return self.recording.restored(recorded, self._name)
        raise self._error


def _needs_approval(grant: Grant | None) -> bool:
    return grant is not None and grant.approval == "always" and not grant.reads
