"""Taking in the rows that a worker has read from a connection. The caller holds the run's row lock."""

from ..runs.snapshot import load_snapshot
from ..spec.jsons import Row
from ..store import events, inputs, revisions, runs, steps
from ..store.database import Connection
from . import descriptions, rows, sources


async def take_in(conn: Connection, run_id: int, name: str, draft: str, profile: Row) -> None:
    """A thread merges the draft into the rows that it has. A first reading simply gets the input's name."""
    run, earlier = await runs.get(conn, run_id), sources.last_reading(name)
    merged = None
    if await inputs.dataset_of(conn, run_id, name) is None:
        changes = await sources.relate(conn, run_id, name, draft, run_id, earlier, profile, run.created_at)
        await inputs.share(conn, run_id, draft, run_id, name)
        await inputs.remove(conn, run_id, [earlier])
    else:
        await inputs.remove(conn, run_id, [earlier])
        revision = await revisions.get(conn, run_id, run.edited_in)
        merged = await rows.merge(
            conn, run_id, name, draft, profile, revision.created_at if revision else run.created_at
        )
        changes = rows.counts_of(merged)
    await runs.set_profile(conn, run_id, run.profile | {name: profile | {"changes": changes}})
    if merged:
        first_round = await steps.next_round(conn)
        await rows.pass_on(conn, await load_snapshot(conn, run_id), name, merged)
        await steps.begin_anew(conn, run_id, first_round)
    await revisions.describe(conn, run_id, descriptions.of_rows(name, changes))
    await runs.set_reason(conn, run_id, None)
    await runs.raise_wake(conn, run_id)  # so that the snapshot is loaded anew
    await events.add(conn, run_id, "input.read", {"input": name, "count": profile["count"]} | changes)
