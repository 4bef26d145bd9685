"""A row that is removed is erased for good, with what was made from it."""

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
