"""The members of a ZIP archive. None is written under its name, so a name is only ever a name."""

import hashlib
import io
import stat
import tempfile
import zipfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, Any

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..system.parser_process import locked, parse_in_child, past_limit, suffix_of
from .drafts import Enclosed, Part
from .member_names import GUESSED_NAMES, MemberName, UniquePaths, named_files

_ENCRYPTED = 0x1
_CHUNK = 1 << 20


def is_archive(name: str) -> bool:
    return suffix_of(name) == ".zip"


@dataclass(frozen=True)
class ArchiveMember:
    path: str  # within the archive, through any that it holds. Empty if the archive itself cannot be read.
    size: int = 0
    blob: str | None = None  # the SHA-256 of its content
    offset: int = 0  # of that content in the spool
    fault: dict[str, str] | None = None  # {code, message}, in place of content
    written: str | None = None  # as in `MemberName`


@dataclass(frozen=True)
class Unpacked:
    members: list[ArchiveMember]
    spool: IO[bytes]

    def content(self, member: ArchiveMember) -> bytes:
        self.spool.seek(member.offset)
        return self.spool.read(member.size)


@asynccontextmanager
async def unpacked(name: str, archive: IO[bytes], limits: FileLimits) -> AsyncIterator[Unpacked]:
    """The members in order of name, in a nameless temporary file. Only an archive that is past a limit is refused."""
    with tempfile.TemporaryFile() as spool:
        try:
            found = await parse_in_child(_spool_members, name, b"", limits, files=[archive, spool])
            members = [ArchiveMember(**member) for member in found]
        except Unreadable as error:
            if error.code == "too_large":
                raise
            members = [_faulty(MemberName(""), error)]
        yield Unpacked(members or [_faulty(MemberName(""), Unreadable("empty", f"{name} holds no files."))], spool)


def _spool_members(name: str, _: bytes, limits: FileLimits, archive: IO[bytes], spool: IO[bytes]) -> list[Any]:
    members, offsets = [], {}
    for own_name, content in _Unpacking(name, archive, limits).members():
        if isinstance(content, Unreadable):
            members.append(_faulty(own_name, content))
            continue
        blob = hashlib.sha256(content).hexdigest()
        if blob not in offsets:
            offsets[blob] = spool.tell()
            spool.write(content)
        members.append(ArchiveMember(own_name.path, len(content), blob, offsets[blob], written=own_name.written))
    return [vars(member) for member in members]


def _faulty(name: MemberName, error: Unreadable) -> ArchiveMember:
    return ArchiveMember(name.path, fault={"code": error.code, "message": str(error)}, written=name.written)


def enclosed_in_zip(
    name: str, content: bytes, limits: FileLimits, encoding: str | None, notices: list[str]
) -> Iterator[Part | Enclosed]:
    """For an archive that is read as part of one document, such as a mail's attachment."""
    has_guessed = False
    for own_name, member in _Unpacking(name, io.BytesIO(content), limits).members():
        path = own_name.spelled(encoding)
        if own_name.written and not encoding and not has_guessed:
            notices.append(GUESSED_NAMES.format(path))
            has_guessed = True
        if isinstance(member, Unreadable):
            yield Part(label=f"file {path}", fault=str(member))
        else:
            yield Enclosed(path, member, f"file {path}", f"## File: {path}")


class _Unpacking:
    """Limits are held against the sizes that archives state, before any work: no member is read past its own."""

    def __init__(self, name: str, file: IO[bytes], limits: FileLimits) -> None:
        self._name, self._file, self._limits = name, file, limits
        self._packed = file.seek(0, io.SEEK_END)
        self._files = self._bytes = 0
        self._paths = UniquePaths()

    def members(self) -> Iterator[tuple[MemberName, bytes | Unreadable]]:
        return self._of(self._name, self._file, None, 1)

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

    def _of(
        self, name: str, file: IO[bytes], outer: MemberName | None, depth: int
    ) -> Iterator[tuple[MemberName, bytes | Unreadable]]:
        if depth > self._limits.max_archive_depth:
            raise past_limit(name, self._limits, "max_archive_depth", "lies more than {} archives deep")
        with zipfile.ZipFile(file) as archive:
            named = sorted(named_files(archive.infolist()), key=lambda pair: pair[0].path)
            self._admit(name, [entry for _, entry in named])
            for own_name, entry in named:
                whole = own_name.within(outer) if outer else own_name
                path = self._paths.take(whole.path)
                member = MemberName(path, whole.written)
                try:
                    self._check(path, entry)
                    with archive.open(entry) as stream:
                        if is_archive(path):
                            yield from self._nested(member, stream, depth)
                        else:
                            yield member, b"".join(_chunks(stream))
                except Unreadable as error:
                    yield member, error
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"[:200]
                    yield (
                        member,
                        Unreadable("corrupt", f"{path} cannot be unpacked ({cause}). Pack it again, as a plain ZIP."),
                    )

    def _nested(
        self, name: MemberName, stream: IO[bytes], depth: int
    ) -> Iterator[tuple[MemberName, bytes | Unreadable]]:
        with tempfile.TemporaryFile() as inner:
            inner.writelines(_chunks(stream))
            yield from self._of(name.path, inner, name, depth + 1)

    def _check(self, path: str, entry: zipfile.ZipInfo) -> None:
        if entry.flag_bits & _ENCRYPTED:
            raise locked(path)
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise Unreadable("unsupported", f"{path} is only a link. Pack the file that it points to.")
        if entry.file_size > self._most(path):
            setting = "max_archive_bytes" if is_archive(path) else "max_file_bytes"
            raise past_limit(path, self._limits, setting, "is larger than {} bytes")


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")
