"""Reading the body of an answer in either API, whether it came at once or as a line of a batch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..spec.jsons import Row
from ..spec.settings import Api
from .faults import classify
from .profiles import ProviderProfile
from .requests import Received
from .tokens import THOUGHT

PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses"}


def read_answer(api: Api, status: int, body: Any, headers: Mapping[str, str], profile: ProviderProfile) -> Received:
    """Raises the Fault that it amounts to, if it is no answer."""
    try:
        if status >= 300:
            raise ValueError
        received = _completion(body) if api == "chat" else _response(body)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError):
        raise classify(status, body, headers, profile) from None
    tier = body.get("service_tier")
    return replace(received, tier=tier if isinstance(tier, str) else None, headers=headers)


def _completion(body: Row) -> Received:
    choice = body["choices"][0]
    finish = choice.get("finish_reason")
    if isinstance(finish, str) and finish.startswith("content_filter"):  # Gemini adds its cause, and may say no more
        finish, choice = "content_filter", choice | {"message": choice.get("message") or {}}
    message = dict(choice["message"])
    if finish == "error" or not all(isinstance(call, dict) for call in message.get("tool_calls") or []):
        raise ValueError
    message.pop(THOUGHT, None)
    return Received(message, finish, body.get("usage"))


def _response(body: Row) -> Received:
    if body.get("error") or body.get("status") not in ("completed", "incomplete", None):
        raise ValueError

    def items(kind: str) -> list[Row]:
        return [item for item in body["output"] if item["type"] == kind]

    said = items("message")
    answers = [item for item in said if item.get("phase") != "commentary"] or said
    parts = [part for item in answers[-1:] for part in item["content"]]
    calls = [
        {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
        for item in items("function_call")
    ]
    message: Row = {
        "content": "".join(part.get("text", "") for part in parts) or None,
        "refusal": "".join(part.get("refusal", "") for part in parts) or None,
        "tool_calls": calls,
    }
    usage = body.get("usage") or {}
    thought = [item for item in items("reasoning") if item.get("encrypted_content")]
    if thought:
        kept = [
            {name: item[name] for name in ("type", "id", "summary", "encrypted_content") if name in item}
            for item in thought
        ]
        tokens = (usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0
        message[THOUGHT] = {"items": kept, "tokens": int(tokens)}
    finish = "tool_calls" if calls else "stop"
    if body.get("status") == "incomplete":
        finish = (
            "content_filter" if (body.get("incomplete_details") or {}).get("reason") == "content_filter" else "length"
        )
    renamed = {name.replace("input", "prompt").replace("output", "completion"): count for name, count in usage.items()}
    return Received(message, finish, renamed)
