"""A worker's writes. Each names the job that makes it and a number, so a late or a repeated one changes nothing."""

from dataclasses import dataclass, field

from psycopg.types.json import Json

from ..spec.jsons import Row
from ..spec.transitions import ITEM_AT_WORK
from .batch_lines import RECORD_LINES, NewLine
from .calls import RECORD_CALLS, CallRecord
from .database import Connection, change, many, maybe
from .item_states import RECORD_STATES, StateChanges, state_params
from .moves.action_moves import RECORD_ACTIONS, Intent, Settlement, action_params
from .moves.item_progress import RECORD_PROGRESS, Progress
from .records import Place
from .usage import RECORD_USAGE, Increments


@dataclass
class Group:
    """What all the items of a run have to record at about the same time, written by one statement."""

    seconds: float | None = None
    usage: Increments = field(default_factory=Increments)
    calls: list[CallRecord] = field(default_factory=list)
    lines: list[NewLine] = field(default_factory=list)
    items: dict[Place, Progress] = field(default_factory=dict)
    intents: dict[Place, list[Intent]] = field(default_factory=dict)
    settlements: dict[Place, list[Settlement]] = field(default_factory=dict)
    states: dict[Place, StateChanges] = field(default_factory=dict)
    turns: list[Row] = field(default_factory=list)  # for `item.turn` events

    @property
    def is_progress(self) -> bool:
        return bool(self.calls or self.lines or self.settlements or self.states) or any(
            item.is_outcome for item in self.items.values()
        )

    def by_item(self) -> dict[Place | None, "Group"]:
        """The same in parts: the run's own under None, then each item's."""
        parts: dict[Place | None, Group] = {None: Group(self.seconds, self.usage, turns=self.turns)}
        for call in self.calls:
            parts.setdefault((call.step, call.position), Group()).calls.append(call)
        for line in self.lines:
            parts.setdefault((line.step, line.position), Group()).lines.append(line)
        for name in ("items", "intents", "settlements", "states"):
            for place, written in getattr(self, name).items():
                getattr(parts.setdefault(place, Group()), name)[place] = written
        return parts


async def last_write(conn: Connection, run_id: int, lease_id: int) -> int | None:
    """The number of the run's last write, or None if the job no longer has the run."""
    row = await maybe(conn, "SELECT write_number FROM runs WHERE id = %s AND lease_id = %s", run_id, lease_id)
    return None if row is None else row["write_number"]


async def begin_write(conn: Connection, run_id: int, lease_id: int, number: int) -> bool:
    sql = """UPDATE runs SET write_number = %(number)s
        WHERE id = %(run)s AND lease_id = %(lease)s AND write_number < %(number)s"""
    return await change(conn, sql, number=number, run=run_id, lease=lease_id) == 1


# The test of `wake` fails if a person changed the run while this statement waited for the row, since the statement's
# snapshot would then be out of date.
_FENCE = """WITH run AS (
    UPDATE runs SET write_number = %(number)s, seconds = coalesce(%(seconds)s, seconds),
        last_event = last_event + %(turn_count)s + %(outcomes)s,
        takeovers = CASE WHEN %(progress)s THEN 0 ELSE takeovers END
    WHERE id = %(run)s AND lease_id = %(lease)s AND write_number < %(number)s
      AND wake = (SELECT wake FROM runs WHERE id = %(run)s)
    RETURNING id, lineage, revision, last_event - %(outcomes)s AS last_event
)"""
# Without its indentation it is under 4,096 bytes, past which psycopg parses a statement anew at each use.
_CALLS = " ".join((_FENCE + RECORD_USAGE + RECORD_CALLS + RECORD_PROGRESS).split()).replace(", ", ",")
_RECORD_TURNS = """, turned AS (
    INSERT INTO events (run_id, id, type, data) SELECT id, last_event - %(turn_count)s + number, 'item.turn', data
    FROM run, json_array_elements(%(turns)s) WITH ORDINALITY AS e (data, number)
)"""


async def write_group(conn: Connection, run_id: int, lease_id: int, number: int, group: Group) -> list[str] | None:
    """The keys of the actions that may now be sent, or None if nothing was written."""
    intents = [intent for each in group.intents.values() for intent in each]
    settlements = [settlement for each in group.settlements.values() for settlement in each]
    params = group.usage.params | {
        "run": run_id,
        "lease": lease_id,
        "number": number,
        "seconds": group.seconds,
        "outcomes": sum(item.is_outcome for item in group.items.values()),
        "turn_count": len(group.turns),
        "progress": group.is_progress,
        "calls": Json(group.calls),
        "items": Json(list(group.items.values())),
        "at_work": list(ITEM_AT_WORK),
    }
    sql, answer = _CALLS, " SELECT '{}'::text[] AS begun FROM run"
    if group.lines:
        sql, params = sql + RECORD_LINES, params | {"lines": Json(group.lines)}
    if group.turns:
        sql, params = sql + _RECORD_TURNS, params | {"turns": Json(group.turns)}
    if group.states:
        sql, params = sql + RECORD_STATES, params | state_params(group.states)
    if intents or settlements:
        sql, params = sql + RECORD_ACTIONS, params | action_params(intents, settlements)
        answer = " SELECT ARRAY(TABLE begun) AS begun FROM run"
    written = await conn.execute(sql + answer, params, prepare=True)
    row = await written.fetchone()
    return None if row is None else row["begun"]


async def begun_by(conn: Connection, run_id: int, group: Group) -> list[str]:
    """The same keys, for a group that was written although its answer was lost."""
    ours = {each.effect.key: (each.effect.tries, each.effect.step) for some in group.intents.values() for each in some}
    sql = "SELECT key, tries, step FROM effects WHERE key = ANY(%s::text[]) AND run_id + 0 = %s AND status = 'begun'"
    found = await many(conn, sql, list(ours), run_id)
    return [row["key"] for row in found if (row["tries"], row["step"]) == ours[row["key"]]]
