"""The `wait` tool and signals."""

import pytest

from support.api import eventually, step_of
from support.jobs import job
from support.outside import call_tool
from support.own import keyless
from support.site import sql


def waiting(id="paid", **args):
    return {"id": id, "action": "Wait.", "for_each": "notes", "strategy": "tool", "tool": "wait", "args": args}


def pass_time(database, interval):
    sql(database, "UPDATE waits SET began_at = began_at - %s::interval", interval)
    sql(database, "UPDATE items SET wake_at = wake_at - %s::interval", interval)
    sql(database, "UPDATE runs SET alarm_at = alarm_at - %s::interval", interval)
    sql(database, "UPDATE procrastinate_jobs SET scheduled_at = scheduled_at - %s::interval", interval)


async def asleep(api, thread="job"):
    return await api.until(lambda run: run["status"] == "queued" and run["reason"], thread)


async def test_a_signal_reaches_its_item_or_all_and_an_early_one_is_kept(api, database):
    await api.start(job(3, waiting("first", signal="go"), waiting(signal="paid") | {"depends_on": ["first"]}))
    run = await api.rests("waiting")
    assert run["reason"] == {"code": "signal", "message": "Items wait for the signal 'go'."}
    assert sql(database, "SELECT * FROM procrastinate_jobs") == []
    await api.control("signals", {"name": "paid", "key": "n1", "data": {"amount": 0}})
    await api.control("signals", {"name": "go"})
    await api.until(lambda run: step_of(run, "paid")["succeeded"] == 1 and run["status"] == "waiting")
    assert await api.outputs("paid") == {"n1": {"data": {"amount": 0}}}
    await api.control("signals", {"name": "paid", "data": False, "id": "x"})
    await api.rests("succeeded")
    assert (await api.outputs("paid"))["n2"] == {"data": False}
    await api.control("signals", {"name": "paid", "data": "again", "id": "x"})
    assert [each["data"] for each in await api.list("signals")] == [{"amount": 0}, None, False]
    assert (await api.http.post("/v1/runs/job/signals", json={"name": "paid"})).status_code == 409


async def test_a_wait_times_out_while_its_run_has_no_job_and_a_late_signal_does_not_count(api, database):
    await api.finish(job(2, waiting(signal="paid", timeout_seconds=7 * 86_400)), "waiting")
    await api.control("pause")
    pass_time(database, "8 days")
    await api.control("signals", {"name": "paid", "key": "n0"})
    await api.control("resume")
    await api.rests("succeeded")
    assert (await api.outputs("paid"))["n0"] == {"data": None, "timed_out": True}
    await api.finish(job(1, waiting(signal="paid", timeout_seconds=86_400), thread_id="other"), "waiting")
    pass_time(database, "2 days")
    await api.until(lambda run: run["status"] == "succeeded", "other")


async def test_a_fork_keeps_the_signals_and_the_time_served(api, database):
    steps = [waiting(signal="paid"), waiting("nap", seconds=7 * 86_400) | {"depends_on": ["paid"]}]
    await api.finish(job(1, *steps), "waiting")
    await api.control("signals", {"name": "paid", "data": 5})
    assert (await asleep(api))["reason"]["code"] == "time"
    pass_time(database, "4 days")
    steps[1]["args"] = {"seconds": 3 * 86_400}
    await api.control("fork", {"thread_id": "shorter", "plan": {"steps": steps}})
    await api.rests("succeeded", "shorter")
    assert await api.outputs("paid", "shorter") == {"n0": {"data": 5}}
    assert (await api.run())["status"] == "queued"
    await api.control("retry", {"step": "nap", "redo": True}, "shorter")
    await asleep(api, "shorter")


