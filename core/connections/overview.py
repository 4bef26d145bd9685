"""What a connection holds, in a line: for `perdure doctor` and the planner."""

import asyncio
import contextlib

from ..spec.connections import ConnectionSettings
from ..spec.limits import CLUTTER
from ..spec.settings import Settings
from .databases import in_child
from .faults import away
from .folders import open_folder

_SECONDS = 30
_FILES_COUNTED = 1000


async def describe(connection: ConnectionSettings, settings: Settings, named: int) -> str:
    """Counts its tables or files, and names the first."""
    try:
        async with asyncio.timeout(_SECONDS):
            if connection.is_database:
                tables = await in_child("queries:list_tables", connection, settings.limits, named)
                counted, first = f"{tables['count']:,} tables", tables["first"]
            else:
                paths = await _some_paths(connection)
                counted = f"over {_FILES_COUNTED:,} files" if len(paths) > _FILES_COUNTED else f"{len(paths):,} files"
                first = paths[:named]
    except TimeoutError:
        raise away(f"It did not answer within {_SECONDS} s.") from None
    return f"{connection.kind}, {counted}" + (f": {'; '.join(first)}" if first else "")


async def _some_paths(connection: ConnectionSettings) -> list[str]:
    paths: list[str] = []
    async with contextlib.aclosing(open_folder(connection).walk("")) as files:
        async for file in files:
            if not any(map(CLUTTER.fullmatch, file.path.split("/"))):
                paths.append(file.path)
            if len(paths) > _FILES_COUNTED:
                break
    return sorted(paths)
