"""How a worker records its progress with an item."""

from dataclasses import dataclass
from typing import Any

from ...spec.cells import CellState
from ...spec.errors import WrittenFailure
from ...spec.jsons import Row
from ...spec.states import ItemStatus, Wait
from ..records import OpenItem


@dataclass(slots=True)
class Progress:
    """How far a worker has got with an item: begun, parked or ended."""

    step: str
    position: int
    key: str
    round: int
    status: ItemStatus
    attempts: int
    earlier: int
    failures: int
    error: WrittenFailure | None
    hint: str | None
    batch_leader: int | None
    reading: str | None
    unread: list[Row] | None
    ocr: bool
    version: int | None = None
    output: Any = None
    evidence: Row | None = None
    states: dict[str, CellState] | None = None
    reviewed: Row | None = None
    followers: list[str] | None = None  # the steps that get an item for this result
    wait: Wait | None = None

    @classmethod
    def of(cls, item: OpenItem, status: ItemStatus, **more: Any) -> "Progress":
        counts = item.attempts, item.earlier, item.failures
        kept = item.error, item.hint, item.batch_leader, item.reading, item.unread, item.ocr
        return cls(*item.place, item.key, item.round, status, *counts, *kept, **more)

    @property
    def is_outcome(self) -> bool:
        return self.status != "running" and self.wait is None


# Part of the group commit. Items are upserted, because that always goes by the key, whatever the statistics. The
# cells that an item has stay until it has a result, or is no longer wanted.
RECORD_PROGRESS = """, current AS (
    SELECT run.id AS run_id, run.revision, b.* FROM run, json_to_recordset(%(items)s) AS b (
        step text, position int, key text, status text, round bigint, attempts int, earlier int, failures int,
        version int, output json, evidence json, states jsonb, reviewed json, error json, hint text,
        followers text[], batch_leader int, reading text, unread json, ocr boolean, wait json)
    WHERE (SELECT i.round = b.round AND i.status = ANY(%(at_work)s::text[]) FROM items i
           WHERE (i.run_id, i.step, i.position) = (run.id, b.step, b.position))
), changed AS (
    INSERT INTO items AS i (run_id, step, position, key, status, round, reuse, attempts, earlier, failures, version,
        output, evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr, revision,
        waits_for, wait_subject, wait_reason, wake_at)
    SELECT run_id, step, position, key, status, round, false, attempts, earlier, failures, version, output,
           evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr, revision,
           wait->>'kind', wait->>'subject', wait->>'reason',
           now() + make_interval(secs => (wait->>'seconds')::float8) FROM current
    ON CONFLICT (run_id, step, position) DO UPDATE SET (status, attempts, earlier, failures, version, error, hint,
        reading, unread, ocr, revision, batch_leader, waits_for, wait_subject, wait_reason, wake_at,
        output, evidence, states, reviewed) = (
        SELECT status, attempts, earlier, failures, coalesce(version, i.version), error, hint, reading, unread, ocr,
            revision, batch_leader, waits_for, wait_subject, wait_reason, wake_at,
            CASE WHEN kept THEN i.output ELSE output END, CASE WHEN kept THEN i.evidence ELSE evidence END,
            CASE WHEN kept THEN i.states ELSE states END, CASE WHEN kept THEN i.reviewed ELSE reviewed END
        FROM (SELECT excluded.*, i.output IS NOT NULL
            AND excluded.status NOT IN ('succeeded', 'skipped', 'rejected') AS kept) e)
), followed AS (
    INSERT INTO items (run_id, step, position, key, round, reuse)
    SELECT c.run_id, s.id, c.position, c.key, s.round, s.reuse
    FROM current c, unnest(c.followers) follower,
         LATERAL (SELECT * FROM steps WHERE run_id = c.run_id AND id = follower AND state = 'open' LIMIT 1) s
    ON CONFLICT (run_id, step, position) DO UPDATE SET waits_for = NULL, wait_subject = NULL
    WHERE items.waits_for = 'source'
), announced AS (
    INSERT INTO events (run_id, id, type, data)
    SELECT run.id, run.last_event + row_number() OVER (), 'item.' || status, json_build_object('step', step, 'key', key)
    FROM run, current WHERE status <> 'running' AND wait IS NULL
)"""
