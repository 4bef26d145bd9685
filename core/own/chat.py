"""The running step's model, as a LangChain chat model."""

import contextlib
import copy
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.output_parsers.openai_tools import make_invalid_tool_call, parse_tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..models.context_window import ASSUMED
from ..models.model import REASONING_TOKENS
from ..models.prices import nominal_window
from ..models.requests import Message, Request, read_json
from ..spec.errors import Failure
from ..spec.job import explain
from ..spec.jsons import Row, clip, show
from ..spec.shapes import Shape
from .gate import OURS
from .granted import GrantedTool
from .session import Session, plain, running, session_for

_KEPT = "provider_fields"  # what a server wants back with its own earlier replies, such as its reasoning
_HINTS = ("strict", "parallel_tool_calls", "method", "ls_structured_output_format")  # the gateway makes these choices


def _refuse(options: dict[str, Any]) -> None:
    if options:
        raise TypeError(
            f"ChatModel takes no {', '.join(options)}. The step's `model` names the model, and `params` under "
            "[models.NAME] in perdure.toml sets its parameters."
        )


class ChatModel(BaseChatModel):
    """The model of the step that is running, through the journal, the budget and the rate limits.

    It can be made anywhere, and called only in the code of a step. A node that runs again gets the same replies, and
    pays for none. Raises `Failure` where the request itself is at fault; an outage parks the run.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    cache: Any = False  # the journal does that

    def __getattribute__(self, name: str) -> Any:
        """The `profile` is read anew each time, since which model this is depends on the step that is running."""
        value = super().__getattribute__(name)
        return _profile() if name == "profile" and value is None else value

    @model_validator(mode="before")
    @classmethod
    def _no_unknown_options(cls, given: Any) -> Any:
        _refuse({name: value for name, value in given.items() if name not in cls.model_fields})
        return given

    @property
    def _llm_type(self) -> str:
        return OURS

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: object = None, **kwargs: object
    ) -> Runnable[Any, AIMessage]:
        # A granted tool is described when it is offered: the user's module may load before the tool does.
        offered = [tool.name if isinstance(tool, GrantedTool) else _function(tool) for tool in tools]
        return self.bind(tools=offered, tool_choice=tool_choice, **kwargs)

    def with_structured_output(
        self, schema: object, *, include_raw: bool = False, **kwargs: object
    ) -> Runnable[Any, Any]:
        """For a Pydantic class, a TypedDict or a JSON Schema."""
        titled = {"title": "answer"} | schema if isinstance(schema, dict) and "properties" in schema else schema
        function = _function(titled)
        about = function["description"]
        wanted = function["parameters"] | ({"description": about} if about else {})
        asking = self.bind(response_format={"type": "json_schema", "json_schema": {"schema": wanted}}, **kwargs)
        parse = partial(_parsed_beside_raw if include_raw else _parsed, schema, Shape(wanted))

        async def parse_in_place(reply: AIMessage) -> Any:
            return parse(reply)

        return asking | RunnableLambda(parse, afunc=parse_in_place, name="parse")

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: object = None, **kw: Any
    ) -> ChatResult:
        session = session_for("ChatModel")
        task, request = session.tasks.current(), _request(session, messages, **kw)
        return _result(session.bridge.cross_blocking(task, lambda: session.calls.ask(task, request)), request, stop)

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: object = None, **kw: Any
    ) -> ChatResult:
        session = session_for("ChatModel")
        task, request = session.tasks.current(), _request(session, messages, **kw)
        return _result(await session.bridge.cross(task, lambda: session.calls.ask(task, request)), request, stop)


def _profile() -> ModelProfile:
    window = ASSUMED
    session = running.get(None)
    if session and (name := session.attempt.model):
        settings = session.attempt.run.services.models.settings_for(name)
        window = settings.context_tokens or nominal_window(name, settings) or window
    return {"max_input_tokens": window - min(REASONING_TOKENS, window // 4), "tool_calling": True}


def _function(tool: Any) -> Row:
    if (function := convert_to_openai_tool(tool).get("function")) is None:
        raise TypeError(f"ChatModel offers only function tools, and no tool of a provider's own: {tool!r:.100}")
    parameters = function.get("parameters") or {"type": "object", "properties": {}}
    return {"name": function["name"], "description": function.get("description", ""), "parameters": parameters}


def _granted(session: Session, name: str) -> Row:
    attempt = session.attempt
    if name not in attempt.spec.tools or (tool := attempt.run.services.toolbox.tools.get(name)) is None:
        message = f"The code offers its model the tool '{name}', which the step does not list under `tools`."
        raise Failure("tool", "not_granted", message, final=True)
    return {"name": name, "description": tool.description, "parameters": tool.parameters}


def _request(
    session: Session,
    messages: list[BaseMessage],
    tools: Sequence[Any] = (),
    tool_choice: Any = None,
    response_format: Row | None = None,
    **options: object,
) -> Request:
    _refuse({name: value for name, value in options.items() if name not in _HINTS})
    if not messages:
        raise ValueError("ChatModel was given no messages.")
    if isinstance(tool_choice, dict):
        tool_choice = tool_choice.get("function", tool_choice)["name"]
    schema = None
    if response_format and response_format.get("type") != "text":
        schema = response_format.get("json_schema", {}).get("schema", {"type": "object"})
    return Request(
        "turn",
        plain([_message(each) for each in messages]),
        schema,
        [_granted(session, tool) if isinstance(tool, str) else _function(tool) for tool in tools],
        tool_choice=("required" if tool_choice in ("any", True) else tool_choice or None) if tools else None,
    )


def _message(message: BaseMessage) -> Message:
    written: Any = convert_to_openai_messages(message)
    if written["role"] == "tool":
        written.pop("name", None)  # some servers refuse it
    if kept := message.additional_kwargs.get(_KEPT):
        for call in written.get("tool_calls", ()):
            call |= kept["calls"].get(call["id"], {})
        written |= kept["message"]
    return written


def _result(reply: Message, request: Request, stop: list[str] | None) -> ChatResult:
    reply = copy.deepcopy(reply)
    content, calls = reply.pop("content", ""), reply.pop("tool_calls", [])
    for word in stop or ():
        content = content.partition(word)[0]
    if request.schema and not calls:
        with contextlib.suppress(Failure):  # whoever asked for the shape says what is wrong
            content = show(read_json(content))
    valid, invalid = [], []
    for call in calls:
        try:
            if not isinstance(json.loads(call["function"]["arguments"]), dict):
                raise ValueError("The arguments must be a JSON object.")
            valid.append(parse_tool_call(call))
        except ValueError as error:
            invalid.append(make_invalid_tool_call(call, str(error)))
    of_calls = {call["id"]: {k: v for k, v in call.items() if k not in ("id", "type", "function")} for call in calls}
    del reply["role"]
    kept = {_KEPT: {"message": reply, "calls": of_calls}} if reply or any(of_calls.values()) else {}
    message = AIMessage(content, tool_calls=valid, invalid_tool_calls=invalid, additional_kwargs=kept)
    return ChatResult(generations=[ChatGeneration(message=message)])


def _parsed(schema: object, shape: Shape, reply: AIMessage) -> Any:
    value = read_json(reply.text)
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return shape.accept(value)
    try:
        return schema.model_validate_json(show(value))
    except ValidationError as error:
        message = f"The answer is no {schema.__name__}: {clip(explain(error.errors()), 400)}"
        raise Failure("parse", "wrong_shape", message) from None


def _parsed_beside_raw(schema: object, shape: Shape, reply: AIMessage) -> Row:
    try:
        return {"raw": reply, "parsed": _parsed(schema, shape, reply), "parsing_error": None}
    except Failure as error:
        return {"raw": reply, "parsed": None, "parsing_error": error}
