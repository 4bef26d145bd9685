"""What erasing a row and `keep` take out of the database, and what they must leave in it."""

from perdure.app.ops.chores import delete_expired
from support.jobs import EXTRACT, granted, job, post
from support.outside import call_tool
from support.site import sql
from support.sources import sqlite_file

YEARLY = {"name": "nightly", "cron": "@yearly", "keep": 1}


def stored_files(database):
    return sorted(bytes(row["content"]).decode() for row in sql(database, "SELECT content FROM blobs"))


async def night(api):
    return await api.ok("POST", "/v1/schedules/nightly/runs")


async def test_a_fetched_file_goes_when_its_row_is_erased_and_each_version_goes_with_the_thread(
    launch, database, tmp_path
):
    (folder := tmp_path / "share").mkdir()
    for number in range(2):
        (folder / f"{number}.txt").write_text(f"Note #{number}#.")
    api = await launch(connections={"share": {"url": f"file://{folder}"}})
    await api.finish(job(0, EXTRACT, inputs={"notes": {"connection": "share", "files": ["*.txt"]}}))
    (folder / "0.txt").unlink()
    await api.control("edit", {"remove": {"notes": ["0.txt"]}})
    await api.rests("succeeded")
    after_erasing = stored_files(database)

    (folder / "1.txt").write_text("Note #11#.")
    await api.control("edit", {"refresh": True})
    await api.rests("succeeded")
    await api.ok("DELETE", "/v1/runs/job")
    assert (after_erasing, stored_files(database)) == (["Note #1#."], [])


async def test_an_erased_row_is_left_in_no_subplan_and_in_nothing_that_an_agent_read(api, outside, database):
    def script(asked):
        if "steps" in asked.wants:
            over = {"for_each": "notes"} if "Go through them." in asked.text else {}
            return {"steps": [{"id": "child", "action": "Read it."} | over]}
        if asked.tools:
            has_read = any(message["role"] == "tool" for message in asked.body["messages"])
            return call_tool("finish", about="it") if has_read else call_tool("read", source="notes")
        if not asked.wants:
            return f"answer {asked.number}"

    def holders():
        found = "SELECT step FROM {} t WHERE t::text ~ 'answer [12]|#[12]#'"
        tables = ("calls", "items", "item_history")
        return {row["step"] for table in tables for row in sql(database, found.format(table))}

    outside.script = script
    agent = EXTRACT | {"id": "agent", "strategy": "react", "tools": ["read"]}
    whole = {"id": "all", "action": "Go through them.", "strategy": "subplan"}
    await api.finish(job(3, EXTRACT | {"id": "each", "strategy": "subplan"}, whole, agent))
    await api.control("edit", {"inputs": job(2)["inputs"]})
    await api.rests("succeeded")
    assert holders() >= {"each[n1]/child", "each[n2]/child", "all/child", "agent"}
    await api.control("edit", {"remove": {"notes": ["n1", "n2"]}})
    await api.rests("succeeded")
    assert not holders() and sql(database, "SELECT 1 FROM calls WHERE step = 'each[n0]/child'")


async def test_a_row_that_acted_is_known_again_after_the_revisions_that_had_it_are_dropped(launch, outside, tmp_path):
    crm = sqlite_file(tmp_path / "crm.db")
    api = await launch(**crm.settings)
    crm.add_tickets(range(2))
    send = post(outside, for_each="notes", args={"method": "POST", "url": outside.url + "/{{ item.email }}"})
    inputs = {"notes": {"connection": "crm", "sql": "SELECT email, text FROM tickets ORDER BY id"}}
    await api.finish(job(0, send, inputs=inputs, tools=granted()))
    await api.ok("POST", "/v1/schedules", YEARLY | {"thread_id": "job"})
    crm.sql("DELETE FROM tickets WHERE id = 1")
    await night(api)
    await api.rests("succeeded")
    crm.sql("INSERT INTO tickets VALUES (1, 'In other words.', '1@fictional.example')")
    await night(api)
    await api.rests("succeeded")
    assert len(outside.actions) == 2


async def test_no_new_row_takes_the_place_of_an_audited_one_whose_revisions_are_dropped(launch, tmp_path):
    crm = sqlite_file(tmp_path / "crm.db")
    api = await launch(**crm.settings)
    crm.add_tickets(range(2))
    inputs = {"notes": {"connection": "crm", "sql": "SELECT id, text FROM tickets ORDER BY id", "key": "id"}}
    await api.finish(job(0, EXTRACT, inputs=inputs))
    audit = await api.ok("POST", "/v1/runs/job/audits", {"step": "extract", "size": 2})
    await api.ok("POST", "/v1/schedules", YEARLY | {"thread_id": "job"})
    crm.sql("DELETE FROM tickets WHERE id = 1")
    for change in ("SELECT 1", "SELECT 1", "INSERT INTO tickets VALUES (2, 'New.', '')"):
        crm.sql(change)
        await night(api)
        await api.rests("succeeded")
    assert [item["key"] for item in await api.list("items", step="extract", audit=audit["id"])] == ["0"]


async def test_a_run_that_another_schedule_refreshes_is_no_surplus_of_the_one_that_started_it(launch, database):
    api, started = await launch(), []
    await api.ok("POST", "/v1/schedules", YEARLY | {"job": job(1, thread_id=None)})
    for _ in range(3):
        started.append((await night(api))["thread_id"])
        await api.rests("succeeded", started[-1])
    await api.ok("POST", "/v1/schedules", {"name": "other", "cron": "@yearly", "thread_id": started[0]})
    await delete_expired(api.services)
    assert [row["thread_id"] for row in sql(database, "SELECT thread_id FROM runs ORDER BY id")] == started[::2]
