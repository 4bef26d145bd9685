"""A page of a PDF or of a picture, for a person to look at."""

import tempfile
from typing import IO

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..system.parser_process import parse_in_child
from .readers.formats import descend, format_of
from .readers.pictures import render

_SIDE = 1600


async def page_png(name: str, content: bytes, limits: FileLimits, page: int, path: tuple[int, ...] = ()) -> bytes:
    """`path` leads to a file inside it, such as an attachment."""
    if not path and format_of(name, content) not in ("pdf", "picture"):
        raise Unreadable("unsupported", f"{name} has no pages to show: only PDFs and pictures do.")
    with tempfile.TemporaryFile() as spool:
        await parse_in_child(_draw, name, content, limits, page, path, files=[spool])
        spool.seek(0)
        return spool.read()


def _draw(name: str, content: bytes, limits: FileLimits, page: int, path: tuple[int, ...], spool: IO[bytes]) -> None:
    render(*descend(name, content, limits, path), limits, page, _SIDE).save(spool, "PNG", compress_level=3)
