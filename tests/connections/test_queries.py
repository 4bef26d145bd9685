"""Inputs that a query reads from the user's database."""

import asyncio
import json
import tempfile

import pytest

from perdure.app.cli.doctor import examine
from perdure.core.connections.databases import in_child
from perdure.core.control.access import Principal, create_key
from perdure.core.spec.connections import AWAY, REFUSED, ConnectionSettings
from perdure.core.spec.errors import Failure
from perdure.core.spec.limits import FileLimits
from perdure.core.spec.settings import Settings
from perdure.core.tables.spooling import Spooling
from support.jobs import EXTRACT, job
from support.site import quick_settings, sql
from support.sources import certificate, store, ticket_job, unused_port

every_database = pytest.mark.parametrize("crm", ["sqlite", "postgresql", "mysql"], indirect=True)
on_postgres = pytest.mark.parametrize("crm", ["postgresql"], indirect=True)
GATED = (
    "SELECT id, text FROM tickets WHERE CASE WHEN id = 1100 THEN pg_advisory_lock_shared(1)::text = '' ELSE true END"
)


async def select(url, query, most=100):
    with tempfile.TemporaryFile() as lines:
        asked = query, most, Spooling("t")
        await in_child("queries:spool_query", ConnectionSettings(url=url), FileLimits(), *asked, files=[lines])
        lines.seek(0)
        return [json.loads(value) for _, _, _, value, *_ in map(json.loads, lines)]


def reason(run):
    return run["reason"] or {"code": None, "message": ""}


@every_database
async def test_a_query_gives_typed_rows_and_cannot_change_anything(crm, tmp_path):
    crm.sql("CREATE TABLE t (id int, price decimal(9, 2), day date, note text)")
    crm.sql("INSERT INTO t VALUES (1, 12.50, '2026-03-01', '50% :off'), (2, NULL, NULL, NULL)")
    rows = await select(crm.url, "-- on sale\nSELECT *, id FROM t WHERE note LIKE '%:off' OR id = 2 ORDER BY 1;")
    assert rows == [
        {"id": 1, "price": 12.5, "day": "2026-03-01", "note": "50% :off", "id_2": 1},
        {"id": 2, "price": None, "day": None, "note": None, "id_2": 2},
    ]
    writing = [
        "DELETE FROM t",
        "SELECT 1; DELETE FROM t",
        "SELECT 1; COMMIT; DROP TABLE t",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "WITH x AS (SELECT 1) DELETE FROM t RETURNING id",
        "SELECT * INTO other FROM t",
        f"SELECT * FROM t INTO OUTFILE '{tmp_path}/copy'",
        f"VACUUM INTO '{tmp_path}/copy'",
    ]
    for query in writing:
        with pytest.raises(Failure) as refusal:
            await select(crm.url, query)
        assert refusal.value.code == REFUSED, query
    with pytest.raises(Failure, match="more than 1 rows"):
        await select(crm.url, "SELECT * FROM t", most=1)
    assert crm.sql("SELECT count(*) FROM t") == [(2,)] and not (tmp_path / "copy").exists()


@on_postgres
async def test_postgres_is_read_in_its_own_time_zone_as_iso_text_and_with_libpqs_variables(crm, monkeypatch):
    ((name,),) = crm.sql("SELECT current_database()")
    for setting in ("timezone = 'America/Los_Angeles'", "datestyle = 'German, DMY'"):
        crm.sql(f"ALTER DATABASE {name} SET {setting}")
    expected = {
        "'2026-03-01 02:00+00'::timestamptz::date": "2026-02-28",
        "'2026-03-01 02:00'::timestamptz": "2026-03-01T10:00:00+00:00",
        "'02/03/2026'::date": "2026-03-02",
        "interval '1 month 2 hours'": "P1MT2H",
        "'infinity'::timestamptz": "infinity",
        "ARRAY['-infinity'::date, '2026-03-01']": ["-infinity", "2026-03-01"],
        "'24:00'::time": "24:00:00",
    }
    (row,) = await select(crm.url, f"SELECT {', '.join(expected)}")
    assert list(row.values()) == list(expected.values())
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    assert await select(crm.url, "SELECT current_setting('timezone') AS zone") == [{"zone": "Asia/Tokyo"}]
    monkeypatch.delenv("PGTZ")
    assert await select(crm.url, "SELECT current_setting('timezone') AS zone") == [{"zone": "America/Los_Angeles"}]


