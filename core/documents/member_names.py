"""The names in a ZIP archive. Windows writes them in its own code page, and does not say which."""

import re
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from ..spec.errors import Unreadable
from ..spec.limits import CLUTTER
from ..system.charsets import decode

GUESSED_NAMES = (
    "does not say in which encoding its names are, so that was guessed, as in '{}'. If letters are wrong, set "
    "`encoding` to the code page of the Windows that packed it, such as cp852, cp857, cp866 or cp932."
)
_UTF8_NAME = 0x800
_MAX_NAME = 400
_BYTE_ZERO = 0xF700  # a private character stands for each byte of a name whose encoding is not known
_BYTES = re.compile("[\uf700-\uf7ff]+")


class MemberName(NamedTuple):
    path: str
    written: str | None = None  # only if `path` is a guess

    def within(self, archive: "MemberName") -> "MemberName":
        is_guess = archive.written or self.written
        written = f"{archive.written or archive.path}/{self.written or self.path}" if is_guess else None
        return MemberName(f"{archive.path}/{self.path}", written)

    def spelled(self, encoding: str | None) -> str:
        if not (encoding and self.written):
            return self.path
        return _plain_path(_BYTES.sub(lambda run: _bytes_of(run[0]).decode(encoding, "replace"), self.written))


class UniquePaths:
    """A ZIP may hold one name twice."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def take(self, path: str) -> str:
        if len(path) > _MAX_NAME:
            path = f"{path[: _MAX_NAME // 2]}…{path[-_MAX_NAME // 2 :]}"
        unique, suffix = path, PurePosixPath(path).suffix
        while unique in self._taken:
            self._taken[path] += 1
            unique = f"{path.removesuffix(suffix)} ({self._taken[path]}){suffix}"
        self._taken[unique] = 1
        return unique


def paths_in(names: list[MemberName], encoding: str | None) -> tuple[list[str], list[str]]:
    """The paths of an archive's members, and any notice about them, which follows the archive's name."""
    guessed = [name.path for name in names if name.written]
    if not (guessed and encoding):
        return [name.path for name in names], [GUESSED_NAMES.format(path) for path in guessed[:1]]
    unique = UniquePaths()
    for name in names:
        if not name.written:  # it keeps its path, and so its key, whatever the encoding
            unique.take(name.path)
    return [unique.take(name.spelled(encoding)) if name.written else name.path for name in names], []


def named_files(entries: list[zipfile.ZipInfo]) -> Iterator[tuple[MemberName, zipfile.ZipInfo]]:
    """Files, without hidden and system ones."""
    for name, entry in zip(_guessed(entries), entries, strict=True):
        path = _plain_path(name.path)
        if path and not name.path.endswith(("/", "\\")) and not any(map(CLUTTER.fullmatch, path.split("/"))):
            yield MemberName(path, name.written), entry


def _plain_path(name: str) -> str:
    """One that leads nowhere but down."""
    name = re.sub(r"[\x00-\x1f\x7f]", " ", unicodedata.normalize("NFC", name)).replace("\\", "/")
    return "/".join(step for step in name.split("/") if step not in ("", ".", ".."))


def _bytes_of(written: str) -> bytes:
    return bytes(ord(char) - _BYTE_ZERO for char in written)


def _guessed(entries: list[zipfile.ZipInfo]) -> list[MemberName]:
    """The guess must never change, since it has given stored items their keys."""
    names = [MemberName(entry.filename) for entry in entries]
    unsure = [at for at, each in enumerate(entries) if not each.flag_bits & _UTF8_NAME and not each.filename.isascii()]
    with suppress(UnicodeError, Unreadable):
        raw = [names[at].path.encode("cp437") for at in unsure]  # as `zipfile` has taken them
        for at, name in zip(unsure, raw, strict=True):
            names[at] = MemberName(names[at].path, "".join(chr(_BYTE_ZERO + byte) for byte in name))
        # Western names are DOS's indeed. A detector is at a loss with their few accented letters.
        if re.search(rb"[\xa6-\xe0\xe2-\xff]", b"".join(raw)):
            text, notices = decode("", b"\n".join(raw), by_its_start=True)
            if text.count("\n") + 1 == len(unsure):
                for at, path in zip(unsure, text.split("\n"), strict=True):
                    names[at] = MemberName(path, names[at].written if notices else None)
    return names
