"""A Dialect's body as the arguments of `ChatOpenAI.ainvoke`."""

from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, ToolMessage

from ..spec.jsons import Row
from ..spec.settings import Api
from .requests import Message
from .tokens import THOUGHT, message_text

_COMMON = {"tools", "tool_choice", "max_completion_tokens", "reasoning_effort", "service_tier", "temperature", "stop"}
# All else goes in `extra_body`. In chat completions that includes `max_tokens`, which ChatOpenAI would rename though
# some servers know no other, and `response_format`, beside which it would refuse any tool that is not strict.
_OPTIONS: dict[Api, set[str]] = {
    "chat": _COMMON,
    "responses": _COMMON | {"max_tokens", "response_format", "verbosity", "text", "reasoning", "include", "store"},
}


@dataclass(frozen=True)
class Invocation:
    messages: list[BaseMessage]
    options: Row

    @classmethod
    def of(cls, api: Api, body: Row) -> "Invocation":
        messages: list[Message] = body["messages"]
        options = {name: value for name, value in body.items() if name in _OPTIONS[api]}
        extra = {name: value for name, value in body.items() if name not in options and name != "messages"}
        if api == "chat" and any(map(_has_providers_fields, messages)):
            extra["messages"] = messages  # ChatOpenAI would drop what the server wants back, such as its reasoning
        return cls([_for_langchain(api, message) for message in messages], options | {"extra_body": extra})


def _has_providers_fields(message: Message) -> bool:
    if message.keys() - {"role", "content", "name", "tool_calls", "tool_call_id"}:
        return True
    return any(call.keys() - {"id", "type", "function"} for call in message.get("tool_calls", ()))


def _for_langchain(api: Api, message: Message) -> BaseMessage:
    if message["role"] == "tool":
        return ToolMessage(message["content"], tool_call_id=message["tool_call_id"])
    if message["role"] != "assistant":
        return ChatMessage(role=message["role"], content=message["content"], name=message.get("name"))
    return _earlier_completion(message) if api == "chat" else _earlier_response(message)


def _earlier_completion(message: Message) -> AIMessage:
    earlier = AIMessage(message.get("content") or "", name=message.get("name"))
    if message.get("tool_calls"):  # as the model wrote them: the constructor would parse them, and they may be broken
        earlier.additional_kwargs["tool_calls"] = message["tool_calls"]
    return earlier


def _earlier_response(message: Message) -> AIMessage:
    blocks: list[str | Row] = list(message.get(THOUGHT, {}).get("items", ()))
    calls, text = message.get("tool_calls", []), message_text({"content": message.get("content")})
    if text or not calls:
        blocks.append({"type": "text", "text": text} | ({"phase": "commentary"} if calls else {}))
    blocks += [{"type": "function_call", "call_id": call["id"]} | call["function"] for call in calls]
    return AIMessage(blocks)
