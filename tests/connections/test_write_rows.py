"""Rows that go back to the user's database."""

import asyncio
import json
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from tempfile import TemporaryFile
from types import SimpleNamespace

import pytest

from perdure.core.connections.databases import in_child
from perdure.core.connections.write_orders import WriteOrder, put_batch
from perdure.core.spec.connections import ConnectionSettings
from perdure.core.spec.errors import Failure
from perdure.core.spec.job import Grant
from perdure.core.spec.limits import FileLimits
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import NotDone, ToolCall
from perdure.core.tools import write_rows
from perdure.core.tools.write_rows import WRITE_ROWS
from support.jobs import EXTRACT, job
from support.site import in_process, sql
from support.sources import store, ticket_job

every_database = pytest.mark.parametrize("crm", ["sqlite", "postgresql", "mysql"], indirect=True)
ODD = 'it"s `%s` ?; DROP TABLE tickets; --'
ANSWER = {"about": "'); DROP TABLE tickets; -- 🙂", "count": 3, "price": 1.5, "urgent": True, "due": "2026-03-01"}
ANSWER |= {"tags": ["a", "ü"], ODD: None}
TYPES = {"count": "integer", "price": "number", "urgent": "boolean", "due": "date", "tags": "list"}
TYPED = EXTRACT | {"fields": [{"name": name, "type": TYPES.get(name, "string")} for name in ANSWER]}


async def fork(api, parent, thread, status="succeeded", **changes):
    await api.control("fork", {"thread_id": thread} | changes, parent)
    await api.rests(status, thread)
    return (await api.outputs("store", thread)).get("store")


async def correct(api, key, about):
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": key, "output": {"about": about}})


@every_database
async def test_columns_are_typed_a_new_field_adds_one_and_no_name_or_value_is_sql(launch, crm, outside):
    crm.add_tickets(range(2))
    outside.script = lambda asked: {name: ANSWER[name] for name in asked.wants}
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store(table=ODD, include=["id"])))
    plan = {"steps": [TYPED, store(table=ODD, include=["id"])]}
    result = await fork(api, "job", "wider", plan=plan)
    assert (result["inserted"], result["updated"], result["added_columns"]) == (0, 2, list(ANSWER)[1:])
    *row, tags, odd = crm.sql('SELECT * FROM "{}" ORDER BY 1'.format(ODD.replace('"', '""')))[1]
    due = "2026-03-01" if crm.kind == "sqlite" else date(2026, 3, 1)
    assert (row, odd) == (["1", 1, ANSWER["about"], 3, 1.5, True, due], None)
    assert (tags if crm.kind == "postgresql" else json.loads(tags)) == ["a", "ü"]

    crm.add_tickets([2])
    result = await fork(api, "wider", "more", refresh=True)
    assert (result["rows"], result["inserted"], result["updated"]) == (3, 1, 0)


@every_database
async def test_a_table_that_does_not_fit_is_named_with_the_cause_and_stays_as_it_was(launch, crm):
    tables = {
        "keyless": ("id int PRIMARY KEY, about text", "it needs a column `key`"),
        "numbers": (
            '"key" varchar(9) PRIMARY KEY, about int',
            "column `about` is INTEGER, and the row '0' has 'answer 0'",
        ),
        "picky": ("\"key\" int UNIQUE, about text CHECK (about <> 'answer 1')", "onstraint"),
    }
    crm.add_tickets(range(2))
    for name, (columns, _) in tables.items():
        crm.sql(f"CREATE TABLE {name} ({columns})")
    api = await launch(**crm.settings)
    steps = [store(table=name) | {"id": name, "on_failure": "continue"} for name in tables]
    await api.finish(ticket_job(EXTRACT, *steps), "partial")
    for item in await api.list("items", status="failed"):
        assert tables.pop(item["step"])[1].lower() in item["error"]["message"].lower(), item
        assert crm.sql(f"SELECT * FROM {item['step']}") == []
    assert not tables and sql(api.services.db.url, "SELECT 1 FROM written_keys") == []


