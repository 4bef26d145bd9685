"""The text of a part of a mail, by the label that its mail program gave it."""

import codecs
from contextlib import suppress

from ...system.charsets import codec_of, decode, unless_unicode
from ...system.parser_process import tidy


def decode_labelled(name: str, content: bytes, label: str | None, *, is_html: bool = False) -> str:
    codec = unless_unicode(codec_of(label), content)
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
