"""Adds the adapter to the application."""

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from . import assistants, runs, threads
from .objects import PREFIX


class _CrossOrigin:
    """CORS for the adapter alone, which Agent Inbox calls from its own origin. The guard still asks it for a key."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Location", "Content-Location"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope.get("path", "").startswith(f"{PREFIX}/")
        await (self._shared if ours else self._app)(scope, receive, send)


def mount(app: FastAPI) -> None:
    """Call it after the guard has been added, since a browser's preflight request carries no key."""
    app.add_middleware(_CrossOrigin)
    for module in (assistants, threads, runs):
        app.include_router(module.router)
