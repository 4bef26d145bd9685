"""Errors as RFC 9457 problem documents. This is the one place where they get an HTTP status."""

from http import HTTPStatus
from typing import Any

import psycopg
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ...core.spec.errors import Conflict, NotFound, Refusal, TooLarge, Unavailable, Unreadable
from ...core.spec.job import explain
from ...core.spec.jsons import clean
from ...core.spec.resources.common import Problem
from ...core.store.database import is_away, is_timeout
from ...core.store.disk import FULL_CODE, FULL_MESSAGE, is_full_disk

_STATUSES: dict[type[Refusal], int] = {NotFound: 404, Conflict: 409, TooLarge: 413, Unavailable: 503}

DOCUMENTED: dict[int | str, Any] = {
    status: {"description": meaning, "content": {"application/problem+json": {"schema": Problem.model_json_schema()}}}
    for status, meaning in (("4XX", "Refused; `detail` names the cause."), (503, "The database is away."))
}


def problem(status: int, detail: str, code: str | None = None, headers: Any = None) -> JSONResponse:
    known = HTTPStatus(status)
    code = code or (TooLarge.code if status == 413 else known.name.lower())
    body = Problem(title=known.phrase, status=status, code=code, detail=clean(detail))
    return JSONResponse(body.model_dump(), status, headers, media_type="application/problem+json")


def status_of(error: Refusal) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 422)


def database_away() -> JSONResponse:
    return problem(503, "The database cannot be reached. Try again shortly.", "unavailable", {"Retry-After": "2"})


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> JSONResponse:
        return problem(status_of(error), str(error), error.code)

    @app.exception_handler(Unreadable)
    async def unreadable(_: Request, error: Unreadable) -> JSONResponse:
        return problem(404 if error.code == "no_such_page" else 422, str(error), error.code)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, f"The request is invalid: {explain(list(error.errors()))}.", "invalid")

    @app.exception_handler(HTTPException)
    async def plain(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(psycopg.Error)
    async def database(_: Request, error: psycopg.Error) -> JSONResponse:
        if is_full_disk(error):
            return problem(503, FULL_MESSAGE, FULL_CODE)
        if is_timeout(error):
            return problem(
                503, "The database's statement_timeout cut this request off. Try again, or raise it.", "unavailable"
            )
        if not is_away(error):
            raise error
        return database_away()

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "Perdure itself failed on this request. The server's log has the cause.", "internal")