async def test_a_signal_is_for_the_row_that_had_the_number_when_it_was_sent(api):
    async def paid(thread="job"):
        await api.rests("succeeded", thread)
        return {key: output["data"] for key, output in (await api.outputs("paid", thread)).items()}

    steps = [waiting("first", signal="go"), waiting(signal="paid") | {"depends_on": ["first"]}]
    await api.finish(job(0, *steps) | keyless(1, 2), "waiting")
    for key in "12":
        await api.control("signals", {"name": "paid", "key": key, "data": f"for note {key}"})
    await api.control("fork", {"thread_id": "swapped"} | keyless(2, 1))
    await api.control("edit", keyless(2, 1))
    await api.control("fork", {"thread_id": "same"})
    await api.control("fork", {"thread_id": "shorter"} | keyless(2), "same")
    for thread in ("job", "swapped", "same", "shorter"):
        await api.control("signals", {"name": "go"}, thread)
    assert await paid("shorter") == {"1": "for note 2"}
    assert await paid("same") == await paid("swapped") == {"1": "for note 2", "2": "for note 1"}
    assert await paid() == {"1": "for note 2", "2": "for note 1"}

    await api.control("edit", keyless(1, 2))
    await api.rests("succeeded")
    await api.control("retry", {"step": "paid", "keys": ["1"], "redo": True})
    assert await paid() == {"1": "for note 1", "2": "for note 2"}

    await api.control("fork", {"thread_id": "fork"} | keyless(2, 1))
    assert await paid("fork") == {"1": "for note 2", "2": "for note 1"}


async def test_a_redo_has_a_renumbered_row_serve_its_time_anew(api, database):
    await api.start(job(0, waiting(seconds=86_400)) | keyless(1, 2))
    await eventually(lambda: len(sql(database, "SELECT 1 FROM waits")) == 2)
    await asleep(api)
    pass_time(database, "2 days")
    await api.rests("succeeded")
    await api.control("edit", keyless(2, 1))
    await api.rests("succeeded")

    await api.control("retry", {"step": "paid", "keys": ["1"], "redo": True})
    await api.until(lambda run: run["reason"] or run["status"] == "succeeded")
    assert [item["key"] for item in await api.list("items", status="succeeded")] == ["2"]


async def test_an_agent_that_waits_twice_takes_two_signals(api, outside):
    def script(asked):
        seen = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
        return call_tool("wait", signal="reply") if len(seen) < 2 else call_tool("finish", text=" ".join(seen))

    outside.script = script
    await api.finish(job(0, {"id": "talk", "action": "Talk.", "strategy": "react", "tools": ["wait"]}), "waiting")
    await api.control("signals", {"name": "reply", "data": "one"})
    await eventually(lambda: len(outside.answered) == 2)
    await api.rests("waiting")
    await api.control("signals", {"name": "reply", "data": "two"})
    run = await api.rests("succeeded")
    assert run["result"] == {"text": '[call 1] {"data":"one"} [call 2] {"data":"two"}'}
    assert len(outside.asked) == 3


async def test_wrong_arguments_fail_the_item_with_the_cause(api):
    wrong = {"a": {}, "b": {"seconds": 1, "timeout_seconds": 2}, "c": {"until": "Friday"}, "d": {"until": "2020-01-31"}}
    await api.finish(
        job(1, *(waiting(id, **args) | {"on_failure": "continue"} for id, args in wrong.items())), "partial"
    )
    errors = {item["step"]: item["error"]["message"] for item in await api.list("items", status="failed")}
    assert "exactly one" in errors["a"] and "goes with a signal" in errors["b"] and "'Friday'" in errors["c"]
    assert await api.outputs("d") == {"n0": {"until": "2020-01-31T00:00:00+00:00"}}


@pytest.mark.parametrize("body, status", [({"name": ""}, 422), ({"name": "x", "data": "x" * 1_000_001}, 413)])
async def test_a_bad_signal_is_refused(launch, body, status):
    api = await launch(worker=False)
    await api.start(job(1, waiting(signal="x")))
    assert (await api.http.post("/v1/runs/job/signals", json=body)).status_code == status
    assert await api.list("signals") == []


async def test_a_tool_of_the_users_cannot_take_the_name_wait(launch, tmp_path):
    source = "from perdure.sdk import tool\n@tool(reads=True)\ndef wait(seconds: int): return 'mine'"
    (tmp_path / "mine.py").write_text(source)
    api = await launch(worker=False, tools=[str(tmp_path / "mine.py")])
    assert list(api.services.toolbox.broken.values()) == [
        "There is already a tool named wait. Give this one another name."
    ]
