"""Statements that the planner can get wrong. Some steer it, with `+ 0`, `|| ''` or `OFFSET 0`, as the session does.

A run's tables grow faster than statistics follow, and a prepared statement keeps its plan. So each is planned while the
tables are small, and then judged by the rows that PostgreSQL counts once they are large.
"""

from hashlib import md5
from types import SimpleNamespace

import psycopg
import pytest

from perdure.core.spec.states import Wait
from perdure.core.store import (
    approvals,
    audits,
    batch_lines,
    calls,
    corrections,
    datasets,
    effects,
    fence,
    files,
    items,
    judged_rows,
    links,
    scans,
    signals,
    steps,
)
from perdure.core.store.database import SESSION, connection_options
from perdure.core.store.item_states import StateChanges
from perdure.core.store.moves import approval_moves, item_moves, wait_moves
from perdure.core.store.records import OpenItem

FEW, MANY = 5, 2000
LINEAGE = md5(b"").hexdigest()
RUNS = """SET session_replication_role = replica;
INSERT INTO runs (workspace, thread_id, lineage, ancestors, job, request_hash, file_ids, profile, budget, queue,
    created_by, lease_id)
SELECT 'default', n, md5(''), '{}', '{}', '', '{}', '{}', '{}', '', '', n FROM generate_series(1, 40) n;
INSERT INTO datasets (lineage) VALUES (md5('')), (md5('')), (md5(''));
INSERT INTO run_inputs (run_id, name, dataset) VALUES (1, 'notes', 1), (2, 'notes', 2);
INSERT INTO dataset_rows (dataset, position, size, key, shared) VALUES (3, 1, 0, 'k1', md5('1')::uuid);
INSERT INTO artifacts (run_id, name, version, blob, size, step, position) VALUES (1, 'a', 1, 'b1', 0, 'done', 1);
INSERT INTO approvals (run_id, subject, kind, request) VALUES (3, 'w1', 'in_doubt', '{}')"""
# Run 1 has decided nearly all of its approvals, and run 2 none.
ROWS = """CREATE TEMP TABLE g AS
    SELECT run, n, 'k' || n AS key FROM generate_series(1, 2) run, generate_series({}, {}) n;
INSERT INTO items (run_id, step, position, key, status, round, reuse, waits_for, wait_subject, output)
SELECT run, step, n, key, status, 1, false, kind, CASE WHEN kind IS NOT NULL THEN 'w' || n END, '1' FROM g, (VALUES
    ('done', 'succeeded', NULL), ('asks', 'waiting', 'person'), ('scan', 'pending', 'ocr')) s (step, status, kind);
INSERT INTO items (run_id, step, position, key, status, round, reuse, waits_for, wait_subject, output)
SELECT run, step, n, key, 'pending', 1, false, kind, subject, '1' FROM g, LATERAL (VALUES
    ('next', 'source', 'next'), ('batch', 'batch', 'w' || n)) s (step, kind, subject) WHERE run = 2 OR n = 1;
INSERT INTO steps (run_id, id, position, spec, reuse, trusted, stamp)
    SELECT run, key, n, '{{"id": "s", "action": "Do."}}', false, false, 0 FROM g;
INSERT INTO item_counts (run_id, step, status, n, stamp) SELECT run, key, 'succeeded', 1, 0 FROM g;
INSERT INTO item_states SELECT run, 'asks', n, md5(key)::uuid, '' FROM g;
INSERT INTO calls (run_id, lineage, step, position, key, round, attempt, kind, purpose, hash, reply, reused)
    SELECT run, md5('')::uuid, 'done', n, key, 1, 1, 'model', '', md5(key)::uuid, '{{}}', false FROM g;
INSERT INTO effects (key, lineage, identity, tool, proposal, run_id, step, item_key, args, status, tries, allowed_by)
    SELECT run || key, md5(''), key, '', '', run, 'asks', key, '{{}}', 'begun', 1, '' FROM g;
INSERT INTO approvals (run_id, subject, kind, status, step, position, request)
    SELECT run, key, 'tool', CASE WHEN run = 1 AND n > 1 THEN 'expired' ELSE 'pending' END, 'asks', n, '{{}}' FROM g;
INSERT INTO signals (run_id, name, key, data, sent_by)
    SELECT run, 'go', CASE run WHEN 1 THEN key ELSE '' END, '1', '' FROM g;
INSERT INTO batch_lines (run_id, lineage, step, position, key, round, attempt, purpose, hash, subject, model, server,
    api, terms, reservation, tokens, bytes, batch_id)
SELECT run, md5(''), 'done', n, key, 1, 1, '', '', 'w' || n, '', '', '', '{{}}', n, 0, 0, run FROM g;
INSERT INTO dataset_rows (dataset, position, size, key, shared) SELECT run, n, 0, key, md5(n::text)::uuid FROM g;
INSERT INTO blobs SELECT 'b' || n, '' FROM g WHERE run = 1;
DROP TABLE g"""
READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint AS rows FROM pg_class
    WHERE relnamespace = 'perdure'::regnamespace"""

RUN = SimpleNamespace(id=1, lineage=LINEAGE, ancestors=[])
ITEM, ASKING, WAIT = OpenItem("done", 3, "k3", 1), OpenItem("asks", 3, "k3", 1), Wait("person", "w")
INTENT = SimpleNamespace(effect=SimpleNamespace(key="1k3", tries=1, step="asks"))
ENDED = fence.Group(states={("asks", n): StateChanges(ended=True) for n in range(100)})
# Each is about a few rows.
LOOKUPS = {
    "approvals by id": lambda conn: approvals.by_ids(conn, SimpleNamespace(id=2, lineage="other"), [2, 3]),
    "pending approvals": lambda conn: approvals.page(conn, "default", 1, "pending", 0, 20),
    "any pending": lambda conn: approvals.any_pending(conn, 1),
    "withdrawal": lambda conn: approval_moves.withdraw_pending(conn, 1),
    "wanted lines": lambda conn: batch_lines.any_wanted(conn, 2),
    "lines by id": lambda conn: batch_lines.in_batch(conn, 2, [2, 3]),
    "back from batches": lambda conn: wait_moves.release_from_batches(conn, 1, LINEAGE, "budget"),
    "same request": lambda conn: calls.earlier(conn, RUN, ITEM, md5(b"none").hexdigest()),
    "transcript": lambda conn: calls.of_item(conn, 1, "done", 3, "k3", 0, 20),
    "rest of a transcript": lambda conn: calls.of_item(conn, 1, "done", 3, "k3", 100, 20),
    "renumbering": lambda conn: calls.renumber(conn, 1, "done", [3, 4]),
    "small dataset": lambda conn: datasets.drop_unheld(conn, [3]),
    "begun actions": lambda conn: fence.begun_by(conn, 1, fence.Group(intents={("asks", 3): [INTENT]})),
    "ended graphs": lambda conn: fence.write_group(conn, 1, 1, 1, ENDED),
    "damaged files": lambda conn: files.damaged_artifacts(conn, 1),
    "item by key": lambda conn: items.page(conn, 1, "done", "notes", 0, 20, key="k3"),
    "lacking OCR": lambda conn: items.lacking_ocr(conn, 1, "done"),
    "runs that await": lambda conn: items.runs_awaiting(conn, LINEAGE, "person", ["w3"]),
    "runs that await a scan": lambda conn: scans.runs_waiting(conn, "w3"),
    "signal": lambda conn: signals.standing(
        conn, 1, md5(b"").hexdigest(), 1, "go", OpenItem("done", 3, "none", 1), "notes", None
    ),
    "changed steps": lambda conn: steps.changed_since(conn, 1, 0),
    "left behind": lambda conn: item_moves.leave_behind(conn, 1, "next", "done"),
    "parking": lambda conn: wait_moves.park_all(conn, 1, [(OpenItem("done", n, "", 1), WAIT) for n in range(100)]),
    "parking beside": lambda conn: wait_moves.park_beside(conn, 1, ASKING, WAIT),
    "release": lambda conn: wait_moves.release_at(conn, 1, "person", ASKING.place),
    "release beside": lambda conn: wait_moves.release_beside(conn, 1, [("asks", 3), ("asks", 4)]),
}
# Each goes through a whole step or input, once.
SWEEPS = {
    "departed rows": lambda conn: effects.of_departed(conn, LINEAGE, 1, "none"),
    "all left behind": lambda conn: item_moves.leave_behind(conn, 2, "next", "done"),
    "all back from batches": lambda conn: wait_moves.release_from_batches(conn, 2, LINEAGE, "budget"),
    "all renumbered": lambda conn: calls.renumber(conn, 1, "done", list(range(MANY))),
}
# With such statistics and plans, these still read a table so many times over. That ends when autovacuum next comes by.
UNTIL_ANALYZED = {
    ("none", "custom"): dict.fromkeys(["renumbering", "runs that await", "signal"], 1.5),
    ("none", "generic"): dict.fromkeys(["runs that await", "signal", "changed steps"], 1.5)
    | dict.fromkeys(["renumbering", "begun actions", "release"], 2.5),
    ("of small tables", "generic"): dict.fromkeys(["runs that await", "signal"], 1.5)
    | dict.fromkeys(["approvals by id", "lines by id", "begun actions"], 2.5)
    | {"release beside": 6.5},
}


async def connect(url, plans):
    conn = await psycopg.AsyncConnection.connect(url, **connection_options(), prepare_threshold=0)
    await conn.execute(f"{SESSION}; SET plan_cache_mode = force_{plans}_plan", prepare=False)
    return conn


async def rows_read(conn, statement):
    await conn.execute("BEGIN")
    before = await (await conn.execute(READ)).fetchone()
    await statement(conn)
    after = await (await conn.execute(READ)).fetchone()
    conn.pgconn.exec_(b"ROLLBACK")  # psycopg's own would forget the plans
    return after["rows"] - before["rows"]


async def too_costly(conn, excused):
    shares = dict.fromkeys(LOOKUPS, 0.25) | dict.fromkeys(SWEEPS, 20) | excused
    read = {name: await rows_read(conn, statement) for name, statement in (LOOKUPS | SWEEPS).items()}
    return {name: rows for name, rows in read.items() if rows > shares[name] * MANY}


def tables(url, statistics):
    """Yields when they are small, and when they are large."""
    with psycopg.connect(url, autocommit=True, options="-c search_path=perdure") as conn:
        for (table,) in conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'").fetchall():
            conn.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        conn.execute(RUNS)
        for size, first, last in (("small", 1, FEW), ("large", FEW + 1, MANY)):
            conn.execute(ROWS.format(first, last))
            if statistics == f"of {size} tables":
                conn.execute("ANALYZE")
            yield


@pytest.mark.parametrize("statistics", ["none", "of small tables", "of large tables"])
async def test_a_statement_reads_only_the_rows_that_it_is_about(new_database, statistics):
    url = new_database()
    async with await connect(url, "custom") as anew, await connect(url, "generic") as once:
        for _ in tables(url, statistics):
            costly = {
                plans: await too_costly(conn, UNTIL_ANALYZED.get((statistics, plans), {}))
                for plans, conn in (("custom", anew), ("generic", once))
            }
            assert costly == {"custom": {}, "generic": {}}


async def test_what_each_row_is_looked_up_in_is_sent_as_jsonb_and_so_is_parsed_only_once(database):
    async with await connect(database, "generic") as conn:
        for look_up in (links.identities, links.keys, links.positions):
            await look_up(conn, 1, "notes", ["k1"])
        await corrections.rows(conn, 1, "done", "notes", ["k1"])
        await judged_rows.as_items(conn, 1, "done", "notes", None, ["k1"])
        await audits.set_gold(conn, 1, {1: {}})
        await batch_lines.give_back(conn, {1: {}})
        await files.erase_artifacts(conn, 1, {"done": [1]}, 0)
        prepared = await conn.execute("SELECT unnest(parameter_types)::text AS type FROM pg_prepared_statements")
        assert [row["type"] for row in await prepared.fetchall() if "json" in row["type"]] == ["jsonb"] * 8
