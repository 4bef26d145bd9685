"""What the API tells of runs, approvals, decisions, memories and workbooks, beyond a plain list."""

import asyncio
import io

import xlsxwriter

from support.jobs import EXTRACT, granted, job, post
from support.outside import http_error


async def listed(api, path, name, **query):
    return [each[name] for each in (await api.ok("GET", path, params=query))["data"]]


async def test_runs_and_approvals_are_searched_and_decided_ones_come_newest_first(api, outside):
    await api.finish(job(3, EXTRACT, post(outside), tools=granted("always"), goal="Mail the Größe 100%."), "waiting")
    await api.finish(job(1, thread_id="other", approve_plan=True), "waiting")
    assert await listed(api, "/v1/runs", "thread_id", q="GRößE 100%") == ["job"]
    assert await listed(api, "/v1/runs", "thread_id", q="_") == []
    assert await listed(api, "/v1/approvals", "goal", q="mail the") == ["Mail the Größe 100%."] * 3
    assert await listed(api, "/v1/approvals", "key", q="ANSWER 1") == ["n1"]
    assert await listed(api, "/v1/approvals", "thread_id", kind="plan") == ["other"]

    pending = {approval["key"]: approval for approval in await api.pending()}
    for key in ("n1", "n2", "n0"):
        await api.decide(pending[key], "reject")
    newest = await api.list("approvals", status="decided", order="newest", limit=1)
    assert [approval["key"] for approval in newest] == ["n0", "n2", "n1"]


async def test_a_decision_names_what_it_passed_over(api, outside):
    await api.finish(job(2, EXTRACT, post(outside), tools=granted("always")), "waiting")
    first, second = await api.pending()
    assert (await api.decide(first, "reject", comment="Too early."))["passed_over"] == []
    (before,) = (await api.decide(first, "reject", comment="Too late."))["passed_over"]
    assert (before["decided_by"], before["comment"]) == ("local", "Too early.")

    both = {"decision": "approve", "ids": [first["id"], second["id"]]}
    assert (await api.http.post("/v1/runs/job/approvals", json=both)).status_code == 409
    assert (await api.control("approvals", both | {"only_pending": True}))["passed_over"] == [before]
    await api.rests("succeeded")
    assert [action.body["key"] for action in outside.actions] == [second["key"]]


async def test_a_pending_pause_shows_and_a_call_in_flight_is_not_lost(api, outside):
    release = asyncio.Event()

    async def held(_):
        await release.wait()

    outside.script = held
    await api.start(job(2, concurrency=1))
    await outside.until(lambda: outside.asked)
    run = await api.control("pause")
    assert (run["pausing"], run["usage"]["unconfirmed_calls"], run["usage"]["lost_calls"]) == (True, 1, 0)
    release.set()
    assert not (await api.rests("paused"))["pausing"]


async def test_a_memory_keeps_its_question(api, outside):
    outside.script = lambda asked: None if "Hint!" in asked.text or asked.is_probe else http_error(400, "Refused.")
    await api.finish(job(1, EXTRACT | {"on_failure": "ask"}), "waiting")
    (asked,) = await api.pending()
    await api.decide(asked, "answer", answer="Hint!")
    assert asked["request"]["question"] in await listed(api, "/v1/memories", "question")


async def test_a_workbook_tells_its_sheets(api):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        for name in ("Q1", "Q2"):
            workbook.add_worksheet(name).write_row(0, 0, ["shop", "sales"])
        workbook.add_worksheet("Blank")
    book, broken = await api.upload("a.xlsx", content.getvalue()), await api.upload("b.xlsx", b"PK broken")
    assert (await api.ok("GET", f"/v1/files/{book}/sheets"))["data"] == ["Q1", "Q2"]
    assert (await api.http.get(f"/v1/files/{broken}/sheets")).json()["code"] == "corrupt"
    assert (await api.http.get("/v1/files/none/sheets")).status_code == 404
