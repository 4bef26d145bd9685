"""The text of a mail's headers. Python's own parser knows fewer encodings, and fewer names, than mail programs use."""

import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from ...spec.errors import Unreadable
from .mail_charsets import decode_labelled

_ENCODED_WORD = r"=\?[^?\s]+\?[bq]\?[^?]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*", re.IGNORECASE)


def header_text(message: Message, name: str) -> str:
    return ", ".join(map(_decoded_words, _written(message, name)))


def file_name(part: Message) -> str | None:
    for header, parameter in (("Content-Disposition", "filename"), ("Content-Type", "name")):
        alone = Message()
        alone[header] = next(iter(_written(part, header)), "")
        match alone.get_param(parameter, header=header):
            case (label, _, escaped):
                return _text(escaped.encode("latin-1", "replace"), label)
            case str(name) if name.strip():
                return _decoded_words(name.strip())
    return None


def _written(message: Message, name: str) -> list[str]:
    """Letters that stand in a header as they are have the body's encoding."""
    values = [str(value) for key, value in message.raw_items() if key.lower() == name.lower()]
    if not all(value.isascii() and "\x1b" not in value for value in values):
        label = next(filter(None, message.get_charsets()), None)
        values = [_text(value.encode("utf-8", "surrogateescape"), label) for value in values]
    return [re.sub(r"\r?\n", "", value) for value in values]


def _decoded_words(value: str) -> str:
    def decoded(words: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            return "".join(_text(text, label and label.partition("*")[0]) for text, label in decode_header(words[0]))
        return words[0]

    return _ENCODED_WORDS.sub(decoded, value)


def _text(content: bytes, label: str | None) -> str:
    try:
        return decode_labelled("", content, label)
    except Unreadable:
        return content.decode(errors="replace")
