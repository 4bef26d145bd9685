"""The members of a ZIP archive. None is written under its name, so a name is only ever a name."""

import hashlib
import io
import re
import stat
import tempfile
import unicodedata
import zipfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

from ..spec.errors import Unreadable
from ..spec.limits import CLUTTER, FileLimits
from ..system.parser_process import decode, locked, parse_in_child, past_limit, suffix_of
from .drafts import Enclosed, Part

_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_MAX_NAME = 400
_CHUNK = 1 << 20


def is_archive(name: str) -> bool:
    return suffix_of(name) == ".zip"


@dataclass(frozen=True)
class Member:
    path: str  # within the archive, through any that it holds. Empty if the archive itself cannot be read.
    size: int = 0
    blob: str | None = None  # the SHA-256 of its content
    offset: int = 0  # of that content in the spool
    fault: dict[str, str] | None = None  # {code, message}, in place of content


@dataclass(frozen=True)
class Unpacked:
    members: list[Member]
    spool: IO[bytes]

    def content(self, member: Member) -> bytes:
        self.spool.seek(member.offset)
        return self.spool.read(member.size)


@asynccontextmanager
async def unpacked(name: str, archive: IO[bytes], limits: FileLimits) -> AsyncIterator[Unpacked]:
    """The members in order of name, in a nameless temporary file. Only an archive that is past a limit is refused."""
    with tempfile.TemporaryFile() as spool:
        try:
            found = await parse_in_child(_spool_members, name, b"", limits, files=[archive, spool])
            members = [Member(**member) for member in found]
        except Unreadable as error:
            if error.code == "too_large":
                raise
            members = [_faulty("", error)]
        yield Unpacked(members or [_faulty("", Unreadable("empty", f"{name} holds no files."))], spool)


def _spool_members(name: str, _: bytes, limits: FileLimits, archive: IO[bytes], spool: IO[bytes]) -> list[Any]:
    members, offsets = [], {}
    for path, content in _Unpacking(name, archive, limits).members():
        if isinstance(content, Unreadable):
            members.append(_faulty(path, content))
            continue
        if (blob := hashlib.sha256(content).hexdigest()) not in offsets:
            offsets[blob] = spool.tell()
            spool.write(content)
        members.append(Member(path, len(content), blob, offsets[blob]))
    return [vars(member) for member in members]


def _faulty(path: str, error: Unreadable) -> Member:
    return Member(path, fault={"code": error.code, "message": str(error)})


