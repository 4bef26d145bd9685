"""How one server wants a request put. It starts from the strongest form, and gives up what the server turns down."""

from dataclasses import dataclass, field

from ..spec.errors import Failure
from ..spec.jsons import Row, show
from ..spec.settings import Api
from ..spec.shapes import choice, record
from .requests import Message, Request, assistant, read_json, user, with_text
from .strict_schemas import strict_form
from .tokens import THOUGHT, message_text

MODES = ("json_schema", "tool", "json_object", "text")


@dataclass(frozen=True)
class Dialect:
    api: Api = "chat"
    mode: str = MODES[0]
    modes: dict[str, str] = field(default_factory=dict)  # by `Request.form`, for schemas that the server refuses
    native_tools: bool = True
    tools_as_text: list[str] = field(default_factory=list)  # each `Request.form` whose tools the server refuses
    system_role: bool = True
    cap_name: str = "max_tokens"
    cap_swapped: bool = False
    max_output: int | None = None
    effort: str | None = None  # in place of one that the model refuses
    efforts_tried: int = 0
    cache_marks: bool = False
    returns_thought: bool = True
    pads_reasoning: bool = False  # each assistant message must have `reasoning_content`
    dropped: list[str] = field(default_factory=list)
    added: Row = field(default_factory=dict)

    def mode_for(self, request: Request) -> str:
        return max(self.mode, self.modes.get(request.form, self.mode), key=MODES.index)

    def offers_tools(self, request: Request) -> bool:
        return self.native_tools and request.form not in self.tools_as_text

    def body(self, request: Request, cap: int, params: Row) -> Row:
        """In the terms of chat completions, from which the other API's is made."""
        messages = [self._earlier(each) for each in request.messages]
        schema, mode = request.schema, self.mode_for(request)
        body: Row = {name: value for name, value in params.items() if name not in self.dropped} | self.added
        if self.effort and "reasoning_effort" in body:
            body["reasoning_effort"] = self.effort
        body[self.cap_name] = min(cap, self.max_output or cap)
        if self.api == "responses" and "include" not in self.dropped:
            body["include"] = ["reasoning.encrypted_content"]
        if request.tools and self.offers_tools(request):
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            if request.tool_choice and "tool_choice" not in self.dropped:
                body["tool_choice"] = _tool_choice(request.tool_choice)
        elif request.tools:
            messages = _tools_as_text(request.tools, messages)
            schema = record(
                {"tool": choice(*(tool["name"] for tool in request.tools)), "arguments": {"type": "object"}}
            )
        if schema is not None and mode == "json_schema":
            strict = strict_form(schema)
            described = {"name": "answer", "schema": strict or schema, "strict": strict is not None}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        elif schema is not None and mode == "tool" and not request.tools:
            body["tools"] = [{"type": "function", "function": {"name": "answer", "parameters": schema}}]
            body["tool_choice"] = _tool_choice("answer")
        elif schema is not None:
            messages = [with_text(messages[0], f"The JSON Schema of the answer: {show(schema)}"), *messages[1:]]
            if mode == "json_object":
                body["response_format"] = {"type": "json_object"}
        if not self.system_role and messages[0]["role"] == "system":
            messages = _without_system_role(messages)
        return body | {"messages": messages}

    def _earlier(self, message: Message) -> Message:
        """An earlier reply may be another model's: the fallback's, or that of the run which was forked."""
        if THOUGHT in message and not (self.api == "responses" and self.returns_thought):
            message = {name: value for name, value in message.items() if name != THOUGHT}
        return (
            {"reasoning_content": ""} | message if self.pads_reasoning and message["role"] == "assistant" else message
        )

    def message(self, request: Request, received: Message) -> Message:
        """The reply as if the server had every feature. Fields of the provider's own are kept."""
        message: Message = {name: value for name, value in received.items() if value not in (None, [], {})} | {
            "role": "assistant"
        }
        parts = message.get("content")
        if isinstance(parts, list):
            message["content"] = "".join(part.get("text", "") for part in parts if isinstance(part, dict))
        elif parts is not None:
            message["content"] = show(parts)
        calls = [_tool_call(number, call) for number, call in enumerate(message.pop("tool_calls", []))]
        if not request.tools:
            return message | {"content": calls[0]["function"]["arguments"]} if calls else message
        if not self.offers_tools(request):
            try:
                chosen = read_json(message.get("content"))
                calls = [_tool_call(0, {"function": {"name": chosen["tool"], "arguments": chosen["arguments"]}})]
                message.pop("content")
            except (Failure, KeyError, TypeError):
                pass  # the strategy treats it as a turn without a tool call
        return message | {"tool_calls": calls} if calls else message


def _tool_choice(wanted: str) -> str | Row:
    return wanted if wanted in ("auto", "required", "none") else {"type": "function", "function": {"name": wanted}}


def _without_system_role(messages: list[Message]) -> list[Message]:
    instructions, *rest = messages
    text = message_text(instructions)
    if not rest or rest[0]["role"] != "user":
        return [user(text), *rest]
    content = rest[0]["content"]
    if isinstance(content, list):
        return [rest[0] | {"content": [{"type": "text", "text": text}, *content]}, *rest[1:]]
    return [user(text, content), *rest[1:]]


def _tool_call(number: int, call: Row) -> Row:
    function = call.get("function") or {}
    named = {"name": str(function.get("name")), "arguments": show(function.get("arguments") or "{}")}
    kept = {name: value for name, value in call.items() if name != "index"}
    return kept | {"id": call.get("id") or f"call_{number}", "type": "function", "function": named}


def _tools_as_text(tools: list[Row], given: list[Message]) -> list[Message]:
    how = 'Call one tool a turn, by answering in JSON: {"tool": name, "arguments": {...}}.'
    first, *rest = given
    messages = [with_text(first, f"{how} Tools: {show(tools)}")]
    for message in rest:
        if message.get("tool_calls"):
            function = message["tool_calls"][0]["function"]
            written = f'{{"tool":{show([function["name"]])[1:-1]},"arguments":{function["arguments"]}}}'
            messages.append(
                {name: value for name, value in message.items() if name != "tool_calls"} | assistant(written)
            )
        else:
            messages.append(user(f"Result: {message['content']}") if message["role"] == "tool" else message)
    return messages
