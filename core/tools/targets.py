"""A function, a LangChain tool or a LangGraph graph as a name, a schema and a way to call it."""

import inspect
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NotRequired, get_type_hints

import pydantic
from typing_extensions import TypedDict, is_typeddict

from ..spec.errors import Failure, Invalid
from ..spec.tools import Args

KEY = "idempotency_key"


@dataclass(frozen=True)
class Target:
    name: str | None
    description: str | None
    parameters: dict[str, Any]
    invoke: Callable[[Args, str | None], Any]
    convert: Callable[[Args], Args] = dict  # JSON to the values that the target's types ask for


def target_of(value: object) -> Target:
    if is_langchain_tool(value):
        return _langchain_tool(value)
    return _graph(value) if is_graph(value) else _function(value)


def is_a(value: object, package: str, class_name: str) -> bool:
    """`isinstance`, without the second that importing the package takes."""
    return any(base.__name__ == class_name and base.__module__.startswith(package) for base in type(value).__mro__)


def is_langchain_tool(value: object) -> bool:
    return is_a(value, "langchain_core.", "BaseTool")


def is_graph(value: object) -> bool:
    return is_a(value, "langgraph.", "CompiledStateGraph")


def compiled(value: Any) -> Any:
    return value.compile() if is_a(value, "langgraph.", "StateGraph") else value


def _function(function: object) -> Target:
    if not callable(function):
        raise Invalid(f"{function!r:.80} is not a function, a LangChain tool or a compiled LangGraph graph.")
    name = getattr(function, "__name__", "")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise Invalid(f"{name} yields its results. Have it return a list.")
    parameters = dict(inspect.signature(function, eval_str=True).parameters)
    takes_key = parameters.pop(KEY, None) is not None
    for parameter in parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise Invalid(f"A tool's arguments are passed by name, so {name} cannot take `{parameter}` that way.")

    def collect(**values: object) -> Args:
        return values

    # Pydantic reads a function's arguments as a schema, and this one has all of the user's but the key.
    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    collect.__signature__ = inspect.Signature(named)  # pyright: ignore[reportFunctionMemberAccess]
    collect.__annotations__ = {one.name: one.annotation for one in named if one.annotation is not one.empty}
    adapter = pydantic.TypeAdapter[Args](collect)  # pyright: ignore[reportArgumentType]
    return Target(
        name if name.isidentifier() else None,
        inspect.getdoc(function.func if isinstance(function, partial) else function),
        adapter.json_schema(),
        lambda args, key: function(**args, **({KEY: key} if takes_key else {})),
        adapter.validate_python,
    )


def _config(key: str | None) -> dict[str, Any]:
    return {"configurable": {KEY: key, "thread_id": str(uuid.uuid4())}}


def _langchain_tool(tool: Any) -> Target:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    takes_key = KEY in schema.get("properties", {})
    if takes_key:
        schema["properties"] = {name: shape for name, shape in schema["properties"].items() if name != KEY}
        schema["required"] = [name for name in schema.get("required", []) if name != KEY]
    # With these set, an error would come back as an ordinary result.
    raising = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    def invoke(args: Args, key: str | None) -> Awaitable[Any]:
        return raising.ainvoke(args | ({KEY: key} if takes_key else {}), _config(key))

    return Target(tool.name, tool.description, schema, invoke)


def _graph(graph: Any) -> Target:
    async def invoke(args: Args, key: str | None) -> Any:
        state = await graph.ainvoke(args, _config(key))
        if isinstance(state, dict) and "__interrupt__" in state:
            message = "The graph stopped at an interrupt, which a tool cannot answer. Use the job's approvals instead."
            raise Failure("tool", "tool_failed", message, final=True)
        return state

    name = None if graph.name == "LangGraph" else graph.name
    return Target(name, None, _graph_parameters(graph), invoke)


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
