"""The plans of the hot queries, judged by what PostgreSQL counts while a real run issues them.

A scan of all a run's rows through an index is as bad as a sequential one, and looks fine in EXPLAIN.
"""

import pytest

from support.acting import send
from support.api import eventually
from support.jobs import EXTRACT, granted, job
from support.site import in_process, quick_settings, sql

ENDED = 6000
# Copies of what the first item left behind, as if that many more had ended. It reads little: its counts may come late.
HISTORY = f"""
CREATE TEMP TABLE more AS SELECT n + 10 AS n, 'old' || n AS name FROM generate_series(1, {ENDED}) n;
INSERT INTO dataset_rows (dataset, position, key, value, size)
    SELECT dataset, n, name, value, size FROM dataset_rows, more WHERE position = 1;
INSERT INTO items (run_id, step, position, key, status, round, reuse, attempts, output)
    SELECT run_id, step, n, name, status, round, reuse, attempts, output FROM items, more WHERE position = 1;
INSERT INTO calls (run_id, lineage, step, position, key, round, attempt, kind, purpose, hash, reply, reused)
    SELECT run_id, lineage, step, n, name, round, attempt, kind, purpose, md5(name)::uuid, reply, reused
    FROM calls, more WHERE position = 1;
INSERT INTO effects (key, lineage, identity, tool, proposal, run_id, step, item_key, args, status, tries, allowed_by)
    SELECT name, lineage, name, tool, proposal, run_id, step, name, args, status, tries, allowed_by FROM effects, more;
INSERT INTO approvals (run_id, subject, kind, status, step, position, key, request, decision, decided_by)
    SELECT run_id, name, kind, status, step, n, name, request, decision, decided_by FROM approvals, more
    WHERE position = 1;
INSERT INTO events (run_id, id, type, data) SELECT id, last_event + n, 'item.succeeded', '{{}}' FROM runs, more;
UPDATE runs SET last_event = last_event + (SELECT max(n) FROM more);
"""
CONNECTED = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND backend_type = 'client backend'"""
ROWS_READ = """SELECT relname, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid)
    AS rows FROM pg_stat_user_tables t WHERE relname = ANY(%s)"""
GROWING = ["dataset_rows", "items", "calls", "effects", "approvals", "events"]


async def rows_read(database):
    """A session reports its counts as it ends."""
    await eventually(lambda: not sql(database, CONNECTED))
    return {row["relname"]: int(row["rows"]) for row in sql(database, ROWS_READ, GROWING)}


@pytest.mark.parametrize("statistics", ["none", "from when it was small", "fresh"])
async def test_waking_watching_and_ending_a_run_reads_none_of_its_history(new_database, outside, statistics):
    database = new_database()
    settings = quick_settings(database, outside)
    for table in GROWING:
        sql(database, f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
    async with in_process(settings) as api:
        await api.finish(job(3, send(outside), EXTRACT | {"for_each": "post"}, tools=granted("always")), "waiting")
        first, second, third = sorted(await api.pending(), key=lambda approval: approval["key"])
        await api.decide(first, "approve")
        await api.rests("waiting")
    if statistics == "from when it was small":
        sql(database, f"ANALYZE {', '.join(GROWING)}")
    sql(database, HISTORY)
    if statistics == "fresh":
        sql(database, f"ANALYZE {', '.join(GROWING)}")
    before = await rows_read(database)

    async with in_process(settings) as api:
        await api.decide(second, "approve")
        await api.rests("waiting")
        for verb in ("pause", "resume"):
            await api.control(verb)
        await api.rests("waiting")
        for path in ("/v1/approvals", "/v1/runs/job/approvals"):
            assert len((await api.ok("GET", path, params={"status": "pending"}))["data"]) == 1
        for listing in ("items", "calls", "actions", "approvals"):
            assert len((await api.ok("GET", f"/v1/runs/job/{listing}", params={"limit": 20}))["data"]) == 20
        await api.decide(third, "approve")
        run = await api.rests("succeeded")
        (newest,) = sql(database, "SELECT last_event FROM runs")
        tail = await api.http.get("/v1/runs/job/events", headers={"Last-Event-ID": str(newest["last_event"] - 1)})
        assert "run.succeeded" in tail.text
        await api.finish(job(8, thread_id="neighbour"))

    assert [step["succeeded"] for step in run["steps"]] == [ENDED + 3] * 2
    read = {table: rows - before[table] for table, rows in (await rows_read(database)).items()}
    assert not {table: rows for table, rows in read.items() if not 0 < rows < ENDED / 3}
