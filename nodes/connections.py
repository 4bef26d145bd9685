"""A run's first work: reading its connections. An input gets its name only once it is whole."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from ..core.durable.active import ActiveRun
from ..core.durable.inputs.connection_drafts import DRAFTS, ConnectionRead
from ..core.edits import connection_rows, sources
from ..core.runs.rules import rules_of
from ..core.spec.connections import AWAY, REFUSED
from ..core.spec.errors import Failure, Invalid
from ..core.spec.job import Input
from ..core.spec.jsons import Row
from ..core.spec.states import Stop
from ..core.store import inputs, runs
from ..core.store.database import Connection
from ..core.system.isolation import working_for

LONGEST_REST = 120  # back-offs
PROGRESS_EVERY = 5  # polls


async def read_connections(run: ActiveRun) -> None:
    for name, source in sources.unread(run.record).items():
        try:
            await _read(run, name, source)
        except (Failure, Invalid) as error:
            run.signal.halt(_stop_for(run, name, source, error))


def _stop_for(run: ActiveRun, name: str, source: Input, error: Failure | Invalid) -> Stop:
    settings = run.services.settings
    cause = settings.redact(str(error)).rstrip(".")
    if error.code == AWAY:
        waited = (datetime.now(UTC) - (run.record.night_began or run.record.created_at)).total_seconds()
        rest = min(max(waited / 4, 2 * settings.backoff_seconds), LONGEST_REST * settings.backoff_seconds)
        return Stop(
            "queued", AWAY, f"The connection '{source.connection}' is away: {cause}. The run waits for it.", rest
        )
    what = f"The input '{name}' cannot be read from the connection '{source.connection}': {cause}"
    code = REFUSED if error.code == "invalid" else error.code
    return Stop("paused", code, f"{what}. Put that right and resume, or edit the job.")


async def _read(run: ActiveRun, name: str, source: Input) -> None:
    reading, edited_in = ConnectionRead(run, name, source), run.record.edited_in
    profile = await _showing_progress(run, reading, f"Reading '{name}' from '{source.connection}'")
    if run.record.plan:  # it was accepted before the columns were known
        rules_of(run.services, replace(run.record, profile=run.record.profile | {name: profile})).check(
            run.snapshot.plan
        )

    async def take_in(conn: Connection) -> None:
        await connection_rows.take_in(conn, run.record.id, name, reading.draft, profile)
        drafts = [held for held in await inputs.names(conn, run.record.id) if held.startswith(DRAFTS)]
        await inputs.remove(conn, run.record.id, drafts)

    await run.unless_edited("input", take_in, edited_in)
    await run.refresh()
    await run.take_in_wake()
    if not profile["count"]:
        await run.notice("empty_input", f"The connection '{source.connection}' gave nothing for the input '{name}'.")


async def _showing_progress(run: ActiveRun, reading: ConnectionRead, what: str) -> Row:
    """A pause or a hand-over gives the reading up at once."""

    async def read() -> Row:
        working_for.set(run.record.id)
        return await reading.read()

    task, shown = asyncio.create_task(read()), None
    try:
        while not (await asyncio.wait([task], timeout=PROGRESS_EVERY * run.services.settings.poll_seconds))[0]:
            run.signal.proceed()
            message = f"{what}: {reading.progress()}."
            if message != shown:
                await run.lease.write(
                    "progress", runs.set_reason, run.record.id, {"code": "reading", "message": message}
                )
                shown = message
        return task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
