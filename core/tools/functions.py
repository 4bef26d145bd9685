"""Users' functions, LangChain tools and LangGraph graphs as tools, run where they cannot hold up the worker."""

import asyncio
import concurrent.futures
import inspect
import threading
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import Any, NotRequired, get_type_hints

import pydantic
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict, is_typeddict

from ..spec.errors import Failure, Invalid
from ..spec.job import explain
from ..spec.tools import Args, NotDone, Tool, ToolCall
from .flights import Flight, Flights, current_flight

MAX_THREADS = 2048
_KEY = "idempotency_key"


@dataclass(frozen=True, eq=False)
class OwnTool:
    """What `perdure.sdk.tool` declares. A decorated function can still be called as before."""

    target: Any
    name: str | None = None
    description: str | None = None
    reads: bool = False
    idempotent: bool = False
    verify: Callable[..., Any] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.target(*args, **kwargs)


class _DaemonThreads(concurrent.futures.ThreadPoolExecutor):
    """A thread for each call: one that hangs takes no place in a pool, and is not waited for at exit."""

    def __init__(self) -> None:
        super().__init__()
        self.unfinished: set[concurrent.futures.Future[Any]] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        flight = current_flight.get()
        for running in (self.unfinished, flight.parts) if flight else (self.unfinished,):
            running.add(future)
            future.add_done_callback(running.discard)
        threading.Thread(target=work, name="own-tool", daemon=True).start()
        return future


class Runner:
    """Runs one source's code, on threads and an event loop of its own.

    Code that blocks or exits harms only that source. Its tools share the loop, so they can share an async client.
    """

    def __init__(self) -> None:
        self._threads = _DaemonThreads()
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(self._threads)
        self._closing = False
        threading.Thread(target=self._serve, name="own-tools-loop", daemon=True).start()

    def _serve(self) -> None:
        while not self._closing:
            with suppress(SystemExit, KeyboardInterrupt):  # from a task, these also end the loop
                self._loop.run_forever()
        self._loop.close()

    def close(self) -> None:
        def stop() -> None:
            self._closing = True
            self._loop.stop()

        self._loop.call_soon_threadsafe(stop)

    def start(self, work: Coroutine[Any, Any, Any], context: Context) -> concurrent.futures.Future[Any]:
        return context.run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def answers(self, seconds: float) -> bool:
        """Whether the loop gets through what is ready on it in that time."""
        answer = asyncio.wrap_future(self.start(asyncio.sleep(0), Context()))
        return bool((await asyncio.wait([answer], timeout=seconds))[0])

    def check_room(self) -> None:
        if len(self._threads.unfinished) >= MAX_THREADS:
            raise NotDone("tool_busy", f"{MAX_THREADS} calls of this module's tools have not returned. Do they hang?")

    async def call(self, function: Callable[[], Any], flight: Flight | None = None) -> Any:
        """The result of a sync or async function. Whatever it raises arrives as a `Failure`."""
        abandoned, flight = threading.Event(), flight or Flight()
        context = Context()  # an empty one, or a user's graph would take the run's own graph for its parent
        context.run(current_flight.set, flight)

        def start() -> Any:
            try:
                result = function()
                return result if inspect.isawaitable(result) else flight.land(result)
            except Failure:
                raise
            except BaseException as error:
                raise _failure(error) from error

        async def finish(awaitable: Awaitable[Any]) -> Any:
            try:
                with flight.running():
                    # A call that timed out while the loop was blocked must not begin to act afterwards.
                    return None if abandoned.is_set() else flight.land(await awaitable)
            except Failure:
                raise
            except BaseException as error:
                raise _failure(error) from error

        try:
            result = await asyncio.wrap_future(context.run(self._threads.submit, start))
            if not inspect.isawaitable(result):
                return result
            running = context.run(asyncio.run_coroutine_threadsafe, finish(result), self._loop)
            return await asyncio.wrap_future(running)
        finally:
            abandoned.set()


def _failure(error: BaseException) -> Failure:
    return Failure("tool", "tool_failed", str(error) if isinstance(error, Invalid) else described(error))


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


@dataclass(frozen=True)
class _Target:
    """What the three kinds of target have in common."""

    name: str | None
    description: str | None
    parameters: dict[str, Any]
    invoke: Callable[[Args, str | None], Any]
    convert: Callable[[Args], Args] = dict  # JSON to the values that the target's types ask for


def is_tool(value: Any) -> bool:
    if is_a(value, "perdure.", "GrantedTool"):  # a way to a tool, for the user's own agent
        return False
    return isinstance(value, OwnTool) or _is_langchain_tool(value) or _is_graph(value)


def is_a(value: Any, package: str, class_name: str) -> bool:
    """`isinstance`, without the second that importing the package takes."""
    return any(base.__name__ == class_name and base.__module__.startswith(package) for base in type(value).__mro__)


def _is_langchain_tool(value: Any) -> bool:
    return is_a(value, "langchain_core.", "BaseTool")


def _is_graph(value: Any) -> bool:
    return is_a(value, "langgraph.", "CompiledStateGraph")


