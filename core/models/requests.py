"""What is asked of a model and what comes back, apart from how a given server wants it put."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..spec.errors import Failure
from ..spec.jsons import Row, clean, clip, digest, show, too_deep
from ..spec.shapes import Schema
from .tokens import weigh, weigh_messages

Message = dict[str, Any]  # as in the chat completions API


def system(*parts: str | None) -> Message:
    return {"role": "system", "content": "\n\n".join(filter(None, parts))}


def user(*parts: str | None) -> Message:
    return {"role": "user", "content": "\n\n".join(filter(None, parts))}


def user_with_images(text: str, *images: tuple[str, bytes]) -> Message:
    """Each image is its media type, such as `image/png`, and its content."""
    urls = [f"data:{media_type};base64,{base64.b64encode(content).decode()}" for media_type, content in images]
    parts = [{"type": "image_url", "image_url": {"url": url, "detail": "high"}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts]}


def with_text(message: Message, text: str) -> Message:
    """The message with one more paragraph."""
    content = message["content"]
    longer = [*content, {"type": "text", "text": text}] if isinstance(content, list) else f"{content}\n\n{text}"
    return message | {"content": longer}


def assistant(content: object) -> Message:
    return {"role": "assistant", "content": show(content)}


def _weight_of_last_material(text: str) -> int:
    _, found, material = text.rpartition("\n\n<material")
    return weigh(material) if found or text.startswith("<material") else 0


@dataclass(frozen=True)
class Request:
    purpose: str
    messages: list[Message]
    schema: Schema | None = None
    tools: list[Row] = field(default_factory=list)  # {name, description, parameters}
    cut_offs: int = 0  # earlier replies that ran out of room; each doubles the output cap
    tool_choice: str | None = None  # `auto`, `required`, `none` or a tool's name
    occurrence: int = 0  # tells equal requests of one attempt apart, where they are made side by side
    recurs: bool = False  # a later request will surely begin with all of this one

    @cached_property
    def weight(self) -> int:
        return weigh_messages(self.messages) + self.form_weight

    @cached_property
    def divisible_weight(self) -> int:
        """Of the material that whoever asks will read in parts, if the request is too long."""
        if self.purpose not in ("call", "part"):
            return 0
        texts = [message["content"] for message in self.messages if message["role"] == "user"]
        # Examples may come before the item's own message, and corrections after it.
        return max((_weight_of_last_material(text) for text in texts if isinstance(text, str)), default=0)

    @cached_property
    def form_weight(self) -> int:
        return weigh("".join(show(part) for part in (self.tools, self.schema) if part))

    @cached_property
    def form(self) -> str:
        """Names the schema and the tools, which a server may refuse whatever the messages are."""
        return digest(self.schema, self.tools)


@dataclass(frozen=True)
class Received:
    """A server's answer, in the terms of chat completions whichever API gave it."""

    message: Message
    finish: str | None
    usage: Any = None
    tier: str | None = None  # the one that was billed, if the server says
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Paid:
    """A reply as it is journalled, and what it cost."""

    reply: Row  # {message, finish}
    bill: Row  # {model, input_tokens, output_tokens, cost_usd, seconds, tier}


def cut_off() -> Failure:
    return Failure("parse", "cut_off", "The answer was cut off at the output limit. Answer more briefly.")


def usable_message(reply: Row) -> Message:
    message = reply["message"]
    if reply["finish"] == "content_filter":
        raise Failure("goal", "content_filter", "The provider's content filter blocked this item.", final=True)
    if message.get("refusal"):
        raise Failure("goal", "refusal", f"The model refused: {clip(show(message['refusal']), 300)}", final=True)
    if reply["finish"] == "length":
        raise cut_off()
    return message


def _no_constant(name: str) -> Any:
    raise ValueError(f"{name} is not JSON")


def _finite(number: str) -> float:
    return _no_constant(number) if abs(float(number)) == float("inf") else float(number)


# Some templates open the tag themselves. Reasoning that is never closed holds only drafts.
_REASONING = re.compile(r"\A(.*?</(think|thinking|reasoning)>|<(think|thinking|reasoning)>.*)", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False, parse_constant=_no_constant, parse_float=_finite)


def read_json(content: str | None) -> Any:
    """The JSON object in a reply, past any reasoning or code fence. A broken one is never repaired."""
    text = (content or "").strip()
    if not text.startswith("{"):
        text = _REASONING.sub("", text, count=1)
        text = text.partition("```json")[2] or text
    try:
        value, _ = _DECODER.raw_decode(text, max(text.find("{"), 0))
    except (ValueError, RecursionError) as error:
        cause = f"is not valid JSON ({error})" if text else "is empty"
        raise Failure("parse", "not_json", f"The answer {cause}. Answer with one JSON object only.") from None
    if too_deep(value):
        raise Failure("parse", "not_json", "The answer nests too deeply.")
    return clean(value)
