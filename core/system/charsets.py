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
    """With `by_its_start`, the encoding is guessed from the first 200 kB, as the first table reader did."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    if not content:  # the library would log that it cannot be decoded
        return Decoded("", [])
    declared = codec_of(EncodingDetector.find_declared_encoding(content, is_html=is_html))

    def likely() -> Iterator[str]:
        import chardet

        # Asked first, a detector misreads UTF-8 with emoji or euro signs.
        yield from filter(None, ("utf-8", declared))
        yield chardet.detect(content if by_its_start else _evidence(content))["encoding"] or "utf-8"

    decoded = UnicodeDammit(content, [encoding] if encoding else None, user_encodings=likely())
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


def _evidence(content: bytes) -> bytes:
    """The lines that tell an encoding, wherever they are: plain ones would drown them. UTF-16 has no such lines."""
    return content if b"\0" in content[:4096] else b"".join(_LINE_BEYOND_ASCII.findall(content))


def unless_utf8(encoding: str | None, content: bytes) -> str | None:
    """For an encoding that was named for many files, or by a mail program. Hardly any text is UTF-8 by chance."""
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


def decode_labelled(name: str, content: bytes, label: str | None, *, is_html: bool = False) -> str:
    """A part of a mail."""
    codec = unless_utf8(codec_of(label), content)
    if codec in ("iso2022_jp_ext", "euc_jp"):
        with suppress(UnicodeDecodeError):
            return tidy(content.decode(codec, "as_on_japanese_windows"))
    return decode(name, content, codec, is_html=is_html).text


def _as_on_japanese_windows(error: UnicodeError) -> tuple[str, int]:
    """Windows adds rows, such as that of ① and ㈱, which Python knows only at their places in Shift JIS."""
    if not isinstance(error, UnicodeDecodeError) or len(error.object) < error.start + 2:
        raise error
    row, cell = (byte & 0x7F for byte in error.object[error.start : error.start + 2])
    lead = (row + 1) // 2 + (0x70 if row < 0x5F else 0xB0)
    trail = cell + (0x7E if row % 2 == 0 else 0x1F if cell < 0x60 else 0x20)
    return bytes([lead, trail]).decode("cp932"), error.start + 2


codecs.register_error("as_on_japanese_windows", _as_on_japanese_windows)
