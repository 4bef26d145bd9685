"""Files in a folder on the server or in a bucket. No path leaves the connection."""

import asyncio
import contextlib
import fnmatch
import os
import re
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path
from stat import S_ISREG
from urllib.parse import unquote

from ..spec.connections import ConnectionSettings
from ..spec.limits import CLUTTER
from .buckets import Bucket
from .faults import away, changed_while_read, refused
from .listings import Folder, ListedFile

_WILDCARD = re.compile(r"[*?\[]")


class _OnServer:
    def __init__(self, place: str) -> None:
        self._root = Path(os.path.expanduser(unquote(place.removeprefix("localhost")))).resolve()

    def _look_at(self, path: Path) -> ListedFile | None:
        """None for what is no plain file, or is a link that leads out."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            found = path.stat() if path.resolve().is_relative_to(self._root) else None
            if found and S_ISREG(found.st_mode):
                version = f"{found.st_mtime_ns} {found.st_ctime_ns}"
                return ListedFile(path.relative_to(self._root).as_posix(), found.st_size, version)
        return None

    def _walk(self, under: str) -> Iterator[list[ListedFile]]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise error

        if not self._root.is_dir():
            raise refused("Its folder does not exist, or is not mounted.")
        start = self._root / under
        if not start.resolve().is_relative_to(self._root):
            raise refused(f"'{under}' is a link that leaves the connection.")
        yield list(filter(None, [self._look_at(start)]))
        for folder, folders, names in os.walk(start, onerror=refuse):
            folders[:] = [name for name in folders if not CLUTTER.fullmatch(name)]
            yield list(filter(None, (self._look_at(Path(folder, name)) for name in names)))

    @contextlib.contextmanager
    def _as_away_or_refused(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{os.path.relpath(error.filename or self._root, self._root)}: {error.strerror}."
            raise (refused if isinstance(error, PermissionError) else away)(cause) from None

    async def walk(self, under: str) -> AsyncGenerator[ListedFile]:
        folders = self._walk(under)
        with self._as_away_or_refused():
            while (found := await asyncio.to_thread(next, folders, None)) is not None:
                for file in found:
                    yield file

    async def fetch(self, file: ListedFile) -> bytes:
        def read() -> bytes:
            with (self._root / file.path).open("rb") as opened:
                content = opened.read(file.size)
            if self._look_at(self._root / file.path) != file:
                raise changed_while_read(file.path)
            return content

        with self._as_away_or_refused():
            return await asyncio.to_thread(read)


def open_folder(connection: ConnectionSettings) -> Folder:
    return Bucket(connection) if connection.kind == "s3" else _OnServer(connection.place)


def _matches(pattern: list[str], path: list[str]) -> bool:
    """A pattern that matches a folder takes all that is in it. Hidden and system files count only if named in full."""
    places = {0}  # the positions in the pattern that the path so far can have reached
    for name in path:
        places |= {at + 1 for at in places if pattern[at : at + 1] == ["**"]}
        following = {at + 1 for at in places if pattern[at : at + 1] == [name]}
        if not CLUTTER.fullmatch(name):
            following |= {at for at in places if at == len(pattern) or pattern[at] == "**"}
            following |= {at + 1 for at in places if at < len(pattern) and fnmatch.fnmatchcase(name, pattern[at])}
        places = following
    return len(pattern) in places


async def matching(folder: Folder, patterns: list[str], most: int) -> list[ListedFile]:
    """In order of path."""
    found: dict[str, ListedFile] = {}
    for pattern in patterns:
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        if pattern.startswith("/") or ".." in parts or "://" in pattern:
            raise refused(f"'{pattern}' leaves the connection. Give a path inside it, without `..`.")
        fixed = next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
        async with contextlib.aclosing(folder.walk("/".join(parts[:fixed]))) as files:
            async for file in files:
                if _matches(parts, file.path.split("/")):
                    found[file.path] = file
                if len(found) > most:
                    raise refused(f"More than {most:,} files match. Narrow the pattern, or raise `limits.max_rows`.")
    return [found[path] for path in sorted(found)]
