"""A user's own tool: what declares one, and how its calls, late results and checks are run."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pydantic
from pydantic_core import from_json, to_json

from ..spec.errors import Failure, Invalid
from ..spec.job import explain
from ..spec.tools import Args, NotDone, Tool, ToolCall
from .flights import Flights
from .runner import Runner
from .targets import KEY, is_a, is_graph, is_langchain_tool, target_of


@dataclass(frozen=True, eq=False)
class OwnTool:
    """What `perdure.sdk.tool` declares. A decorated function can still be called as before."""

    target: Any
    name: str | None = None
    description: str | None = None
    reads: bool = False
    idempotent: bool = False
    verify: Callable[..., Any] | None = None

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.target(*args, **kwargs)


def is_tool(value: object) -> bool:
    if is_a(value, "perdure.", "GrantedTool"):  # it only forwards to a tool, for the user's own agent
        return False
    return isinstance(value, OwnTool) or is_langchain_tool(value) or is_graph(value)


def as_tool(own: OwnTool, variable: str, runner: Runner) -> Tool:
    """`variable` is what the user's module calls it, and names a tool that has no name of its own."""
    target = target_of(own.target)
    name = own.name or target.name or variable
    verify, flights = own.verify, Flights()
    verify_takes = list(inspect.signature(verify).parameters) if verify else []
    if unknown := set(verify_takes) - {KEY, *target.parameters.get("properties", {})}:
        raise Invalid(f"The verify of {name} takes {', '.join(sorted(unknown))}, which {name} does not.")

    def converted(call: ToolCall) -> Args:
        try:
            return target.convert(call.args)
        except pydantic.ValidationError as error:
            raise NotDone("bad_arguments", explain(error.errors()), final=True) from None

    def encoded(result: object) -> bytes:
        # For an action, text is better than an error, which would put in doubt what is known to be done.
        return to_json(result, inf_nan_mode="null", bytes_mode="base64", fallback=None if own.reads else str)

    async def as_json(result: object) -> Any:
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
            known = converted(call) | {KEY: call.idempotency_key}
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