@pytest.mark.parametrize("crm", ["sqlite", "postgresql"], indirect=True)
async def test_a_key_that_is_unique_among_only_some_rows_is_refused(launch, crm):
    crm.sql('CREATE TABLE topics ("key" text, about text, archived int)')
    crm.sql('CREATE UNIQUE INDEX live ON topics ("key") WHERE archived IS NULL')
    crm.sql("INSERT INTO topics VALUES ('0', 'last year', 1)")
    crm.add_tickets([0])
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store() | {"on_failure": "continue"}), "partial")
    assert crm.topics() == {"0": "last year"}


@pytest.mark.parametrize(("crm", "kind"), [("sqlite", "numeric"), ("postgresql", "char(8)")], indirect=["crm"])
async def test_a_row_is_found_again_where_the_table_spells_its_key_another_way(launch, crm, kind):
    crm.sql(f'CREATE TABLE topics ("key" {kind} PRIMARY KEY, about text)')
    crm.sql("INSERT INTO topics VALUES ('0', 'answer 0'), ('1', 'stale')")
    crm.add_tickets(range(3))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store()))
    result = (await api.outputs("store"))["store"]
    assert (result["inserted"], result["updated"]) == (1, 1)


async def test_rows_that_changed_after_the_write_was_allowed_are_not_written(crm):
    args = {"connection": "crm", "table": "topics", "source": [{"id": 1, "about": "seen"}]}
    written = SimpleNamespace(marks=lambda keys: asyncio.sleep(0, {}))
    data = SimpleNamespace(workspace="default", written=lambda *_: written, list_names=list)
    call = ToolCall(args, Grant(), Settings(**crm.settings), data)
    changed = replace(
        call, args=args | {"source": [{"id": 1, "about": "unseen"}]}, contents=await WRITE_ROWS.contents(call)
    )
    with pytest.raises(NotDone, match="changed after") as refused:
        await WRITE_ROWS.run(changed)
    assert not refused.value.final and crm.sql("SELECT name FROM sqlite_master") == []


async def test_a_correction_reaches_the_table_under_the_same_grant_also_when_it_is_undone(launch, crm):
    crm.add_tickets(range(2))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store()))
    for about in ("refund", "answer 1", "refund"):
        await correct(api, "1", about)
        await api.rests("succeeded")
        assert crm.topics() == {"0": "answer 0", "1": about}
    await fork(api, "job", "same", refresh=True)
    assert [action["allowed_by"] for action in await api.list("actions")] == ["grant:never"] * 4
    assert await api.list("actions", "same") == []

    crm.sql("UPDATE tickets SET text = 'Ticket #9#' WHERE id = 0")
    await fork(api, "same", "newer", refresh=True)
    await correct(api, "1", "late")
    await api.rests("waiting")
    assert "already_done" in (await api.pending())[0]["request"] and crm.topics()["0"] == "answer 9"


async def test_its_approval_shows_the_table_the_count_and_a_sample_and_covers_only_those_rows(launch, crm):
    crm.add_tickets(range(7))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store(), approval="always"), "waiting")
    for about in ("answer 0", "refund"):
        (approval,) = await api.pending()
        preview = approval["request"]["preview"]
        assert (preview["table"], preview["rows"], len(preview["sample"])) == ("topics", 7, 5)
        assert preview["sample"][0] == {"key": "0", "about": about}
        await api.decide(approval, "approve")
        await api.rests("succeeded")
        assert crm.topics()["0"] == about
        if about != "refund":
            await correct(api, "0", "refund")
            await api.rests("waiting")
            assert crm.topics()["0"] == about


async def test_prune_deletes_only_what_it_wrote_and_spares_an_item_that_failed(launch, crm, outside):
    crm.add_tickets(range(4))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store(prune=True)))
    crm.sql("INSERT INTO topics VALUES ('theirs', 'x')")
    crm.sql("DELETE FROM tickets WHERE id = 0")
    crm.sql("UPDATE tickets SET text = 'Ticket #99#' WHERE id = 1")
    outside.script = lambda asked: "No JSON." if asked.number == 99 else None
    assert (await fork(api, "job", "second", "partial", refresh=True))["deleted"] == 1
    assert sorted(crm.topics()) == ["1", "2", "3", "theirs"]
    await api.ok("DELETE", "/v1/runs/job")
    crm.sql("DELETE FROM tickets WHERE id = 1")
    await fork(api, "second", "third", refresh=True)
    assert sorted(crm.topics()) == ["2", "3", "theirs"]


