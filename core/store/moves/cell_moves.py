"""Changing the cells that an item has."""

from typing import LiteralString

from psycopg.types.json import Json

from ...spec import transitions
from ...spec.cells import Result
from ..database import Connection, change
from ..records import ItemRecord, Place
from .item_sql import at_positions


def _each(column: LiteralString, value: LiteralString) -> LiteralString:
    """SQL: the column's object with another value for each field that `kept` names."""
    return f"""(SELECT json_object_agg(name, {value} ORDER BY n)
        FROM json_each({column}) WITH ORDINALITY e (name, was, n)
        WHERE %(kept)s::text[] IS NULL OR name = ANY(%(kept)s::text[]))"""


async def keep_only(conn: Connection, run_id: int, step: str, fields: list[str]) -> None:
    """Take away the cells of the other fields, which the step has lost or has given another type."""
    await change(
        conn,
        f"""UPDATE items SET output = CASE WHEN NOT states ? '*' THEN {_each("output", "was")} END,
            evidence = {_each("evidence", "was")}, reviewed = {_each("reviewed", "was")},
            states = {_each("states::json", "was")}::jsonb
        WHERE run_id = %(run)s AND step = %(step)s AND states IS NOT NULL AND status <> 'succeeded'""",
        run=run_id, step=step, kept=fields,
    )  # fmt: skip


async def doubt_cells(conn: Connection, run_id: int, step: str, positions: list[int], *, also_reviewed: bool) -> None:
    """What they were made from has changed, so each value is only a claim until the item has a new one."""
    stands = "(NOT %(all)s AND reviewed->name IS NOT NULL OR states->>name IN ('unproven', 'empty'))"
    claim = "json_build_object('flag', 'outdated', 'claimed', was)"
    await change(
        conn,
        f"""UPDATE items SET output = {_each("output", f"CASE WHEN {stands} THEN was END")},
            evidence = {_each("output", f"CASE WHEN {stands} THEN evidence->name ELSE {claim} END")},
            states = {_each("output", f"CASE WHEN {stands} THEN states->>name ELSE 'unproven' END")}::jsonb,
            reviewed = CASE WHEN NOT %(all)s THEN reviewed END
        WHERE run_id = %(run)s AND step = %(step)s AND states IS NOT NULL AND NOT states ? '*'
          AND status <> 'succeeded'{at_positions(positions)}""",
        run=run_id, step=step, positions=positions, all=also_reviewed, kept=None,
    )  # fmt: skip


async def correct(conn: Connection, run_id: int, place: Place, result: Result, *, completes: bool) -> None:
    """If that `completes` an item that has ended, it has succeeded."""
    succeeds = "%(completes)s AND status = ANY(%(leaves)s::text[])"
    await change(
        conn,
        f"""UPDATE items SET status = CASE WHEN {succeeds} THEN %(reaches)s ELSE status END,
            error = CASE WHEN {succeeds} THEN NULL ELSE error END,
            revision = (SELECT revision FROM runs WHERE id = %(run)s),
            (output, evidence, states, reviewed) = (SELECT * FROM json_to_record(%(result)s) AS new (
                output json, evidence json, states jsonb, reviewed json))
        WHERE (run_id, step, position) = (%(run)s, %(step)s, %(position)s)""",
        **transitions.ITEM_CORRECT.params,
        run=run_id,
        step=place[0],
        position=place[1],
        result=Json(result),
        completes=completes,
    )


async def give_states(conn: Connection, run_id: int, step: str, found: list[ItemRecord]) -> None:
    """For results that were stored without them, and without the text that their quotes stand in."""
    names = "position", "evidence", "states", "reviewed", "reading", "unread"
    await change(
        conn,
        """UPDATE items i SET (evidence, states, reviewed, reading, unread)
            = (new.evidence, new.states, new.reviewed, new.reading, new.unread)
        FROM json_to_recordset(%s) new (
            position int, evidence json, states jsonb, reviewed json, reading text, unread json)
        WHERE run_id = %s AND step = %s AND i.position = new.position AND i.position = ANY(%s::int[])""",
        Json([{name: getattr(item, name) for name in names} for item in found]),
        run_id, step, [item.position for item in found],
    )  # fmt: skip
