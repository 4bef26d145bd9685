"""Files in a folder on the server or in a bucket. No path leaves the connection."""

import asyncio
import contextlib
import fnmatch
import os
import re
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from stat import S_ISREG
from typing import Any, Protocol
from urllib.parse import unquote

from ..spec.connections import ConnectionSettings
from ..spec.limits import CLUTTER
from .faults import away, refused, require_extra

_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True, slots=True)
class Listed:
    path: str
    size: int
    version: str  # changes when the content does


class Folder(Protocol):
    def walk(self, under: str) -> AsyncGenerator[Listed]:
        """The file at that path, or all files below it."""
        ...

    async def fetch(self, file: Listed) -> bytes:
        """That version. If there is another by now, the folder counts as away, and is listed again."""
        ...


def _changed(file: Listed) -> Exception:
    return away(f"{file.path} changed while it was being read.")


class _OnServer:
    def __init__(self, place: str) -> None:
        self._root = Path(os.path.expanduser(unquote(place.removeprefix("localhost")))).resolve()

    def _look_at(self, path: Path) -> Listed | None:
        """None for what is no plain file, or is a link that leads out."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if path.resolve().is_relative_to(self._root) and S_ISREG((found := path.stat()).st_mode):
                version = f"{found.st_mtime_ns} {found.st_ctime_ns}"
                return Listed(path.relative_to(self._root).as_posix(), found.st_size, version)
        return None

    def _walk(self, under: str) -> Iterator[list[Listed]]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise error

        if not self._root.is_dir():
            raise refused("Its folder does not exist, or is not mounted.")
        if not (start := self._root / under).resolve().is_relative_to(self._root):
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

    async def walk(self, under: str) -> AsyncGenerator[Listed]:
        folders = self._walk(under)
        with self._as_away_or_refused():
            while (found := await asyncio.to_thread(next, folders, None)) is not None:
                for file in found:
                    yield file

    async def fetch(self, file: Listed) -> bytes:
        def read() -> bytes:
            with (self._root / file.path).open("rb") as opened:
                content = opened.read(file.size)
            if self._look_at(self._root / file.path) != file:
                raise _changed(file)
            return content

        with self._as_away_or_refused():
            return await asyncio.to_thread(read)


class _Bucket:
    def __init__(self, connection: ConnectionSettings) -> None:
        require_extra("s3", "obstore")
        from obstore.store import S3Store

        bucket, _, prefix = connection.place.partition("/")
        config: Any = {"aws_endpoint_url_s3": connection.endpoint, "region": connection.region}
        if connection.access_key_id and connection.secret_access_key:
            config["access_key_id"] = connection.access_key_id.get_secret_value()
            config["secret_access_key"] = connection.secret_access_key.get_secret_value()
        with self._as_away_or_refused():
            self._store = S3Store(
                bucket,
                prefix=prefix.strip("/") or None,
                config={name: value for name, value in config.items() if value},  # pyright: ignore[reportArgumentType]
                client_options={
                    "allow_http": True,  # only an endpoint that says so is reached that way
                    "timeout": timedelta(seconds=connection.timeout_seconds),
                    "read_timeout": timedelta(seconds=60),
                },
                retry_config={"max_retries": 2},  # the run waits longer, and holds no worker meanwhile
            )

    @contextlib.contextmanager
    def _as_away_or_refused(self) -> Iterator[None]:
        from obstore.exceptions import BaseError, GenericError

        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            said = re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", cause, re.DOTALL)
            said_no = re.search(r"status code: 4(?!08|29)|redirect", cause) or not isinstance(error, GenericError)
            raise (refused if said_no else away)(f"{said[1]}: {said[2]}" if said else cause) from None

    async def walk(self, under: str) -> AsyncGenerator[Listed]:
        def listed(found: Any) -> Listed:
            return Listed(found["path"], found["size"], found["e_tag"] or str(found["last_modified"]))

        with self._as_away_or_refused():
            is_folder = False
            async for chunk in self._store.list(under or None, chunk_size=1000):
                for found in chunk:
                    is_folder = True
                    if found["size"] or Path(found["path"]).suffix:  # consoles mark a folder with an empty object
                        yield listed(found)
            if under and not is_folder:
                with contextlib.suppress(FileNotFoundError):
                    yield listed({**await self._store.head_async(under), "path": under})

    async def fetch(self, file: Listed) -> bytes:
        with self._as_away_or_refused():
            try:
                result = await self._store.get_async(file.path)
            except FileNotFoundError:
                raise _changed(file) from None
            if (result.meta["e_tag"] or str(result.meta["last_modified"])).strip('"') != file.version.strip('"'):
                raise _changed(file)
            return bytes(await result.bytes_async())


def open_folder(connection: ConnectionSettings) -> Folder:
    return _Bucket(connection) if connection.kind == "s3" else _OnServer(connection.place)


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


async def matching(folder: Folder, patterns: list[str], most: int) -> list[Listed]:
    """In order of path."""
    found: dict[str, Listed] = {}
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
