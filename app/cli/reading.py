"""`perdure read`."""

import asyncio
import sys
from pathlib import Path
from typing import Any

from ...core.documents.rows import read_rows
from ...core.documents.text import read_document
from ...core.spec.errors import Invalid, Unreadable
from ...core.spec.jsons import clean, encode
from ...core.spec.settings import load_settings
from .common import printable, refusals
from .jobs import read_file


def print_file(path: Path, row_options: dict[str, Any] | None) -> None:
    with refusals():
        asyncio.run(_print(path, row_options))


async def _print(path: Path, row_options: dict[str, Any] | None) -> None:
    limits = load_settings().limits
    try:
        content = read_file(path, limits.max_file_bytes)
    except Invalid as error:
        raise Unreadable(error.code, str(error)) from None
    if row_options is None:
        text = clean((await read_document(path.name, content, limits)).text)
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode() + b"\n")
        return
    async for row in read_rows(path.name, content, limits, **row_options):
        sys.stdout.buffer.write(encode(row) + b"\n")


async def rows_of(path: Path) -> list[dict[str, Any]]:
    limits = load_settings().limits
    return [row async for row in read_rows(path.name, read_file(path, limits.max_file_bytes), limits)]