@pytest.mark.parametrize("crm", ["postgresql"], indirect=True)
async def test_a_database_that_is_away_is_waited_for_past_the_items_attempts(launch, crm, database):
    ((name,),) = crm.sql("SELECT current_database()")
    crm.sql("CREATE ROLE writer_" + name + " LOGIN CONNECTION LIMIT 0")
    crm.sql("GRANT CREATE ON SCHEMA public TO writer_" + name)
    api = await launch(connections={"crm": {"url": f"{crm.url}&user=writer_{name}"}})
    await api.start(job(2, EXTRACT, store() | {"max_attempts": 1}, tools={"write_rows": {"approval": "never"}}))
    await api.until(lambda run: run["reason"] and "'crm' is away" in run["reason"]["message"])
    crm.sql(f"ALTER ROLE writer_{name} CONNECTION LIMIT 5")
    await api.rests("succeeded")
    (action,) = await api.list("actions")
    assert action["status"] == "done" and crm.topics() == {"n0": "answer 0", "n1": "answer 1"}


async def test_a_crash_after_the_commit_writes_each_row_once_and_asks_nobody(launch, crm, fleet):
    api = await launch(worker=False, **crm.settings)
    await api.start(job(2, EXTRACT, store(), tools={"write_rows": {"approval": "never"}}))
    await fleet.crash("before:action_outcome:1", connections__crm__url=crm.url)
    assert len(crm.topics()) == 2
    await launch(**crm.settings)
    await api.rests("succeeded")
    assert (await api.outputs("store"))["store"]["inserted"] == 0 and len(crm.topics()) == 2


async def test_a_grant_can_name_the_tables(launch, crm):
    api = await launch(**crm.settings)
    steps = [store(table=name, source="notes") | {"id": name, "on_failure": "continue"} for name in ("ai_a", "orders")]
    await api.finish(job(1, *steps, tools={"write_rows": {"approval": "never", "allow": ["crm.ai_*"]}}), "partial")
    assert crm.sql("SELECT name FROM sqlite_master WHERE type = 'table'") == [("ai_a",)]


async def concerns(api, thread):
    (approval,) = await api.pending(thread)
    return approval, " ".join(approval["request"]["concerns"])


async def approve(api, thread, approval):
    await api.decide(approval, "approve")
    await api.rests("succeeded", thread)


@every_database
async def test_what_was_dropped_comes_back_and_an_edit_by_hand_stays_unless_a_person_gives_it_up(launch, crm):
    crm.add_tickets(range(3))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store()))
    crm.sql("DROP TABLE topics")
    assert (await fork(api, "job", "dropped", refresh=True))["inserted"] == 3

    crm.sql("""UPDATE topics SET about = 'by hand' WHERE "key" = '1'""")
    crm.sql("UPDATE tickets SET text = 'Ticket #8#' WHERE id = 0")
    result = await fork(api, "dropped", "kept", refresh=True)
    assert (result["updated"], result["edits_kept"]) == (1, 1)
    assert crm.topics() == {"0": "answer 8", "1": "by hand", "2": "answer 2"}

    crm.sql("UPDATE tickets SET text = 'Ticket #9#' WHERE id = 1")
    await fork(api, "kept", "clash", "waiting", refresh=True)
    approval, said = await concerns(api, "clash")
    assert "`about` of the row '1' is 'by hand' there, and would become 'answer 9'" in said
    crm.sql("""UPDATE topics SET about = 'by hand, again' WHERE "key" = '1'""")
    await api.decide(approval, "approve")
    await api.rests("waiting", "clash")
    approval, said = await concerns(api, "clash")
    assert "'by hand, again'" in said and crm.topics()["1"] == "by hand, again"
    await approve(api, "clash", approval)
    assert crm.topics()["1"] == "answer 9"