async def test_postgres_is_not_reached_unencrypted_against_pgsslmode(monkeypatch):
    async def refuse_tls(reader, writer):
        await reader.read(8)
        writer.write(b"N")
        heard.set_result(await reader.read())
        writer.close()

    heard = asyncio.get_running_loop().create_future()
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    async with await asyncio.start_server(refuse_tls, "127.0.0.1", 0) as server:
        with pytest.raises(Failure, match="SSL was required") as refusal:
            await select(f"postgresql://me@127.0.0.1:{server.sockets[0].getsockname()[1]}/crm", "SELECT 1")
    assert (refusal.value.code, await heard) == (REFUSED, b"")


@pytest.mark.parametrize("crm", ["mysql"], indirect=True)
async def test_mysql_gives_values_in_its_own_time_zone_and_takes_its_clients_tls_options(crm, tmp_path):
    crm.sql("CREATE TABLE t (at time, long_time time, flags bit(8), doc json)")
    crm.sql("""INSERT INTO t VALUES ('09:05', '-26:00', 5, '{"a": [1]}')""")
    assert await select(crm.url, "SELECT *, timestampdiff(hour, utc_timestamp(), now()) AS zone FROM t") == [
        {"at": "09:05:00", "long_time": "-26:00:00", "flags": 5, "doc": {"a": [1]}, "zone": -8}
    ]
    cipher = (
        "SELECT variable_value > '' AS tls FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'"
    )
    is_encrypted = {
        "ssl-mode=DISABLED": 0,
        "ssl-mode=REQUIRED": 1,
        f"ssl_ca={crm.certificate}": 1,
        f"ssl-mode=VERIFY_IDENTITY&ssl-ca={crm.certificate}": 1,
    }
    for options, tls in is_encrypted.items():
        assert await select(f"{crm.url}&{options}", cipher) == [{"tls": tls}], options
    causes = {
        f"{crm.url}&ssl_ca={certificate(tmp_path, 'other')}": "certificate verify failed",
        f"{crm.url.replace('localhost', '127.0.0.1')}&ssl_ca={crm.certificate}": "mismatch",
        f"{crm.url}&ssl_ca={tmp_path}/lost.pem": "`ssl_ca`",
        f"{crm.url}&ssl-mode=maybe": "must be one of",
        f"{crm.url}&use_ssl=1": "use_ssl",
    }
    for url, cause in causes.items():
        with pytest.raises(Failure, match=cause) as refusal:
            await select(url, cipher)
        assert refusal.value.code == REFUSED


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
async def test_a_closed_port_is_away_and_a_mangled_url_shows_no_password(scheme):
    with pytest.raises(Failure) as closed:
        await select(f"{scheme}://me:hunter2@127.0.0.1:{unused_port()}/crm", "SELECT 1")
    with pytest.raises(Failure) as mangled:
        await select(f"{scheme}://me:hun%ter2@127.0.0.1:port/crm", "SELECT 1")
    assert (closed.value.code, mangled.value.code) == (AWAY, REFUSED)
    assert "ter2" not in f"{closed.value} {mangled.value}"


async def test_a_source_that_refuses_pauses_the_run_with_the_cause_until_it_is_put_right(launch, crm, outside):
    api = await launch(**crm.settings)
    await api.start(ticket_job(EXTRACT | {"where": "item.email"}))
    mended_by = {
        "crm.db, does not exist": "CREATE TABLE other (n int)",
        "no such table: tickets": "CREATE TABLE tickets AS SELECT 7 AS id, 'a' AS text UNION SELECT 7, 'b'",
        "duplicate key '7', in row 2": "UPDATE tickets SET id = 8 WHERE text = 'b'",
        "'item' has no field 'email'": "ALTER TABLE tickets ADD email text DEFAULT 'x'",
    }
    for cause, statement in mended_by.items():
        assert cause in (await api.rests("paused"))["reason"]["message"] and not outside.asked
        crm.sql(statement)
        await api.control("resume")
    run = await api.rests("succeeded")
    assert (run["inputs"], run["changes"]) == ({"notes": 2}, {"notes": {"new": 2, "changed": 0, "gone": 0}})


@on_postgres
async def test_a_slow_source_shows_progress_holds_up_nobody_and_is_waited_for_when_it_goes_away(launch, crm):
    crm.add_tickets(range(1200))
    api = await launch(**crm.settings)
    counting = {"id": "n", "action": "Count.", "strategy": "tool", "tool": "query"}
    with crm.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        await api.start(ticket_job(counting | {"args": {"sql": "SELECT count(*) AS n FROM notes"}}, sql=GATED))
        await api.until(lambda run: "1,000 rows so far" in reason(run)["message"])
        await api.finish(job(2, thread_id="other"))
        await api.control("pause")
        await api.rests("paused")
        await api.control("resume")
        await api.until(lambda run: "1,000 rows so far" in reason(run)["message"])
        gate.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'perdure connection' AND datname = current_database()"
        )
        crm.sql("DELETE FROM tickets WHERE id < 5")
    assert (await api.rests("succeeded"))["result"] == {"rows": [{"n": 1195}]}
    reasons = sql(api.services.db.url, "SELECT data->'reason'->>'code' AS code FROM events WHERE type = 'run.queued'")
    assert {"code": AWAY} in reasons


