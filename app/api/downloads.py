"""Files that leave the server. Each is made on disk first, so that memory stays flat and a refusal is still one."""

import mimetypes
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import quote

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

_PIECE = 1 << 18


class _Download(StreamingResponse):
    def __init__(self, name: str, file: IO[bytes]) -> None:
        # A model may have written it, so a browser must never run it with the console's origin.
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(PurePosixPath(name).name)}",
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "X-Content-Type-Options": "nosniff",
            "Content-Length": str(file.seek(0, os.SEEK_END)),
        }
        self._file = file
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        super().__init__(self._pieces(), headers=headers, media_type=media_type)

    def _pieces(self) -> Iterator[bytes]:
        self._file.seek(0)
        while piece := self._file.read(_PIECE):
            yield piece

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


async def download(name: str, fill: Callable[[IO[bytes]], Awaitable[None]]) -> StreamingResponse:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        await fill(file)
        stack.pop_all()
    return _Download(name, file)
