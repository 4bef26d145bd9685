"""Turning bytes into text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..spec.errors import Unreadable
from .parser_process import tidy

_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_LINE_BEYOND_ASCII = re.compile(rb"(?m)^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*\n?")
# Browsers read these as supersets that Python keeps under another name.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}


class Decoded(NamedTuple):
    text: str
    notices: list[str]  # each follows the file's name


def decode(
    name: str, content: bytes, encoding: str | None = None, *, is_html: bool = False, by_its_start: bool = False
) -> Decoded:
    """In `encoding` if that fits. Otherwise as its byte-order mark says, as UTF-8, as it declares, or as guessed.

    With `by_its_start`, the guess rests on the first 200 kB, since stored threads keep the rows that this gave them.
    """
    from bs4.dammit import EncodingDetector, UnicodeDammit

    if not content:  # the library would log that it cannot be decoded
        return Decoded("", [])
    declared = codec_of(EncodingDetector.find_declared_encoding(content, is_html=is_html))

    def candidates() -> Iterator[str | None]:
        """The library stops at the first that fits, so UTF-8 is never guessed at."""
        yield from ("utf-8", declared)
        import chardet

        yield chardet.detect(content if by_its_start else _lines_beyond_ascii(content))["encoding"]

    decoded = UnicodeDammit(content, [encoding] if encoding else None, user_encodings=filter(None, candidates()))
    text, used = decoded.unicode_markup or "", (decoded.original_encoding or "utf-8").lower()
    if codecs.lookup(used).name == "iso8859-1":  # as in browsers: what is labelled so has Windows' € and quotes
        text = content.decode("cp1252", "replace")
    is_binary = len(_CONTROL.findall(text, 0, 4096)) * 50 > min(len(text), 4096)
    if is_binary or (text and decoded.contains_replacement_characters):
        raise Unreadable("unsupported", f"{name} is not text in a known encoding. Save it as UTF-8, PDF or DOCX.")
    if used.startswith("utf") or used in ((encoding or "").lower(), declared):
        return Decoded(tidy(text), [])
    cause = f"is not in {encoding}" if encoding else "is not UTF-8"
    notice = f"{cause}, and its encoding was guessed as {used}. If letters are wrong, set `encoding`."
    return Decoded(tidy(text), [notice])


def _lines_beyond_ascii(content: bytes) -> bytes:
    """Thirty plain lines are enough to make the detector take Russian for Latin. UTF-16 has no plain ones."""
    return content if b"\0" in content[:4096] else b"".join(_LINE_BEYOND_ASCII.findall(content))


def unless_unicode(encoding: str | None, content: bytes) -> str | None:
    """For an encoding that was named for many files, or by a mail program. Hardly any text is UTF-8 by chance."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    with suppress(UnicodeDecodeError):
        if not content.decode().isascii():
            return None
    return encoding


def codec_of(label: str | None) -> str | None:
    """The codec with which browsers read what a mail or a page labels so."""
    import webencodings

    known = webencodings.lookup(label) if label else None
    if known is None or known.name in ("replacement", "x-user-defined"):
        return label
    return _SUPERSETS.get(known.codec_info.name, known.codec_info.name)
