"""What every reader of files shares: the limits, the child process, and tidy text."""

import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import IO, Any

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from .isolation import Lane, Stopped, run_isolated
from .signatures import signature_of

READER_VERSION = 2
"""Raise it when the same file would give other text or rows, with a migration that keeps stored threads on theirs."""

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".jp2", ".avif"}
)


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
    signature = signature_of(content)
    if signature == "ole" and "EncryptedPackage".encode("utf-16-le") in content:
        raise locked(name)
    if signature == "zip":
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
    *args: object,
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


def tidy(text: str) -> str:
    """One spelling for line ends, no-break spaces and accents, and no NUL or byte-order mark."""
    text = re.sub("\r\n?", "\n", text).replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)
