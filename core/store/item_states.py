"""Where users' graphs stand: the parts of each unfinished item's newest checkpoint."""

from dataclasses import dataclass, field
from typing import Any

from .database import Connection, change, many
from .records import Place

Parts = dict[str, bytes | None]  # by a digest of the part's name; None drops it


@dataclass
class StateChanges:
    """Of one item."""

    parts: Parts = field(default_factory=dict)
    ended: bool = False  # all its parts go


# Part of the group commit.
RECORD_STATES = """, changed_parts AS (
    SELECT run.id AS run_id, p.* FROM run, unnest(
        %(part_steps)s::text[], %(part_positions)s::int[], %(part_names)s::text[]::uuid[], %(part_contents)b::bytea[]
    ) AS p (step, position, part, content)
), dropped_parts AS (
    DELETE FROM item_states WHERE ctid = ANY(ARRAY(
        SELECT s.ctid FROM changed_parts p JOIN item_states s USING (run_id, step, position)
        WHERE p.content IS NULL AND (p.part IS NULL OR s.part = p.part)))
), saved_parts AS (
    INSERT INTO item_states SELECT * FROM changed_parts WHERE content IS NOT NULL
    ON CONFLICT (run_id, step, position, part) DO UPDATE SET content = excluded.content
)"""


def state_params(changes: dict[Place, StateChanges]) -> dict[str, Any]:
    rows = [
        (*place, name, content)
        for place, each in changes.items()
        for name, content in ([(None, None)] if each.ended else each.parts.items())
    ]
    names = ("part_steps", "part_positions", "part_names", "part_contents")
    return {name: [row[column] for row in rows] for column, name in enumerate(names)}


async def of_item(conn: Connection, run_id: int, place: Place) -> dict[str, bytes]:
    sql = "SELECT part, content FROM item_states WHERE (run_id, step, position) = (%s, %s, %s)"
    return {row["part"].hex: row["content"] for row in await many(conn, sql, run_id, *place)}


async def remove_all(conn: Connection, run_id: int) -> None:
    await change(conn, "DELETE FROM item_states WHERE run_id = %s", run_id)
