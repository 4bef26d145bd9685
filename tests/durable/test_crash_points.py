"""kill -9 at every named point, and in the middle of every strategy."""

from typing import get_args

import pytest

from perdure.core.durable.crash_points import Write
from support.api import eventually
from support.endings import ENDED, answer_truthfully, assert_as_undisturbed, ending_of
from support.fleet import BATCHED
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import call_tool, fitting, http_error, note

CHILDREN = {"steps": [{"id": "first", "action": "Look."}, {"id": "second", "action": "Add.", "depends_on": ["first"]}]}


async def see_through(api, outside, fleet, thread, points, *, at_first_wait=None, **settings):
    """Replace each worker that dies, until the run ends. Yields the point at which each one died."""
    worker = None

    async def news():
        status = (await api.run(thread))["status"]
        assert status != "paused"
        return "died" if worker.dead else status if status in (*ENDED, "waiting") else None

    while True:
        worker = worker or fleet.spawn(crash_at=",".join(f"{point}:1" for point in points), **settings)
        match await eventually(news):
            case "died":
                await fleet.bury(worker)
                fleet.sql("UPDATE runs SET takeovers = 0")  # or so many deaths in a row would be a crash loop
                yield worker.fired
                worker = None
            case "waiting":
                at_first_wait = at_first_wait and at_first_wait()
                for approval in await api.pending(thread):
                    await answer_truthfully(api, outside, approval)
            case _:
                await worker.kill()
                await fleet.bury(worker)
                return


def plan_and_replan(outside):
    study = {"id": "study", "action": "Study the subject.", "strategy": "subplan"}
    steps = [EXTRACT | {"reflect_after": True}, post(outside), study]

    def script(asked):
        if "remove" in asked.wants:
            return {"reason": "A table is wanted.", "steps": [SAVE], "remove": []}
        if "steps" in asked.wants:
            return CHILDREN if "You are a supervisor" in asked.text else {"steps": steps}
        if "missing" in asked.wants:
            return {"missing": []}
        if {"verdict", "message"} <= asked.wants:
            return {"reason": "Nothing is saved.", "verdict": "replan_step", "message": "Save a table."}

    return script


@pytest.mark.parametrize("side", ["before", "inside", "after"])
async def test_a_run_killed_at_every_kind_of_write_ends_as_an_undisturbed_one(api, outside, fleet, side):
    def damage_the_table():
        fleet.sql("UPDATE blobs SET content = 'damaged'")

    def put_off(received):
        if received.body["key"] == "n0" and f"{side}:parking" in unfired:
            outside.received.pop()
            return http_error(429, "Later", {"Retry-After": "1"})

    outside.script, outside.receiver = plan_and_replan(outside), put_off
    whole = job(3, plan=None, tools=granted("always"), concurrency=2, memory=False)
    elsewhere = ("input", "progress", "item_state", "wait", "search")  # see tests/connections and tests/simulation
    writes = [write for write in get_args(Write) if write not in elsewhere]
    points = [f"{side}:{write}" for write in writes if side != "inside" or write not in BATCHED]
    endings = []
    for thread, unfired in (("calm", []), ("job", list(points))):
        await api.start(whole | {"thread_id": thread})
        async for fired in see_through(api, outside, fleet, thread, unfired, at_first_wait=damage_the_table):
            unfired.remove(fired)
        assert unfired == []
        endings.append(await ending_of(api, outside, thread))

    calm, crashed = endings
    assert calm.outcome["status"] == "succeeded"
    assert list(calm.actions.values()) == [1, 1, 1]
    assert_as_undisturbed(crashed, calm, most_lost=2 * len(points))


async def test_killed_after_a_reply_is_recorded_and_before_its_item_is_the_reply_is_not_bought_again(
    api, outside, fleet
):
    await api.start(job(1))
    await fleet.crash("after:reply:1")
    assert [item["status"] for item in await api.list("items")] == ["running"]
    assert len(await api.list("calls")) == 1

    fleet.spawn()
    await api.rests("succeeded")
    assert await api.outputs("extract") == {"n0": {"about": "answer 0"}}
    assert len(outside.asked) == 1


async def test_a_call_that_was_lost_in_a_crash_stays_charged_against_the_budget(api, outside, fleet):
    await api.start(job(1, budget={"max_calls": 1}))
    await fleet.crash("before:reply:1")

    fleet.spawn()
    run = await api.rests("paused")
    assert run["reason"]["code"] == "budget"
    assert (len(outside.asked), run["usage"]["calls"], run["usage"]["unconfirmed_calls"]) == (1, 0, 1)
    assert run["usage"]["lost_calls"] == 1


def strategy_script(outside):
    def script(asked):
        if asked.tools:
            turn = sum(message["role"] == "tool" for message in asked.body["messages"])
            return [
                call_tool("http_request", url=f"{outside.url}/stock"),
                call_tool("http_request", method="POST", url=f"{outside.url}/hook", json={"order": 1}),
                call_tool("finish", text="Ordered."),
            ][turn]
        if "answers" in asked.wants:
            return {"answers": [{"item": n, "answer": {"about": f"share {n}"}} for n in (1, 2)]}
        if "accepted" in asked.wants:
            return {"problems": ["Too short."], "accepted": "second draft" in asked.text}
        if "scores" in asked.wants:
            return {"scores": [{"why": "It helps.", "score": 6, "complete": False}]}
        if "steps" in asked.wants:
            return CHILDREN
        return fitting(asked.schema, "second draft") if "Revision 1" in asked.text else None

    return script


def alone(strategy, **more):
    return {"id": "think", "action": "Decide what to order.", "strategy": strategy} | more


def long_notes(count, sentences):
    text = " ".join(f"Crate {number} came in good order." for number in range(sentences))
    return {"inputs": {"notes": {"items": [note(n) | {"text": f"{n}. {text}"} for n in range(count)]}}}


STRATEGIES = {
    "call in parts": (job(1, **long_notes(1, 250)), {"part"}),
    "batch": (job(5, EXTRACT | {"batch": 3}), {"batch", "call"}),
    "reduce": (job(1, alone("reduce", over="notes"), **long_notes(4, 60)), {"fold", "combine"}),
    "react": (job(1, alone("react", tools=["http_request"]), tools=granted("unattended")), {"turn"}),
    "review": (job(1, alone("review")), {"write", "review"}),
    "debate": (job(1, alone("debate", roles=["For.", "Against."], rounds=1)), {"position", "ruling"}),
    "tree_search": (job(1, alone("tree_search", depth=2, width=1)), {"propose", "score", "conclude"}),
    "subplan": (job(1, alone("subplan")), {"subplan", "call", "combine"}),
}


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_a_strategy_killed_after_each_reply_and_tool_result_pays_for_none_again(api, outside, fleet, strategy):
    whole, purposes = STRATEGIES[strategy]
    outside.script = strategy_script(outside)
    window = {"context_tokens": 2048} if strategy in ("call in parts", "reduce") else {}
    deaths, endings = [], []
    for thread, points in (("calm", []), ("job", ["after:reply", "after:tool_result", "after:action_outcome"])):
        await api.start(whole | {"thread_id": thread, "concurrency": 2})
        deaths += [fired async for fired in see_through(api, outside, fleet, thread, points, **window)]
        endings.append(await ending_of(api, outside, thread))

    calm, crashed = endings
    assert calm.outcome["status"] == "succeeded"
    assert {purpose for *_, purpose in calm.recorded} == purposes
    assert deaths.count("after:reply") >= calm.requests / 2 > 1  # two replies may share a write
    assert_as_undisturbed(crashed, calm, most_lost=len(deaths))
