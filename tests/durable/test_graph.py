"""The graph and its checkpoints, across crashes, retries and new code."""

import asyncio
import itertools
from collections import Counter

from support.api import eventually, step_of
from support.endings import answer_truthfully, assert_as_undisturbed, ending_of, events_of
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import call_tool, never

from .patches import NEW_WORDS

AGENT = {"id": "agent", "action": "Order a crate.", "strategy": "react", "tools": ["http_request"]}


def order_then_finish(outside, asked):
    if any(message["role"] == "tool" for message in asked.body["messages"]):
        return call_tool("finish", text="Ordered.")
    return call_tool("http_request", method="POST", url=f"{outside.url}/hook", json={"crates": 1})


async def test_a_run_that_crashed_before_its_first_checkpoint_starts_from_its_stored_request(api, outside, fleet):
    await api.start(job(2))
    await fleet.crash("before:checkpoint:1")
    assert ((await api.run())["status"], await api.list("history")) == ("running", [])

    fleet.spawn()
    await api.rests("succeeded")
    assert await api.outputs("extract") == {"n0": {"about": "answer 0"}, "n1": {"about": "answer 1"}}
    assert (await api.list("history"))[0]["values"]["goal"] == "Tabulate the notes."


async def test_the_graph_is_entered_rightly_wherever_its_checkpoints_stand(api, outside, fleet):
    """Each worker lasts one checkpoint write longer than the last, through the start, an interrupt and the end."""

    async def rests_or_dies():
        status = (await api.run(thread))["status"]
        return worker.dead or status not in ("queued", "running")

    endings, stood_before = [], set()
    for thread, lives in (("calm", itertools.repeat(1000)), ("job", itertools.count(1))):
        await api.start(job(1, EXTRACT, SAVE, post(outside), tools=granted("always"), thread_id=thread))
        while (await api.run(thread))["status"] != "succeeded":
            worker = fleet.spawn(crash_at=f"after:checkpoint:{next(lives)}")
            await eventually(rests_or_dies)
            await worker.kill()
            await fleet.bury(worker)
            fleet.sql("UPDATE runs SET takeovers = 0")  # or so many deaths in a row would be a crash loop
            if worker.fired:
                stood_before.update((await api.list("history", thread))[0]["next"])
            if (await api.run(thread))["status"] == "waiting":
                await answer_truthfully(api, outside, *await api.pending(thread))
        endings.append(await ending_of(api, outside, thread))

    assert stood_before >= {"plan", "execute", "reflect"}
    assert_as_undisturbed(endings[1], endings[0], most_lost=len(fleet.started))


async def test_an_item_that_is_tried_again_and_crashes_meanwhile_is_announced_and_counted_once(
    api, outside, fleet, database
):
    outside.script = lambda asked: "No JSON." if asked.number == 1 and "turned down" not in asked.text else None
    await api.start(job(3, concurrency=1))
    for point in ("before:item_outcome:1", "after:item_outcome:1", "after:reply:1", "before:item_outcome:1"):
        await fleet.crash(point)
    fleet.spawn()
    run = await api.rests("succeeded")

    announced = Counter((each["type"], each["data"]["key"]) for each in events_of(database) if "key" in each["data"])
    assert announced == {("item.succeeded", key): 1 for key in ("n0", "n1", "n2")}
    assert [item["attempts"] for item in await api.list("items")] == [1, 2, 1]
    assert (step_of(run, "extract")["succeeded"], step_of(run, "extract")["total"]) == (3, 3)
    assert (run["usage"]["calls"], len(outside.asked)) == (4, 4)


async def test_after_a_deploy_a_changed_prompt_is_asked_anew_and_its_done_action_is_not_repeated(api, outside, fleet):
    outside.script = lambda asked: order_then_finish(outside, asked)
    await api.start(job(1, AGENT, tools=granted("unattended")))
    await fleet.crash("after:tool_result:1")
    assert [call["kind"] for call in await api.list("calls")] == ["model", "tool"]

    fleet.spawn("durable.patches:change_the_prompts")
    await api.rests("succeeded")
    assert await api.outputs("agent") == {"agent": {"text": "Ordered."}}
    assert [NEW_WORDS in asked.text for asked in outside.asked] == [False, True, True]
    assert len(outside.actions) == 1


async def test_an_agent_whose_new_prompt_leaves_out_an_action_in_doubt_does_not_succeed_unasked(api, outside, fleet):
    def script(asked):
        return call_tool("finish", text="No need.") if NEW_WORDS in asked.text else order_then_finish(outside, asked)

    outside.script = script
    await api.start(job(1, AGENT, tools=granted("unattended")))
    await fleet.crash("before:action_outcome:1")

    fleet.spawn("durable.patches:change_the_prompts")
    await api.rests("waiting")
    assert [approval["kind"] for approval in await api.pending()] == ["in_doubt"]


async def test_an_action_that_outlasts_its_items_last_attempt_is_put_to_a_person(launch, outside):
    outside.receiver = never
    api = await launch(tool_timeout=2)
    await api.finish(job(1, EXTRACT, post(outside, timeout_seconds=1, max_attempts=1), tools=granted()), "waiting")

    assert [approval["kind"] for approval in await api.pending()] == ["in_doubt"]
    assert len(outside.actions) == 1


async def test_an_agent_outlives_the_node_that_started_it_and_takes_no_checkpoints_of_its_own(launch, outside, fleet):
    async def script(asked):
        if not asked.tools:
            await outside.until(lambda: any(each.tools for each in outside.asked))
            return None
        await api.until(lambda run: step_of(run, "save")["succeeded"])
        return order_then_finish(outside, asked)

    outside.script, api = script, await launch()
    await api.finish(job(1, EXTRACT, SAVE, AGENT, tools=granted("unattended")))

    assert sum("reflect" in checkpoint["next"] for checkpoint in await api.list("history")) > 1
    assert fleet.sql("SELECT DISTINCT checkpoint_ns FROM checkpoints") == [{"checkpoint_ns": ""}]


async def test_a_replan_lets_calls_land_first_and_each_result_names_the_version_that_made_it(launch, outside):
    async def script(asked):
        if "remove" in asked.wants:
            assert outside.asked[0].answered
            return {"reason": "As asked.", "steps": [EXTRACT | {"action": "Name the subject."}], "remove": []}
        if asked.number == 0:
            await api.control("replan", {"instruction": "Name the subject from now on."})
            await eventually(heading_for_replan)
            await asyncio.sleep(0.1)  # time in which a replan that did not wait would ask

    async def heading_for_replan():
        return (await api.list("history"))[0]["next"] == ["replan"]

    outside.script, api = script, await launch()
    await api.finish(job(2, concurrency=1))

    assert [item["version"] for item in await api.list("items")] == [1, 2]
    assert [asked.number for asked in outside.asked if "about" in asked.wants] == [0, 1]
