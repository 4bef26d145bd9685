"""How one server wants a request put. It starts from the strongest form, and gives up what the server turns down."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..spec.errors import Failure
from ..spec.jsons import Row, show
from ..spec.shapes import Schema, choice, record
from .requests import Message, Request, assistant, read_json, user

MODES = ("json_schema", "tool", "json_object", "text")
_ABOUT_MODE = r"response_format|json.schema|json_object|json mode|structured output|grammar|guided"
_ABOUT_TOOLS = r"\btools?\b|tool_choice|function.call"
_ABOUT_OUR_SCHEMA = r"invalid (json )?schema|schema (conversion|contains)"


@dataclass(frozen=True)
class Dialect:
    mode: str = MODES[0]
    native_tools: bool = True
    system_role: bool = True
    cap_name: str = "max_tokens"  # Ollama ignores max_completion_tokens without a word
    cap_swapped: bool = False
    max_output: int | None = None
    dropped: list[str] = field(default_factory=list)

    def body(self, request: Request, cap: int, params: Row) -> Row:
        messages, schema = request.messages, request.schema
        body: Row = {name: value for name, value in params.items() if name not in self.dropped}
        body[self.cap_name] = min(cap, self.max_output or cap)
        if request.tools and self.native_tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        elif request.tools:
            messages = _tools_as_text(request)
            schema = record(
                {"tool": choice(*(tool["name"] for tool in request.tools)), "arguments": {"type": "object"}}
            )
        if schema is not None and self.mode == "json_schema":
            described = {"name": "answer", "schema": schema, "strict": _is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        elif schema is not None and self.mode == "tool" and not request.tools:
            body["tools"] = [{"type": "function", "function": {"name": "answer", "parameters": schema}}]
            body["tool_choice"] = {"type": "function", "function": {"name": "answer"}}
        elif schema is not None:
            first = messages[0] | {
                "content": f"{messages[0]['content']}\n\nThe JSON Schema of the answer: {show(schema)}"
            }
            messages = [first, *messages[1:]]
            if self.mode == "json_object":
                body["response_format"] = {"type": "json_object"}
        if not self.system_role and messages[0]["role"] == "system":
            messages = [user(messages[0]["content"], messages[1]["content"]), *messages[2:]]
        return body | {"messages": messages}

    def message(self, request: Request, received: Message) -> Message:
        """The reply as if the server had every feature. Fields of the provider's own are kept."""
        message: Message = {name: value for name, value in received.items() if value not in (None, [], {})} | {
            "role": "assistant"
        }
        if isinstance(parts := message.get("content"), list):
            message["content"] = "".join(part.get("text", "") for part in parts if isinstance(part, dict))
        elif parts is not None:
            message["content"] = show(parts)
        calls = [_tool_call(number, call) for number, call in enumerate(message.pop("tool_calls", []))]
        if not request.tools:
            return message | {"content": calls[0]["function"]["arguments"]} if calls else message
        if not self.native_tools:
            try:
                chosen = read_json(message.get("content"))
                calls = [_tool_call(0, {"function": {"name": chosen["tool"], "arguments": chosen["arguments"]}})]
                message.pop("content")
            except (Failure, KeyError, TypeError):
                pass  # the strategy treats it as a turn without a tool call
        return message | {"tool_calls": calls} if calls else message

    def changes_after(self, complaint: str, body: Row) -> Row | None:
        """What to do differently after the server refused this body, or None if it is not about a feature."""

        def says(pattern: str) -> bool:
            return re.search(pattern, complaint, re.IGNORECASE) is not None

        if says(r"max_(completion_)?tokens"):
            if says(r"too large|at most|less than|maximum|range|exceed|<=") and body[self.cap_name] > 256:
                return {"max_output": body[self.cap_name] // 2}
            if not self.cap_swapped:
                other = "max_completion_tokens" if self.cap_name == "max_tokens" else "max_tokens"
                return {"cap_name": other, "cap_swapped": True}
        if ("response_format" in body and says(_ABOUT_MODE)) or ("tool_choice" in body and says(_ABOUT_TOOLS)):
            return {"mode": MODES[MODES.index(self.mode) + 1]}
        if "tools" in body and says(_ABOUT_TOOLS):
            return {"native_tools": False}
        if self.system_role and says(r"system.{0,30}(not supported|unsupported)|not support.{0,30}system"):
            return {"system_role": False}
        ours = ("messages", "tools", "tool_choice", "response_format", self.cap_name)
        named = [name for name in body if name not in ours and says(re.escape(name))]
        return {"dropped": [*self.dropped, *named]} if named else None


def is_about_one_schema(complaint: str) -> bool:
    """The server has the feature, and objects to this request's schema only."""
    return re.search(_ABOUT_OUR_SCHEMA, complaint, re.IGNORECASE) is not None


def _tool_call(number: int, call: Row) -> Row:
    function = call.get("function") or {}
    named = {"name": str(function.get("name")), "arguments": show(function.get("arguments") or "{}")}
    kept = {name: value for name, value in call.items() if name != "index"}
    return kept | {"id": call.get("id") or f"call_{number}", "type": "function", "function": named}


def _tools_as_text(request: Request) -> list[Message]:
    how = 'Call one tool a turn, by answering in JSON: {"tool": name, "arguments": {...}}.'
    first, *rest = request.messages
    messages = [first | {"content": f"{first['content']}\n\n{how} Tools: {show(request.tools)}"}]
    for message in rest:
        if calls := message.get("tool_calls"):
            function = calls[0]["function"]
            messages.append(
                assistant(f'{{"tool":{show([function["name"]])[1:-1]},"arguments":{function["arguments"]}}}')
            )
        else:
            messages.append(user(f"Result: {message['content']}") if message["role"] == "tool" else message)
    return messages


def _is_strict(schema: Schema | Any) -> bool:
    """Whether the schema keeps to the subset that OpenAI's strict mode takes."""
    keywords = {
        "type",
        "properties",
        "required",
        "additionalProperties",
        "items",
        "anyOf",
        "enum",
        "description",
        "format",
    }
    if not isinstance(schema, dict) or not schema.keys() <= keywords or not schema.keys() & {"type", "anyOf"}:
        return False
    properties = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(properties)
    parts = [
        *properties.values(),
        *schema.get("anyOf", ()),
        *([schema.get("items")] if schema.get("type") == "array" else ()),
    ]
    return (closed or schema.get("type") != "object") and all(map(_is_strict, parts))
