"""A row that is removed is erased for good, with what was made from it."""

from perdure.core.store import revisions, steps
from support.jobs import EXTRACT, SAVE, TAG, granted, job, post
from support.outside import note
from support.site import sql


async def test_a_removed_row_is_left_in_no_version_of_a_file_and_in_no_earlier_result(api, thread, database):
    listed = SAVE | {"id": "listed", "tool": "query", "args": {"sql": "SELECT * FROM extract"}}
    each = SAVE | {"id": "each", "for_each": "extract", "tool": "write_file"}
    each["args"] = {"name": "{{ key }}.txt", "content": "{{ item.about }}"}
    apart = SAVE | {"id": "apart", "tool": "write_file", "args": {"name": "apart.txt", "content": "No row."}}
    await api.finish(job(2, EXTRACT, TAG, SAVE, each, apart, listed))
    await thread.edit(add={"notes": {"items": [note(7)]}})
    await thread.edit(EXTRACT, SAVE, each, apart, listed, add={"notes": {"items": [note(8)]}})
    run, asked = await thread.edit(remove={"notes": ["n7"]})

    async def status(name, version):
        return (await api.http.get(f"/v1/runs/job/artifacts/{name}", params={"version": version})).status_code

    assert [await status("notes.csv", version) for version in (1, 2, 3, 4)] == [200, 404, 404, 200]
    assert [await status(name, 1) for name in ("n7.txt", "n8.txt", "apart.txt")] == [404, 200, 200]
    assert not asked and len(run["result"]["rows"]) == 3 and "answer 8" in await api.artifact("notes.csv")
    assert list(await thread.table("tag", revision=2)) == list(await thread.table("listed", revision=1)) == ["n0", "n1"]
    for table in ("items", "item_history", "calls", "revisions", "runs"):
        assert not sql(database, f"SELECT 1 FROM {table} t WHERE t::text ~ 'answer 7'"), table
    assert not sql(database, "SELECT 1 FROM blobs WHERE position('answer 7' IN content) > 0")


async def test_a_removed_row_is_left_in_no_question_to_a_person(api, outside, thread, database):
    await api.finish(job(3, EXTRACT, post(outside), tools=granted("always"), pilot=2), "waiting")
    while (await api.until(lambda run: run["status"] in ("waiting", "succeeded")))["status"] == "waiting":
        for approval in await api.pending():
            await api.decide(approval, "reject" if approval["key"] == "n1" else "approve")
    assert len(sql(database, "SELECT 1 FROM approvals t WHERE t::text ~ 'answer 1'")) > 1
    await thread.edit(remove={"notes": ["n1"]})
    assert not sql(database, "SELECT 1 FROM approvals t WHERE t::text ~ 'answer 1'")
    (pilot,) = (each for each in await api.list("approvals") if each["kind"] == "pilot" and each["step"] == "extract")
    assert [item["key"] for item in pilot["request"]["items"]] == ["n0"]


async def test_a_removed_row_is_left_in_no_earlier_table_of_groups_or_of_a_tool_that_reads_all_rows(
    api, outside, thread, database
):
    kinds = {"id": "kinds", "action": "Sum up.", "strategy": "reduce", "over": "extract", "by": "item.about"}
    kinds["fields"] = [{"name": "gist"}]
    later = TAG | {"for_each": "kinds"}
    beside = SAVE | {"id": "beside", "for_each": "notes", "tool": "query", "args": {"sql": "SELECT text FROM notes"}}
    listed = beside | {"id": "listed", "for_each": None}
    report = SAVE | {"tool": "write_file", "args": {"name": "all.txt", "content": "{{ steps.listed.rows }}"}}
    await api.finish(job(2, EXTRACT, kinds, later, beside, listed, report))
    await thread.edit(add={"notes": {"items": [note(7)]}})
    assert "answer 7" in await thread.table("kinds")
    await thread.edit(remove={"notes": ["n7"]})

    for table in ("items", "item_history", "row_history", "(SELECT * FROM calls WHERE kind = 'tool')"):
        assert not sql(database, f"SELECT 1 FROM {table} t WHERE t::text ~ 'answer 7|#7#'"), table
    for step in ("kinds", "tag"):
        assert list(await thread.table(step)) == list(await thread.table(step, revision=1)) == ["answer 0", "answer 1"]
    assert list(await thread.table(revision=2)) == ["n0", "n1"]


async def test_a_fork_cannot_bring_back_the_corrections_of_a_removed_row(api, outside, thread, database):
    child = {"id": "child", "action": "Read it.", "fields": [{"name": "about"}]}
    outside.script = lambda asked: {"steps": [child]} if "steps" in asked.wants else None
    team = EXTRACT | {"id": "team", "strategy": "subplan"}
    await api.finish(job(2, EXTRACT, team))
    await thread.patch("child", "team[n1]/child", cells={"about": "Private."})
    await api.rests("succeeded")
    await api.control("fork", {"thread_id": "copy", "plan": {"steps": [EXTRACT, team, TAG]}})
    await api.rests("succeeded", "copy")
    await thread.patch("n1", "tag", "copy", cells={"tag": "Private."})
    for key, about in (("n0", "mine"), ("n1", "Private.")):
        await thread.patch(key, thread="copy", cells={"about": about})
    await api.rests("succeeded", "copy")
    run, _ = await thread.edit(remove={"notes": ["n1"]})
    (job_id,) = (row["id"] for row in sql(database, "SELECT id FROM runs WHERE thread_id = 'job'"))
    async with api.services.db.transaction() as conn:  # as a schedule's `keep` does
        await revisions.drop_before(conn, job_id, run["revision"])

    await api.control("corrections", {"source": "copy"})

    run = await api.rests("succeeded")
    assert (run["set_aside"], await thread.column("about")) == ([], {"n0": "mine"})
    assert not sql(database, f"SELECT 1 FROM correction_log t WHERE run_id = {job_id} AND t::text ~ 'Private'")


async def test_the_records_of_subplans_are_searched_only_in_a_job_that_has_had_one(
    api, outside, thread, database, monkeypatch
):
    searches, erase_children = [], steps.erase_children

    async def noted(conn, run_id, ids, items):
        searches.append(bool(ids or items))
        await erase_children(conn, run_id, ids, items)

    monkeypatch.setattr(steps, "erase_children", noted)
    outside.script = lambda asked: (
        {"steps": [{"id": "child", "action": "Read it."}]} if "steps" in asked.wants else None
    )
    await api.finish(job(3))
    await thread.edit(remove={"notes": ["n0"]})
    await thread.edit(EXTRACT | {"strategy": "subplan"})
    await thread.edit(EXTRACT)
    await thread.edit(remove={"notes": ["n1"]})
    assert searches == [False, True]
    assert {row["step"] for row in sql(database, "SELECT step FROM calls")} == {"extract", "extract[n2]/child"}