def as_tool(own: OwnTool, variable: str, runner: Runner) -> Tool:
    """`variable` is what the user's module calls it, and names a tool that has no name of its own."""
    adapt = _langchain_tool if _is_langchain_tool(own.target) else _graph if _is_graph(own.target) else _function
    target = adapt(own.target)
    name = own.name or target.name or variable
    verify, flights = own.verify, Flights()
    verify_takes = list(inspect.signature(verify).parameters) if verify else []
    if unknown := set(verify_takes) - {_KEY, *target.parameters.get("properties", {})}:
        raise Invalid(f"The verify of {name} takes {', '.join(sorted(unknown))}, which {name} does not.")

    def converted(call: ToolCall) -> Args:
        try:
            return target.convert(call.args)
        except pydantic.ValidationError as error:
            raise NotDone("bad_arguments", explain(error.errors()), final=True) from None

    def encoded(result: Any) -> bytes:
        # For an action, text is better than an error, which would put in doubt what is known to be done.
        return to_json(result, inf_nan_mode="null", bytes_mode="base64", fallback=None if own.reads else str)

    async def as_json(result: Any) -> Any:
        return await runner.call(lambda: from_json(encoded(result)))

    async def run(call: ToolCall) -> Any:
        if earlier := await flights.returned(call.idempotency_key):
            return await as_json(earlier.result)
        runner.check_room()
        with flights.new(call.idempotency_key) as flight:
            return await as_json(
                await runner.call(lambda: target.invoke(converted(call), call.idempotency_key), flight)
            )

    async def late_result(call: ToolCall) -> Any:
        if earlier := await flights.returned(call.idempotency_key):
            return await as_json(earlier.result)
        raise Failure(
            "tool", "tool_failed", f"No call of {name} in this process has returned a result for this action."
        )

    async def happened(check: Callable[..., Any], call: ToolCall) -> bool:
        def ask() -> Any:
            known = converted(call) | {_KEY: call.idempotency_key}
            return check(**{parameter: known[parameter] for parameter in verify_takes if parameter in known})

        if await flights.returned(call.idempotency_key):  # while it runs, a "no" would mean only "not yet"
            return True
        answer = await runner.call(ask)
        if not isinstance(answer, bool):  # a forgotten `return` must not repeat the action
            raise Failure("tool", "tool_failed", f"The verify of {name} must return True or False, not {answer!r:.80}.")
        return answer

    return Tool(
        name=name,
        description=own.description or target.description or name.replace("_", " "),
        parameters=target.parameters,
        run=run,
        acts=lambda _: not own.reads,
        idempotent=own.idempotent,
        verify=partial(happened, verify) if verify else None,
        destination=lambda _: name,
        under_way=flights.under_way,
        late_result=late_result,
    )


def _function(function: Any) -> _Target:
    if not callable(function):
        raise Invalid(f"{function!r:.80} is not a function, a LangChain tool or a compiled LangGraph graph.")
    name = getattr(function, "__name__", "")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise Invalid(f"{name} yields its results. Have it return a list.")
    parameters = dict(inspect.signature(function, eval_str=True).parameters)
    takes_key = parameters.pop(_KEY, None) is not None
    for parameter in parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise Invalid(f"A tool's arguments are passed by name, so {name} cannot take `{parameter}` that way.")

    def collect(**values: Any) -> Args:
        return values

    # Pydantic reads a function's arguments as a schema, and this one has all of the user's but the key.
    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    collect.__signature__ = inspect.Signature(named)  # pyright: ignore[reportFunctionMemberAccess]
    collect.__annotations__ = {one.name: one.annotation for one in named if one.annotation is not one.empty}
    adapter = pydantic.TypeAdapter[Args](collect)  # pyright: ignore[reportArgumentType]
    return _Target(
        name if name.isidentifier() else None,
        inspect.getdoc(function.func if isinstance(function, partial) else function),
        adapter.json_schema(),
        lambda args, key: function(**args, **({_KEY: key} if takes_key else {})),
        adapter.validate_python,
    )


def _config(key: str | None) -> dict[str, Any]:
    return {"configurable": {_KEY: key, "thread_id": str(uuid.uuid4())}}


def _langchain_tool(tool: Any) -> _Target:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    takes_key = _KEY in schema.get("properties", {})
    if takes_key:
        schema["properties"] = {name: shape for name, shape in schema["properties"].items() if name != _KEY}
        schema["required"] = [name for name in schema.get("required", []) if name != _KEY]
    # With these set, an error would come back as an ordinary result.
    raising = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    def invoke(args: Args, key: str | None) -> Awaitable[Any]:
        return raising.ainvoke(args | ({_KEY: key} if takes_key else {}), _config(key))

    return _Target(tool.name, tool.description, schema, invoke)


def _graph(graph: Any) -> _Target:
    async def invoke(args: Args, key: str | None) -> Any:
        state = await graph.ainvoke(args, _config(key))
        if isinstance(state, dict) and "__interrupt__" in state:
            message = "The graph stopped at an interrupt, which a tool cannot answer. Use the job's approvals instead."
            raise Failure("tool", "tool_failed", message, final=True)
        return state

    name = None if graph.name == "LangGraph" else graph.name
    return _Target(name, None, _graph_parameters(graph), invoke)


def _graph_parameters(graph: Any) -> dict[str, Any]:
    """LangGraph's own schema fails on `typing.TypedDict` before Python 3.12, and takes 20 kB to describe messages."""
    given = graph.builder.input_schema
    if not is_typeddict(given):
        return graph.get_input_jsonschema()
    # The whole state also holds what the graph works out, so a caller must give none of it for certain.
    required = () if given is graph.builder.state_schema else given.__required_keys__
    message = TypedDict("message", {"role": str, "content": str})  # noqa: UP013
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(given).items():
        shape = list[message] if name == "messages" and "Message" in str(hint) else _describable(hint)
        fields[name] = shape if name in required else NotRequired[shape]
    return pydantic.TypeAdapter(TypedDict("Input", fields)).json_schema() | {"additionalProperties": False}  # pyright: ignore


def _describable(hint: Any) -> Any:
    try:
        pydantic.TypeAdapter(hint).json_schema()
    except pydantic.PydanticUserError:
        return Any
    return hint