@pytest.mark.parametrize("side", ["before", "after"])
async def test_a_crash_while_reading_leaves_one_consistent_input(launch, crm, fleet, database, side):
    crm.add_tickets(range(3))
    api = await launch(worker=False, **crm.settings)
    await api.start(ticket_job())
    await fleet.crash(f"{side}:input:1", connections__crm__url=crm.url)
    crm.sql("UPDATE tickets SET id = id + 10")
    await launch(**crm.settings)
    await api.rests("succeeded")
    assert list(await api.outputs("extract")) == (["10", "11", "12"] if side == "before" else ["0", "1", "2"])
    assert len(sql(database, "SELECT 1 FROM dataset_rows UNION ALL SELECT 1 FROM shared_rows")) == 6


async def test_a_job_may_name_only_what_its_workspace_has_and_in_the_right_way(launch, crm, tmp_path):
    more = {"share": {"url": f"file://{tmp_path}"}, "archive": {"url": crm.url, "read_only": True}}
    api = await launch(worker=False, connections=crm.settings["connections"] | more)
    causes = {
        "no connection 'erp' (connections: crm, share, archive)": ticket_job(store(connection="erp", source="notes")),
        "'archive' is read_only": ticket_job(store(connection="archive", source="notes")),
        "rows are written to a database": ticket_job(store(connection="share", source="notes")),
        "needs a grant": ticket_job(store(source="notes"), tools={}),
        "so it takes `sql`": ticket_job(inputs={"notes": {"connection": "crm", "files": "*"}}),
        "so it takes `files` or `rows`": ticket_job(inputs={"notes": {"connection": "share", "sql": "SELECT 1"}}),
        "sql needs a connection": ticket_job(inputs={"notes": {"sql": "SELECT 1"}}),
    }
    for cause, whole in causes.items():
        response = await api.http.post("/v1/runs", json=whole)
        assert response.status_code == 422 and cause in response.json()["detail"], response.text
    stranger = {"x-api-key": await api.services.db.write(create_key, Principal("s", "sales"))}
    for whole in (ticket_job(), job(1, store(source="notes"), tools={"write_rows": {}})):
        response = await api.http.post("/v1/runs", json=whole, headers=stranger)
        assert response.status_code == 422 and "no connection 'crm' (connections: none)" in response.text


async def test_the_planner_and_the_doctor_see_a_connections_tables_and_never_its_url(
    launch, crm, outside, database, capsys, tmp_path
):
    crm.add_tickets(range(2))
    api = await launch(**crm.settings)
    outside.script = lambda asked: {"steps": [], "impossible": "No."} if "steps" in asked.wants else None
    await api.finish(ticket_job(plan=None, deliverable="A table.", success_criteria=["Whole."]), "failed")
    planning = outside.asked[-1].text
    assert "Input `notes`: 2 rows" in planning and "- write_rows(" in planning and str(tmp_path) not in planning
    assert "write_rows can write to it): sqlite, 1 tables: tickets(id, text, email)" in planning

    lost = {"lost": {"url": f"file://{tmp_path}/lost"}}
    settings = Settings(**quick_settings(database, outside), connections=crm.settings["connections"] | lost)
    assert await examine(settings) == 1
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "ok   connection crm: sqlite, 1 tables; for default",
        "FIX  connection lost: Its folder does not exist, or is not mounted.",
    ]


async def test_prompt_shows_what_a_row_of_a_connection_sends_and_stores_nothing(crm, processes, tmp_path, database):
    crm.add_tickets(range(3))
    fold = {"id": "fold", "action": "Sum up.", "strategy": "reduce", "over": "notes", "by": "item.id % 2"}
    (tmp_path / "job.json").write_text(json.dumps(ticket_job(EXTRACT | {"show": ["item.text"]}, fold)))
    row, group = [
        (await processes.command("prompt", "job.json", *options, connections__crm__url=crm.url)).stdout
        for options in (("--key", "2"), ("--step", "fold", "--key", "0"))
    ]
    assert "#2#" in row and "fictional.example" not in row
    assert "#0#" in group and "#2#" in group and "#1#" not in group
    assert sql(database, "SELECT 1 FROM dataset_rows UNION ALL SELECT 1 FROM shared_rows") == []