def enclosed_in_zip(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    """For an archive that is read as part of one document, such as a mail's attachment."""
    for path, member in _Unpacking(name, io.BytesIO(content), limits).members():
        if isinstance(member, Unreadable):
            yield Part(label=f"file {path}", unread=str(member))
        else:
            yield Enclosed(path, member, f"file {path}", f"## File: {path}")


class _Unpacking:
    """Limits are held against the sizes that archives state, before any work: no member is read past its own."""

    def __init__(self, name: str, file: IO[bytes], limits: FileLimits) -> None:
        self._name, self._file, self._limits = name, file, limits
        self._packed = file.seek(0, io.SEEK_END)
        self._files = self._bytes = 0
        self._taken: dict[str, int] = {}

    def members(self) -> Iterator[tuple[str, bytes | Unreadable]]:
        return self._of(self._name, self._file, "", 1)

    def _admit(self, name: str, entries: list[zipfile.ZipInfo]) -> None:
        limits = self._limits
        files = self._files + len(entries)
        size = self._bytes + sum(entry.file_size for entry in entries if entry.file_size <= self._most(entry.filename))
        if files > limits.max_archive_files:
            raise past_limit(name, limits, "max_archive_files", "holds more than {} files")
        if size > limits.max_archive_unpacked_bytes:
            raise past_limit(name, limits, "max_archive_unpacked_bytes", "unpacks to more than {} bytes")
        if size > max(limits.max_archive_ratio * self._packed, limits.max_file_bytes):
            raise past_limit(name, limits, "max_archive_ratio", "unpacks to more than {} times its size")
        self._files, self._bytes = files, size

    def _most(self, name: str) -> int:
        return self._limits.max_archive_bytes if is_archive(name) else self._limits.max_file_bytes

    def _of(self, name: str, file: IO[bytes], prefix: str, depth: int) -> Iterator[tuple[str, bytes | Unreadable]]:
        if depth > self._limits.max_archive_depth:
            raise past_limit(name, self._limits, "max_archive_depth", "lies more than {} archives deep")
        with zipfile.ZipFile(file) as archive:
            named = sorted(_named(archive.infolist()), key=lambda pair: pair[0])
            self._admit(name, [entry for _, entry in named])
            for own_name, entry in named:
                path = self._unique(prefix + own_name)
                try:
                    self._check(path, entry)
                    with archive.open(entry) as stream:
                        if is_archive(path):
                            yield from self._nested(path, stream, depth)
                        else:
                            yield path, b"".join(_chunks(stream))
                except Unreadable as error:
                    yield path, error
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"[:200]
                    yield (
                        path,
                        Unreadable("corrupt", f"{path} cannot be unpacked ({cause}). Pack it again, as a plain ZIP."),
                    )

    def _nested(self, path: str, stream: IO[bytes], depth: int) -> Iterator[tuple[str, bytes | Unreadable]]:
        with tempfile.TemporaryFile() as inner:
            inner.writelines(_chunks(stream))
            yield from self._of(path, inner, f"{path}/", depth + 1)

    def _check(self, path: str, entry: zipfile.ZipInfo) -> None:
        if entry.flag_bits & _ENCRYPTED:
            raise locked(path)
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise Unreadable("unsupported", f"{path} is only a link. Pack the file that it points to.")
        if entry.file_size > self._most(path):
            setting = "max_archive_bytes" if is_archive(path) else "max_file_bytes"
            raise past_limit(path, self._limits, setting, "is larger than {} bytes")

    def _unique(self, path: str) -> str:
        """A ZIP may hold one name twice."""
        if len(path) > _MAX_NAME:
            path = f"{path[: _MAX_NAME // 2]}…{path[-_MAX_NAME // 2 :]}"
        unique, suffix = path, PurePosixPath(path).suffix
        while unique in self._taken:
            self._taken[path] += 1
            unique = f"{path.removesuffix(suffix)} ({self._taken[path]}){suffix}"
        self._taken[unique] = 1
        return unique


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _named(entries: list[zipfile.ZipInfo]) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Files, without hidden and system ones, under names that lead nowhere but down."""
    for name, entry in zip(_spelled(entries), entries, strict=True):
        name = re.sub(r"[\x00-\x1f\x7f]", " ", unicodedata.normalize("NFC", name)).replace("\\", "/")
        steps = [step for step in name.split("/") if step not in ("", ".", "..")]
        if steps and not name.endswith("/") and not any(map(CLUTTER.fullmatch, steps)):
            yield "/".join(steps), entry


def _spelled(entries: list[zipfile.ZipInfo]) -> list[str]:
    """Windows and macOS write names in their own encodings without saying so, and `zipfile` then assumes DOS's."""
    names = [entry.filename for entry in entries]
    unsure = [at for at, entry in enumerate(entries) if not entry.flag_bits & _UTF8_NAME and not names[at].isascii()]
    with suppress(UnicodeError, Unreadable):
        written = b"\n".join(names[at].encode("cp437") for at in unsure)
        # Western names are DOS's indeed. A detector is at a loss with their few accented letters.
        is_western = not re.search(rb"[\xa6-\xe0\xe2-\xff]", written)
        if written and not is_western and len(spelled := decode("", written).text.split("\n")) == len(unsure):
            for at, name in zip(unsure, spelled, strict=True):
                names[at] = name
    return names
