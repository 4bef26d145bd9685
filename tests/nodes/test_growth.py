"""What is paid for follows the work that there is."""

import re
from unittest import mock

import psycopg
import pytest

from perdure.core.store import steps
from perdure.nodes.execute import node
from support.acting import correct, sending
from support.jobs import EXTRACT, job
from support.outside import fitting
from support.site import in_process, quick_settings, sql


async def test_a_correction_pays_for_its_own_branch_of_a_reduce(launch, outside):
    def script(asked):
        if "notes" in asked.wants:
            return {"notes": f"From {min(re.findall(r'n[0-9]+', asked.text))}: {'by hand' in asked.text}"}
        return fitting(asked.schema, f"Crate {asked.number} came in good order. " * 12)

    api, outside.script = await launch(context_tokens=2048), script
    await api.finish(job(60, EXTRACT, {"id": "sum", "action": "Sum up.", "strategy": "reduce", "over": "extract"}))
    assert len(outside.asked) > 66
    for key, about in (("n1", "Short, by hand."), ("n30", "Long, by hand. " + "Crate 30 came in good order. " * 12)):
        outside.asked.clear()
        await correct(api, key, about)
        await api.rests("succeeded")
        assert [asked.wants for asked in outside.asked] == [{"notes"}, {"text"}]


def shares(asked):
    count = asked.text.count("<material")
    return {"answers": [{"item": n, "answer": {"about": "shared"}} for n in range(1, count + 1)]}


SIFTED = EXTRACT | {"batch": 30, "where": "key[-1] == '0'"}


async def test_rows_that_where_skips_take_no_place_in_a_batch(api, outside):
    outside.script = shares
    run = await api.finish(job(600, SIFTED))
    assert (len(outside.asked), run["steps"][0]["succeeded"], run["steps"][0]["skipped"]) == (2, 60, 540)


async def test_a_sifted_batch_is_formed_again_after_a_crash(launch, outside, fleet):
    api, outside.script = await launch(worker=False), shares
    await api.start(job(600, SIFTED, concurrency=1))
    await fleet.crash("after:reply:1")
    fleet.spawn()
    await api.rests("succeeded")
    assert len(outside.asked) == 2


def counted(monkeypatch, owner, name):
    spy = mock.create_autospec(getattr(owner, name), side_effect=getattr(owner, name))
    monkeypatch.setattr(owner, name, spy)
    return spy


@pytest.mark.parametrize("shape", ["chain", "side by side", "subplan"])
async def test_a_step_is_read_and_looked_at_a_few_times_however_many_there_are(api, outside, monkeypatch, shape):
    count = 30
    if shape == "subplan":
        outside.script = lambda a: {"steps": [{"id": "look", "action": "Look."}]} if "steps" in a.wants else None
        plan = [EXTRACT | {"strategy": "subplan"}]
    else:
        after = [[f"s{n - 1}"] if n and shape == "chain" else [] for n in range(count)]
        plan = [{"id": f"s{n}", "action": f"Do part {n}.", "depends_on": after[n]} for n in range(count)]
    read = counted(monkeypatch, steps, "_record")
    looks = [counted(monkeypatch, node, name) for name in ("_start", "_watch")]
    await api.start(job(count, *plan, concurrency=1))
    assert "run.succeeded" in (await api.http.get("/v1/runs/job/events")).text  # a status would read every step
    assert read.call_count < 20 * count and sum(look.call_count for look in looks) < 15 * count


async def test_actions_share_their_commits(api, outside, database):
    await api.finish(sending(outside, 96) | {"concurrency": 32})
    assert len(outside.actions) == 96 > sql(database, "SELECT write_number FROM runs")[0]["write_number"]


async def test_questions_share_their_commits_and_a_refused_one_fails_alone(api, outside, database):
    sql(database, "ALTER TABLE approvals ADD CHECK (position <> 70)")
    await api.finish(sending(outside, 96, approval="always") | {"concurrency": 32}, "waiting")
    assert (
        len(await api.pending())
        == 95
        > 2 * sql(database, "SELECT count(DISTINCT xmin::text) AS n FROM approvals")[0]["n"]
    )
    assert [item["key"] for item in await api.list("items", status="failed")] == ["n69"]


async def test_many_approvals_take_as_many_statements_as_one(launch, outside, monkeypatch, database):
    async with in_process(quick_settings(database, outside)) as api:
        await api.finish(sending(outside, 21, approval="always"), "waiting")
    api, statements = await launch(worker=False), []
    one, *many = [approval["id"] for approval in await api.pending()]
    executed = counted(monkeypatch, psycopg.AsyncCursor, "execute")
    for ids in ([one], many):
        executed.reset_mock()
        await api.control("approvals", {"ids": ids, "decision": "approve"})
        statements.append(executed.call_count)
    assert 0 < statements[1] <= statements[0]
