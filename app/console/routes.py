"""Serves the web console: static files that use the public API, and nothing else."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

# With Trusted Types and no policy, the browser itself refuses to turn a string into markup.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # so that an upgrade never leaves a browser with modules of two releases
}


class _ConsoleFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    files = _ConsoleFiles(directory=Path(__file__).with_name("static"))
    app.mount("/console", files)

    @app.get("/", include_in_schema=False)
    async def console(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)
