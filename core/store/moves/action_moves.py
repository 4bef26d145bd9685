"""An action's changes of status in the ledger: its intent, then its outcome. Each try stays on record."""

from dataclasses import dataclass
from typing import Any, Literal

from psycopg.types.json import Json

from ...spec.transitions import ACTION_BEGIN, ACTION_DONE, ACTION_GIVE_UP, ACTION_NOT_DONE
from ..database import Connection, change
from ..records import Effect

THIS_TRY = """json_build_object('number', effects.tries, 'args', effects.args, 'status', effects.status,
    'result', effects.result, 'allowed_by', effects.allowed_by, 'settled_by', effects.settled_by,
    'begun_at', effects.tried_at, 'settled_at', effects.settled_at)"""
_OUTCOMES = {"done": ACTION_DONE, "not_done": ACTION_NOT_DONE}
_ANSWERS = {"done": ACTION_DONE, "redo": ACTION_NOT_DONE, "reject": ACTION_GIVE_UP}


@dataclass(frozen=True, slots=True)
class Intent:
    """The try that is about to be sent, by the item at this position of its step and in this round."""

    effect: Effect
    position: int
    round: int


@dataclass(frozen=True, slots=True)
class Settlement:
    key: str
    tries: int
    status: Literal["done", "not_done"]
    result: Any
    settled_by: str
    send_again: bool = False


# Part of the group commit. An intent is dropped if a person has started its item over, or if another run of the
# lineage has made that try first.
RECORD_ACTIONS = f""", begun AS (
    INSERT INTO effects (key, lineage, identity, tool, proposal, contents, run_id, step, item_key, args, status, tries,
                         allowed_by, sent_in)
    SELECT e.key, run.lineage, e.identity, e.tool, e.proposal, e.contents, run.id, e.step, e.item_key, e.args, 'begun',
           e.tries, e.allowed_by, e.sent_in
    FROM run, json_to_recordset(%(intents)s) AS b (effect json, position int, round bigint),
         json_to_record(b.effect) AS e (key text, identity text, tool text, proposal text, contents text, step text,
                                        item_key text, args json, tries int, allowed_by text, sent_in bigint)
    WHERE b.round = (SELECT round FROM items i WHERE (i.run_id, i.step, i.position) = (run.id, e.step, b.position))
    ORDER BY e.key
    ON CONFLICT (key) DO UPDATE SET earlier_tries = effects.earlier_tries || {THIS_TRY}, status = 'begun',
        tries = excluded.tries, run_id = excluded.run_id, step = excluded.step, args = excluded.args,
        contents = excluded.contents, allowed_by = excluded.allowed_by, tried_at = now(), result = NULL,
        settled_by = NULL, settled_at = NULL, send_again = false, sent_in = excluded.sent_in
    WHERE effects.tries = excluded.tries - 1 AND effects.status = ANY(%(may_begin)s::text[])
    RETURNING key
), settled AS (
    UPDATE effects SET status = s.status, result = s.result, settled_by = s.settled_by, settled_at = now(),
        send_again = s.send_again
    FROM run, json_to_recordset(%(settlements)s)
        AS s (key text, tries int, status text, result json, settled_by text, send_again boolean)
    WHERE effects.key = ANY(%(settled_keys)s::text[]) AND effects.key = s.key AND CASE s.status
        WHEN 'done' THEN effects.status = ANY(%(may_be_done)s::text[])
        ELSE effects.status = ANY(%(may_be_not_done)s::text[]) AND effects.tries = s.tries END
)"""


def action_params(intents: list[Intent], settlements: list[Settlement]) -> dict[str, Any]:
    guards = {f"may_be_{status}": list(move.leaves) for status, move in _OUTCOMES.items()}
    return guards | {
        "may_begin": list(ACTION_BEGIN.leaves),
        "intents": Json(intents),
        "settlements": Json(settlements),
        "settled_keys": [settlement.key for settlement in settlements],
    }


async def note_found(conn: Connection, key: str, run_id: int, attempt_order: int) -> None:
    sql = """UPDATE effects SET found_in = found_in || jsonb_build_object(
        %(run)s::text, greatest((found_in->>%(run)s::text)::bigint, %(order)s::bigint)) WHERE key = %(key)s"""
    await change(conn, sql, key=key, run=str(run_id), order=attempt_order)


async def answer(conn: Connection, doubts: list[str], decision: str, who: str) -> None:
    """What a person says of these tries. One that has been settled meanwhile stays as it is."""
    await change(
        conn,
        """UPDATE effects SET status = %(reaches)s, result = %(result)s, settled_by = %(who)s, settled_at = now(),
            send_again = %(again)s
        WHERE key = ANY(%(keys)s::text[]) AND key || ':' || tries = ANY(%(doubts)s::text[]) AND status = 'begun'""",
        reaches=_ANSWERS[decision].reaches,
        result=None if decision == "reject" else Json({"confirmed_by": who}),
        who=who,
        again=decision == "redo",
        keys=[doubt.rpartition(":")[0] for doubt in doubts],
        doubts=doubts,
    )
