"""What every reader of files shares: the limits, the child process, and turning bytes into text."""

import codecs
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from .isolation import Lane, Stopped, run_isolated

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".jp2", ".avif"}
)
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Decoded(NamedTuple):
    text: str
    notices: list[str]  # each follows the file's name


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def past_limit(name: str, limits: FileLimits, setting: str, what: str) -> Unreadable:
    """`what` says what the file does, with `{}` for the limit."""
    excess = what.format(f"{getattr(limits, setting):,.15g}")
    return Unreadable("too_large", f"{name} {excess}. Split the file, or raise `limits.{setting}`.")


def check_size(name: str, size: int, limits: FileLimits) -> None:
    if not size:
        raise Unreadable("empty", f"{name} is empty. Export or upload it again.")
    if size > limits.max_file_bytes:
        raise past_limit(name, limits, "max_file_bytes", "is larger than {} bytes")


def check_office_file(name: str, content: bytes, limits: FileLimits) -> None:
    """Refuses a locked file or a ZIP bomb unopened. An archive that understates its size meets the memory limit."""
    if content.startswith(OLE_SIGNATURE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise locked(name)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.max_unpacked_bytes:
                raise past_limit(name, limits, "max_unpacked_bytes", "unpacks to more than {} bytes")


def locked(name: str) -> Unreadable:
    return Unreadable("encrypted", f"{name} is locked with a password. Save a copy without one.")


async def parse_in_child(
    parser: Callable[..., Any],
    name: str,
    content: bytes,
    limits: FileLimits,
    *args: Any,
    files: Sequence[IO[bytes]] = (),
    lane: Lane = "reading",
) -> Any:
    """The result of `parser(name, content, limits, *args, *files)`. However that fails, the file is `Unreadable`."""
    seconds, memory = limits.parse_seconds, limits.parse_memory_bytes
    try:
        return await run_isolated(
            parser, name, content, limits, *args, seconds=seconds, memory_bytes=memory, files=files, lane=lane
        )
    except Stopped as stopped:
        if stopped.reason == "time":
            raise past_limit(name, limits, "parse_seconds", "takes more than {} seconds to read") from None
        if stopped.reason == "memory":
            raise past_limit(name, limits, "parse_memory_bytes", "needs more than {} bytes of memory") from None
        message = f"{name} is damaged, or is not what its extension says ({stopped}). Open it and save it again."
        raise Unreadable("corrupt", message) from None


def decode(name: str, content: bytes, encoding: str | None = None, *, is_html: bool = False) -> Decoded:
    from bs4 import UnicodeDammit

    # It asks chardet about what is not UTF-8. Asked directly, a detector misreads UTF-8 with emoji or euro signs.
    named = [encoding] if encoding else None
    decoded = UnicodeDammit(content, known_definite_encodings=named, user_encodings=["utf-8"], is_html=is_html)
    text, used = decoded.unicode_markup or "", (decoded.original_encoding or "utf-8").lower()
    if codecs.lookup(used).name == "iso8859-1":  # as in browsers: what is labelled so has Windows' € and quotes
        text = content.decode("cp1252", "replace")
    is_binary = len(_CONTROL.findall(text, 0, 4096)) * 50 > min(len(text), 4096)
    if is_binary or (text and decoded.contains_replacement_characters):
        raise Unreadable("unsupported", f"{name} is not text in a known encoding. Save it as UTF-8, PDF or DOCX.")
    if used.startswith("utf") or used in ((encoding or "").lower(), decoded.declared_html_encoding):
        return Decoded(tidy(text), [])
    cause = f"is not in {encoding}" if encoding else "is not UTF-8"
    return Decoded(
        tidy(text), [f"{cause}, and its encoding was guessed as {used}. If letters are wrong, set `encoding`."]
    )


def tidy(text: str) -> str:
    """One spelling for line ends, no-break spaces and accents, and no NUL or byte-order mark."""
    text = re.sub("\r\n?", "\n", text).replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)
