import json
import re

from support.jobs import EXTRACT, SAVE, granted, job, post
from support.site import sql


def filled_tables(database):
    tables = [row["tablename"] for row in sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'")]
    union = " UNION ".join(f"SELECT '{table}' AS name WHERE EXISTS (SELECT FROM {table})" for table in tables)
    return {row["name"] for row in sql(database, union)}


async def test_small_pages_add_up_to_the_whole_list(api, outside):
    await api.finish(job(1, thread_id="other"))
    await api.finish(job(4, EXTRACT, post(outside), tools=granted("always")), "waiting")
    await api.control("approvals", {"ids": [each["id"] for each in await api.pending()], "decision": "approve"})
    await api.rests("succeeded")
    for what in ("items", "calls", "actions", "approvals", "history"):
        whole = await api.list(what)
        assert len(whole) > 3 and whole == await api.list(what, limit=1) == await api.list(what, limit=3), what
    first = await api.ok("GET", "/v1/runs", params={"limit": 1})
    second = await api.ok("GET", "/v1/runs", params={"limit": 1, "after": first["next"]})
    assert ([run["thread_id"] for run in first["data"] + second["data"]], second["next"]) == (["job", "other"], None)
    assert (await api.http.get("/v1/runs", params={"limit": 1001})).status_code == 422


async def test_events_go_on_after_the_last_event_id_and_close_at_the_end(api):
    async def events(**headers):
        text = (await api.http.get("/v1/runs/job/events", headers=headers)).text
        found = [json.loads(data) for data in re.findall(r"^data: (.*)$", text, re.MULTILINE)]
        assert re.findall(r"^id: (.*)$", text, re.MULTILINE) == [str(event["id"]) for event in found]
        return found

    await api.start(job(3))
    whole = await events()
    assert [event["id"] for event in whole] == list(range(1, len(whole) + 1)) and whole[-1]["type"] == "run.succeeded"
    assert await events(**{"Last-Event-ID": "4"}) == whole[4:]
    assert await events(**{"Last-Event-ID": str(len(whole))}) == []


async def test_a_control_route_is_harmless_when_repeated_and_a_conflict_where_forbidden(launch):
    api = await launch(worker=False)

    async def status(path, body=None):
        return (await api.http.post(f"/v1/runs{path}", json=body)).status_code

    assert [await status("", each) for each in (job(1), job(1), job(2))] == [201, 200, 409]
    assert [await status("/job/fork", {"thread_id": "copy", "concurrency": n}) for n in (2, 2, 3)] == [201, 200, 409]
    assert (await api.http.delete("/v1/runs/job")).status_code == 409
    for verb, expected in (("pause", "paused"), ("resume", "queued"), ("retry", "queued"), ("cancel", "cancelled")):
        once = await api.control(verb)
        assert once["status"] == expected and await api.control(verb) == once
    assert [await status(f"/job/{verb}") for verb in ("pause", "resume", "retry")] == [409] * 3
    assert await status("/job/replan", {"instruction": "Go on."}) == 200  # an edit, which starts the next revision


async def test_the_same_decision_again_is_harmless_and_another_is_a_conflict(api):
    await api.finish(job(1, approve_plan=True), "waiting")
    (approval,) = await api.pending()
    await api.decide(approval, "approve")
    done = await api.rests("succeeded")
    again = await api.decide(approval, "approve")
    assert [each["id"] for each in again.pop("passed_over")] == [approval["id"]] and again == done
    assert (
        await api.http.post(f"/v1/runs/job/approvals/{approval['id']}", json={"decision": "reject"})
    ).status_code == 409
    assert (await api.http.post("/v1/runs/job/cancel")).status_code == 409


async def test_an_invalid_job_is_a_422_that_names_the_cause_and_leaves_nothing(launch, database):
    api, nested = await launch(worker=False), []
    for _ in range(150):
        nested = [nested]
    before = filled_tables(database)
    for invalid, cause in [
        ({}, "goal"),
        (job(1, gaol="Go."), "gaol"),
        (job(1, concurrency=1025), "concurrency"),
        (job(1, EXTRACT | {"for_each": "letters"}), "letters"),
        (job(1, EXTRACT, SAVE | {"tool": "write_tabel"}), "write_tabel"),
        (job(1, EXTRACT | {"depends_on": ["save"]}, SAVE), "extract.*save|save.*extract"),
        (job(1, EXTRACT | {"where": "itme.text"}), "itme"),
        (job(0, inputs={"notes": {"items": [{"id": "twin"}, {"id": "twin"}]}}), "twin"),
        (job(1, model="unpriced", budget={"max_cost_usd": 1}), "no known price"),
        (job(1, metadata={"deep": nested}), "nests"),
    ]:
        response = await api.http.post("/v1/runs", json=invalid)
        assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json"), cause
        assert re.search(cause, response.json()["detail"]), response.text
    assert filled_tables(database) == before


async def test_deleting_a_run_removes_its_data(api, outside, database):
    before = filled_tables(database)
    inputs = {"notes": {"files": [await api.upload("a.txt", b"Note #1#.")]}}
    await api.finish(
        job(0, EXTRACT, SAVE, post(outside), inputs=inputs, tools=granted("always"), memory=False), "waiting"
    )
    await api.decide((await api.pending())[0], "approve")
    await api.rests("succeeded")
    assert {"blobs", "calls", "effects", "approvals", "checkpoints"} <= filled_tables(database)
    await api.ok("DELETE", "/v1/runs/job")
    assert filled_tables(database) <= before | {"model_facts", "procrastinate_workers"}
    assert (await api.http.get("/v1/runs/job")).status_code == 404
