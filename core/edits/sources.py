"""Where a run gets each input: from the request, from its parent or another thread, or later from a connection.

Beside what the planner sees, an input's profile holds its `source` if that is a connection, `unread` until a worker
has read it, with the `earlier` profile of its last reading, and then its `changes` since that one.
"""

from datetime import datetime

from ..runs.input_datasets import fingerprint_of, freeze
from ..spec.errors import Invalid
from ..spec.job import Input
from ..spec.jsons import Row
from ..spec.limits import FileLimits
from ..store import inputs, row_merges, runs, signals
from ..store.database import Connection, plan_by_key
from ..store.records import RunRecord
from .rows import id_column

NO_CHANGES = {"new": 0, "changed": 0, "gone": 0}


def last_reading(name: str) -> str:
    """What a run holds the earlier rows as until it has read its own, since a parent may be deleted meanwhile."""
    return f"~{name}"


def connected(run: RunRecord) -> dict[str, Input]:
    return {name: Input.model_validate(each["source"]) for name, each in run.profile.items() if "source" in each}


def unread(run: RunRecord) -> dict[str, Input]:
    return {name: source for name, source in connected(run).items() if "unread" in run.profile[name]}


async def keep(conn: Connection, run: RunRecord, parent: RunRecord, *, refresh: bool) -> dict[str, Row]:
    """The profile of a fork that names no inputs."""
    to_read, profile = connected(parent) if refresh else unread(parent), {}
    for name in parent.profile:
        if name in to_read:
            profile[name] = await leave_unread(conn, run, parent, name, to_read[name])
        else:
            profile[name] = await _share(conn, run, parent, name)
    return profile


async def take(
    conn: Connection, run: RunRecord, parent: RunRecord | None, name: str, source: Input, limits: FileLimits
) -> Row:
    """The profile of an input that the request for a new run names."""
    if source.connection is not None:
        return await leave_unread(conn, run, parent, name, source)
    if parent is None or name not in parent.profile:
        return await read_into(conn, run, name, name, source, limits)
    if await inputs.fingerprint(conn, parent.id, name) == fingerprint_of(source):
        return await _share(conn, run, parent, name) | {"changes": NO_CHANGES}
    profile = await read_into(conn, run, name, name, source, limits)
    return profile | {"changes": await relate(conn, run.id, name, name, parent.id, name, profile, run.created_at)}


async def read_into(
    conn: Connection, run: RunRecord, name: str, held_as: str, source: Input, limits: FileLimits
) -> Row:
    """Of a source that is no connection. Returns its profile."""
    if source.thread is None:
        return await freeze(conn, run, name, source, limits, held_as)
    holder = await runs.find(conn, run.workspace, source.thread)
    if name in unread(holder) or not await inputs.share(conn, holder.id, name, run.id, held_as):
        raise Invalid(f"inputs.{name}: the thread '{source.thread}' has no rows under that name.", "invalid_job")
    return {key: part for key, part in holder.profile[name].items() if key not in ("source", "changes")}


async def relate(
    conn: Connection, run_id: int, name: str, held_as: str, holder: int, earlier: str, profile: Row, since: datetime
) -> Row:
    """Tell which rows of a fork's own dataset are its parent's. Returns how many are `new`, `changed` and `gone`."""
    if await inputs.dataset_of(conn, holder, earlier) and not await inputs.is_shared(conn, run_id, held_as):
        if column := id_column(profile):
            await row_merges.inherit_identities(conn, run_id, held_as, holder, earlier, column)
        await row_merges.date_rows(conn, run_id, held_as, holder, earlier, since)
        await plan_by_key(conn)
    await signals.follow_rows(conn, run_id, name, held_as, holder, earlier)
    return await inputs.changes(conn, run_id, held_as, holder, earlier)


async def _share(conn: Connection, run: RunRecord, parent: RunRecord, name: str) -> Row:
    await inputs.share(conn, parent.id, name, run.id, name)
    return parent.profile[name] | ({"changes": NO_CHANGES} if "changes" in parent.profile[name] else {})


async def leave_unread(conn: Connection, run: RunRecord, before: RunRecord | None, name: str, source: Input) -> Row:
    """`before` is the parent of a fork, or the thread itself, whose rows stay in their places until they are read."""
    earlier = known = before.profile.get(name) if before else None
    if before and known:
        held_as = last_reading(name) if "unread" in known else name
        earlier = known["earlier"] if "unread" in known else known
        is_held = (before.id, held_as) == (run.id, last_reading(name))
        if not (is_held or await inputs.share(conn, before.id, held_as, run.id, last_reading(name))):
            earlier = None
    count = known["count"] if known and before and before.id == run.id else 0
    empty = {"kind": "files" if source.files else "rows", "count": count, "columns": None, "values": {}, "samples": []}
    return empty | {"source": source.written(), "unread": True, "earlier": earlier}
