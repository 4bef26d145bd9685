"""Pieces of SQL that the moves of items share."""

from typing import LiteralString

GUARD = "run_id = %(run)s AND status = ANY(%(leaves)s::text[])"
NO_RESULT = "output = NULL, evidence = NULL, states = NULL, reviewed = NULL, error = NULL"
NO_WAIT = "waits_for = NULL, wait_subject = NULL, wait_reason = NULL, wake_at = NULL"


SOURCE_STATUS = "(SELECT status FROM items s WHERE (s.run_id, s.step, s.position) = (i.run_id, %(source)s, i.position))"


def at_positions(positions: list[int] | None) -> LiteralString:
    return "" if positions is None else " AND position = ANY(%(positions)s::int[])"
