"""The checks at the start and on each resume."""

import pytest

from support.acting import send, the_question
from support.jobs import EXTRACT, SAVE, granted, job
from support.outside import http_error
from support.site import sql


def requiring(outside, *steps):
    probe = {"tool": "http_request", "args": {"url": f"{outside.url}/account"}, "checks": ["output.body.open"]}
    return job(1, *steps, requires=[probe], tools=granted())


@pytest.mark.parametrize(
    ("answer", "cause"), [(lambda: {"open": False}, "output.body.open"), (lambda: http_error(503, "Down"), "503")]
)
async def test_nothing_starts_until_a_requirement_holds(api, outside, answer, cause):
    outside.receiver = lambda _: answer()
    run = await api.finish(requiring(outside, {"id": "sum", "action": "Sum up."}), "paused")
    assert cause in run["reason"]["message"]
    await api.control("resume")
    await api.rests("paused")
    assert outside.asked == []

    outside.receiver = lambda _: {"open": True}
    await api.control("resume")
    await api.rests("succeeded")

    assert outside.asked[0].text.count("Requirement 1") == len(await api.list("notes")) == 1


async def test_a_requirement_is_checked_again_before_an_approved_action_is_sent(api, outside):
    outside.receiver = lambda _: {"open": True}
    await api.start(requiring(outside, send(outside)) | {"tools": granted("always")})
    question = await the_question(api, "tool")
    outside.receiver = lambda _: {"open": False}

    await api.decide(question, "approve")

    assert (await api.rests("paused"))["reason"]["code"] == "requires"
    assert outside.actions == []


async def test_a_requirement_that_acts_is_refused(api, outside):
    work = job(1, requires=[{"tool": "http_request", "args": {"method": "POST", "url": outside.url}}], tools=granted())
    assert "reading call" in (await api.http.post("/v1/runs", json=work)).json()["detail"]


@pytest.mark.parametrize("damage", ["UPDATE blobs SET content = 'rot'", "DELETE FROM blobs"])
async def test_a_damaged_artifact_is_written_again_and_no_action_is_repeated(api, outside, database, damage):
    announce = send(outside, depends_on=["save"])
    last = {"id": "last", "action": "Sum up.", "depends_on": ["post"], "confirm": True}
    await api.start(job(2, EXTRACT, SAVE, announce, last, tools=granted()))
    question = await the_question(api, "plan")
    table = await api.artifact("notes.csv")

    sql(database, damage)
    await api.decide(question, "approve")
    await api.decide(await the_question(api, "plan"), "approve")
    await api.rests("succeeded")

    assert await api.artifact("notes.csv") == table
    assert (len(outside.actions), len(outside.asked)) == (2, 3)
    assert "notes.csv was lost or damaged" in outside.asked[-1].text
