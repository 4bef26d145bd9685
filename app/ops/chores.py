"""What every long-lived worker does beside its runs. Row locks share the work out, so none of them is a leader."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import timedelta
from functools import partial

import structlog

from ...core.control import controls, schedules
from ...core.services import Services
from ...core.store import files, retention, runs
from ...core.store.database import Connection
from ...core.store.schedules import any_due
from .repetition import attempt, repeating
from .webhooks import sending_webhooks

SCHEDULE_POLLS = 5  # of the worker, for each look at the schedules, which go by the minute
RETENTION_SECONDS = 600
UPLOADS_AT_ONCE = 1000

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def doing_chores(services: Services) -> AsyncIterator[None]:
    async with (
        sending_webhooks(services),
        repeating(lambda: start_schedules(services), SCHEDULE_POLLS * services.settings.poll_seconds),
        repeating(lambda: delete_expired(services), RETENTION_SECONDS),
    ):
        yield


async def start_schedules(services: Services) -> None:
    if await services.db.read(any_due):
        # First, since a deleted run's replies stay for as long as another run of its lineage is at work.
        await attempt(lambda: _delete_runs(services, retention.lock_surplus_run))
        while await services.db.write(schedules.start_due, services):
            pass


async def delete_expired(services: Services) -> None:
    await _delete_runs(services, retention.lock_surplus_run)
    if days := services.settings.retention_days:
        await _delete_runs(services, partial(retention.lock_expired_run, age=timedelta(days=days)))
        while await services.db.write(_delete_uploads, timedelta(days=days)):
            pass


async def _delete_runs(services: Services, lock_one: Callable[[Connection], Awaitable[int | None]]) -> None:
    async def delete_one(conn: Connection) -> bool:
        if (run_id := await lock_one(conn)) is None:
            return False
        run = await runs.get(conn, run_id)
        await controls.delete(conn, run)
        log.info("run_expired", thread_id=run.thread_id)
        return True

    while await services.db.write(delete_one):
        pass


async def _delete_uploads(conn: Connection, age: timedelta) -> bool:
    blobs = await files.remove_unused(conn, await retention.lock_expired_uploads(conn, age, UPLOADS_AT_ONCE))
    await files.sweep_blobs(conn, blobs)
    return bool(blobs)