async def test_a_person_is_asked_before_most_rows_are_pruned_whatever_the_grant_also_across_a_crash(launch, crm, fleet):
    crm.add_tickets(range(3))
    api = await launch(worker=False, **crm.settings)
    await api.start(ticket_job(EXTRACT, store(prune=True), approval="unattended"))
    async with in_process(api.services.settings.model_dump(exclude_unset=True)):
        await api.rests("succeeded")
        crm.sql("DELETE FROM tickets")
        await fork(api, "job", "empty", "waiting", refresh=True)
    approval, said = await concerns(api, "empty")
    assert "would delete 3 of the 3 rows" in said
    await api.decide(approval, "approve")
    await fleet.crash("after:intent:1", connections__crm__url=crm.url)
    assert len(crm.topics()) == 3
    await launch(**crm.settings)
    await api.rests("succeeded", "empty")
    assert crm.topics() == {}


async def test_an_edit_between_the_survey_and_the_write_is_not_lost(launch, crm, monkeypatch):
    async def edited_meanwhile(function, *args, **options):
        if function.endswith("write_rows"):
            crm.sql("UPDATE topics SET about = 'by hand'")
        return await in_child(function, *args, **options)

    crm.add_tickets([0])
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store()))
    monkeypatch.setattr(write_rows, "in_child", edited_meanwhile)
    await correct(api, "0", "refund")
    await api.rests("waiting")
    assert "'by hand'" in (await concerns(api, "job"))[1] and crm.topics() == {"0": "by hand"}


async def test_rows_are_never_shifted_by_being_written_by_position(launch, crm, outside):
    crm.add_tickets(range(3))
    api = await launch(**crm.settings)
    unkeyed = {"notes": {"connection": "crm", "sql": "SELECT text, id AS ticket_id FROM tickets"}}
    run = await api.finish(ticket_job(EXTRACT, store(), inputs=unkeyed, thread_id="unkeyed"), "paused")
    assert "give that input `key: ticket_id`" in run["reason"]["message"] and not outside.asked

    picked = {"id": "picked", "action": "Pick.", "strategy": "tool", "tool": "query"}
    picked["args"] = {"sql": "SELECT 'same' AS kind, email FROM notes"}
    steps = picked, store(source="picked") | {"on_failure": "continue"}
    await api.finish(ticket_job(*steps, thread_id="picked"), "partial")
    (failed,) = await api.list("items", "picked", status="failed")
    assert "`SELECT email AS key, ...`" in failed["error"]["message"]

    steps = picked | {"args": {"sql": "SELECT * FROM notes"}}, steps[1]
    await api.finish(ticket_job(*steps, inputs=unkeyed, thread_id="passed-on"), "partial")
    (failed,) = await api.list("items", "passed-on", status="failed")
    assert "only their position in 'notes'" in failed["error"]["message"]

    await api.finish(ticket_job(EXTRACT, store(), inputs={"notes": {"items": ["#1#", "#2#"]}}))
    await fork(api, "job", "longer", inputs={"notes": {"items": ["#1#", "#2#", "#3#"]}})
    await fork(api, "longer", "shifted", "waiting", inputs={"notes": {"items": ["#2#", "#3#"]}})
    assert "would now stand for other rows" in (await concerns(api, "shifted"))[1]
    assert crm.topics() == {"1": "answer 1", "2": "answer 2", "3": "answer 3"}


@every_database
async def test_an_included_column_has_its_sources_type_whatever_its_first_values(launch, crm):
    crm.sql("CREATE TABLE tickets (id int, text text, price numeric(12, 2), due date, note text, seen timestamp NULL)")
    crm.sql("INSERT INTO tickets VALUES (0, '#0#', 4, NULL, '2026-03-01', '2026-03-01 10:00:00')")
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store(include=["price", "due", "note", "seen"])))
    crm.sql("INSERT INTO tickets VALUES (1, '#1#', 2.25, '2026-03-02', 'soon', NULL)")
    assert (await fork(api, "job", "next", refresh=True))["updated"] == 0
    columns = "price, due, note, seen"
    assert repr(crm.sql(f"SELECT {columns} FROM topics")) == repr(crm.sql(f"SELECT {columns} FROM tickets"))


