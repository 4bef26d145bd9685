"""Where a new run gets each input: from the request, from its parent, or later from a connection.

Beside what the planner sees, an input's profile holds its `source` if that is a connection, `unread` until a worker
has read it, with the `earlier` profile of its last reading, and then its `changes` since that one.
"""

from ..runs.input_datasets import fingerprint_of, freeze
from ..spec.job import Input
from ..spec.jsons import Row
from ..spec.limits import FileLimits
from ..store import inputs
from ..store.database import Connection
from ..store.records import RunRecord

NO_CHANGES = {"new": 0, "changed": 0, "gone": 0}


def last_reading(name: str) -> str:
    """What a run holds its parent's rows as until it has read its own, since the parent may be deleted meanwhile."""
    return f"~{name}"


def connected(run: RunRecord) -> dict[str, Input]:
    return {name: Input.model_validate(each["source"]) for name, each in run.profile.items() if "source" in each}


def unread(run: RunRecord) -> dict[str, Input]:
    return {name: source for name, source in connected(run).items() if "unread" in run.profile[name]}


async def keep(conn: Connection, run: RunRecord, parent: RunRecord, *, refresh: bool) -> dict[str, Row]:
    """The profile of a fork that names no inputs."""
    to_read = connected(parent) if refresh else unread(parent)
    return {
        name: await (
            _leave_unread(conn, run, parent, name, to_read[name])
            if name in to_read
            else _share(conn, run, parent, name)
        )
        for name in parent.profile
    }


async def take(
    conn: Connection, run: RunRecord, parent: RunRecord | None, name: str, source: Input, limits: FileLimits
) -> Row:
    """The profile of an input that the request names."""
    if source.connection is not None:
        return await _leave_unread(conn, run, parent, name, source)
    if parent is None or name not in parent.profile:
        return await freeze(conn, run, name, source, limits)
    if await inputs.fingerprint(conn, parent.id, name) == fingerprint_of(source):
        return await _share(conn, run, parent, name) | {"changes": NO_CHANGES}
    profile = await freeze(conn, run, name, source, limits)
    return profile | {"changes": await inputs.changes(conn, run.id, name, parent.id, name)}


async def _share(conn: Connection, run: RunRecord, parent: RunRecord, name: str) -> Row:
    await inputs.share(conn, parent.id, name, run.id, name)
    return parent.profile[name] | ({"changes": NO_CHANGES} if "changes" in parent.profile[name] else {})


async def _leave_unread(conn: Connection, run: RunRecord, parent: RunRecord | None, name: str, source: Input) -> Row:
    earlier = None
    if parent and (known := parent.profile.get(name)):
        held_as, profile = (last_reading(name), known["earlier"]) if "unread" in known else (name, known)
        earlier = profile if await inputs.share(conn, parent.id, held_as, run.id, last_reading(name)) else None
    empty = {"kind": "files" if source.files else "rows", "count": 0, "columns": None, "values": {}, "samples": []}
    return empty | {"source": source.written(), "unread": True, "earlier": earlier}