@pytest.mark.parametrize("crm", ["postgresql"], indirect=True)
async def test_a_decimal_that_no_float_holds_is_a_number_and_is_written_with_all_its_digits(launch, crm):
    crm.sql("CREATE TABLE tickets (id int, amount numeric, big numeric)")
    crm.sql("INSERT INTO tickets VALUES (0, 9.5, 9), (1, 10.123456789012345678, 1e25 + 1), (2, 100, 100)")
    api = await launch(**crm.settings)
    ends = {"id": "ends", "action": "Find.", "strategy": "tool", "tool": "query"}
    ends["args"] = {"sql": "SELECT min(amount) AS least, max(amount) AS most, max(big) AS big FROM notes"}
    between = EXTRACT | {"action": "Read #1#.", "where": "item.amount > 10 and item.amount * 2 < 21"}
    await api.finish(ticket_job(ends, between, store(include=["amount", "big"])))
    assert (await api.outputs("ends"))["ends"]["rows"] == [{"least": 9.5, "most": 100, "big": 10**25 + 1}]
    assert crm.sql("SELECT amount, big FROM topics") == [(Decimal("10.123456789012345678"), 10**25 + 1)]


async def write(crm, table, *rows):
    """Straight from the child, as a first writing."""
    order = WriteOrder(table, dict.fromkeys(rows[0]), 0, frozenset())
    with TemporaryFile() as kept, TemporaryFile() as gone, TemporaryFile() as marks:
        put_batch(kept, [[list(row.values()), {}] for row in rows])
        connection, files = ConnectionSettings(url=crm.url), [kept, gone, marks]
        return await in_child("table_writes:write_rows", connection, FileLimits(), order, files=files)


@every_database
async def test_a_tables_name_finds_it_in_any_letter_case_and_a_missing_schema_is_an_error(crm):
    await write(crm, "topics", {"key": "a", "about": "old"})
    assert (await write(crm, "Topics", {"key": "a", "About": "new"}))["updated"] == 1
    assert crm.topics() == {"a": "new"}
    with pytest.raises(Failure, match="no schema 'analytics'"):
        await write(crm, "analytics.topics", {"key": "a"})


@pytest.mark.parametrize("crm", ["mysql"], indirect=True)
async def test_keys_that_mysql_takes_for_the_same_are_named_before_anything_is_written(crm):
    with pytest.raises(Failure, match="takes the keys 'a' and 'a ' for the same"):
        await write(crm, "made", {"key": "a"}, {"key": "A"}, {"key": "a "})
    assert crm.sql("SHOW TABLES") == []
    crm.sql('CREATE TABLE topics ("key" varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, at timestamp NULL)')
    with pytest.raises(Failure, match="takes the keys 'b' and 'B' for the same"):
        await write(crm, "topics", {"key": "b"}, {"key": "B"})
    await write(crm, "topics", {"key": "é", "at": "2026-03-01T10:00:00+00:00"})
    with pytest.raises(Failure, match="takes the keys 'é' and 'E' for the same"):
        await write(crm, "topics", {"key": "c"}, {"key": "E"})
    assert crm.sql("SELECT * FROM topics") == [("é", datetime(2026, 3, 1, 2))]


@pytest.mark.parametrize("crm", ["sqlite"], indirect=True)
async def test_a_list_is_written_as_a_row_for_each_entry_and_pruned_by_entry(launch, crm, outside):
    crm.add_tickets(range(2))
    outside.script = lambda asked: {"tags": [f"tag {asked.number}", "same", "same"]}
    api = await launch(**crm.settings)
    tagged = EXTRACT | {"fields": [{"name": "tags", "type": "list"}]}
    await api.finish(ticket_job(tagged, store(source="extract.tags", table="tags", prune=True)))
    rows = "SELECT item_key, entry, value FROM tags ORDER BY 1, 2"
    assert crm.sql(rows) == [(n, at, tag) for n in "01" for at, tag in enumerate([f"tag {n}", "same", "same"], 1)]
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "0", "cells": {"tags": ["same", "same"]}})
    await api.rests("succeeded")
    assert crm.sql(rows)[:3] == [("0", 1, "same"), ("0", 2, "same"), ("1", 1, "tag 1")]
