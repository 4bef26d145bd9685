"""review, debate, tree_search and subplan."""

import asyncio
import re

from support.api import step_of
from support.jobs import granted, job
from support.outside import call_tool


def step(strategy, **more):
    return {"id": "work", "action": "Name the barge.", "strategy": strategy, "on_failure": "continue"} | more


async def test_a_draft_goes_back_with_the_reviewers_reasons(api, outside):
    def script(asked):
        if "accepted" in asked.wants:
            return {"problems": ["Too plain."], "accepted": "Heron" in asked.text}
        return {"text": "Heron" if "Too plain." in asked.text else "Boat"}

    outside.script = script
    run = await api.finish(job(0, step("review", roles=["You are a poet.", "You are an editor."])))
    assert run["result"] == {"text": "Heron"}
    assert [asked.text.split(".")[0] for asked in outside.asked] == ["You are a poet", "You are an editor"] * 2


async def test_review_is_bounded(api, outside):
    outside.script = lambda asked: {"problems": ["No."], "accepted": False} if "accepted" in asked.wants else None
    await api.finish(job(0, step("review", rounds=1)), "partial")
    assert ((await api.list("items"))[0]["error"]["code"], len(outside.asked)) == ("not_accepted", 4)


async def test_a_debate_opens_independently_and_records_the_dissent(api, outside):
    async def script(asked):
        if "dissent" in asked.wants:
            return {"dissent": ["Voice 2 prefers Otter."], "answer": {"text": "Heron"}}
        await outside.until(lambda: len(outside.asked) >= 3)  # none answers until all three have been asked
        return {"reasons": ["It fits."], "position": "Otter" if "voice 2" in asked.text else "Heron", "changed": True}

    outside.script = script
    assert (await api.finish(job(0, step("debate", rounds=1))))["result"] == {"text": "Heron"}
    assert ["Otter" in asked.text for asked in outside.asked] == [False] * 3 + [True] * 4
    assert (await api.list("items"))[0]["evidence"]["@debate"]["dissent"] == ["Voice 2 prefers Otter."]


def searching(scores):
    def script(asked):
        path = re.findall(r"\d\. (go\w*)", asked.text.partition("moves so far")[2].partition("</material>")[0])
        moves = [(path or ["go"])[-1] + turn for turn in "LR"]
        if "moves" in asked.wants:
            return {"moves": moves}
        if "scores" in asked.wants:
            return {"scores": [{"why": "", "score": scores(move), "complete": scores(move) == 10} for move in moves]}
        return {"text": path[-1]}

    return script


async def test_tree_search_backtracks_from_a_dead_end(api, outside):
    scores = {"goL": 9, "goR": 5, "goLL": 9, "goLR": 8, "goRL": 6, "goRLR": 10}
    outside.script = searching(lambda move: scores.get(move, 0))
    assert (await api.finish(job(0, step("tree_search", width=2, depth=4))))["result"] == {"text": "goRLR"}
    assert (await api.list("items"))[0]["evidence"]["@search"]["moves"] == ["goR", "goRL", "goRLR"]


async def test_tree_search_keeps_to_its_calls(api, outside):
    outside.script = searching(lambda _: 6)
    await api.finish(job(0, step("tree_search", width=2, depth=10, max_calls=8)))
    assert len(outside.asked) == 7


CHILDREN = [
    {"id": "left", "action": "Look left."},
    {"id": "right", "action": "Look right."},
    {"id": "join", "action": "Join {{ steps.left.text }}.", "depends_on": ["right"]},
]


async def test_children_run_side_by_side_show_in_the_status_and_free_the_supervisors_slot(api, outside):
    async def script(asked):
        if "Task: Look" in asked.text:
            await outside.until(lambda: sum("Task: Look" in each.text for each in outside.asked) == 2)
            return {"text": "seen " * 20_000 if "right." in asked.text else "a quay"}
        return {"steps": CHILDREN} if "steps" in asked.wants else None

    outside.script = script
    run = await api.finish(job(0, step("subplan"), concurrency=2))
    assert [(each["id"], each["parent"]) for each in run["steps"][1:]] == [
        (f"work/{c['id']}", "work") for c in CHILDREN
    ]
    assert any("Join a quay." in asked.text for asked in outside.asked)
    assert "a quay" in outside.asked[-1].text and len(outside.asked[-1].text) < 20_000
    assert run["usage"]["calls"] == 5


async def test_each_item_of_a_subplan_has_its_own_children_which_see_it(api, outside):
    outside.script = lambda asked: {"steps": CHILDREN[:1]} if "steps" in asked.wants else None
    run = await api.finish(job(3, step("subplan", for_each="notes")))
    assert await api.outputs("work[n2]/left") == {"left": {"text": "answer 2"}}
    assert step_of(run, "work")["succeeded"] == 3


async def test_children_get_no_wider_grants(api, outside):
    post = {
        "id": "post",
        "action": "Post.",
        "strategy": "tool",
        "tool": "http_request",
        "args": {"method": "POST", "url": outside.url},
    }
    outside.script = lambda asked: (
        {"steps": CHILDREN[:1] if "not among" in asked.text else [post]} if "steps" in asked.wants else None
    )
    await api.finish(job(0, step("subplan"), tools=granted(), thread_id="unlisted"))
    await api.finish(job(0, step("subplan", tools=["http_request"]), tools=granted()), "waiting")
    assert ([approval["step"] for approval in await api.pending()], outside.actions) == (["work/post"], [])


async def test_subplans_nest_to_a_bound_and_share_the_budget_of_steps(api, outside):
    deeper = {"steps": [{"id": "down", "action": "Go down.", "strategy": "subplan"}]}
    outside.script = lambda a: (
        ({"steps": CHILDREN} if "levels deep" in a.text else deeper) if "steps" in a.wants else None
    )
    run = await api.finish(job(0, step("subplan"), budget={"max_steps": 4}), "paused")
    assert "max_steps" in run["reason"]["message"]
    await api.control("resume", {"budget": {"max_steps": 5}})
    assert step_of(await api.rests("succeeded"), "work/down/join")["succeeded"] == 1


async def test_a_retried_child_is_combined_again(api, outside):
    outside.script = lambda a: (
        {"steps": CHILDREN[:2]} if "steps" in a.wants else "junk" if "Task: Look left" in a.text else None
    )
    await api.finish(job(0, step("subplan"), {"id": "after", "action": "Use {{ steps.work.text }}."}), "partial")
    before = len(outside.asked)
    outside.script = lambda asked: {
        "text": "a heron" if "Task: Look left" in asked.text else str("a heron" in asked.text)
    }
    await api.control("retry")
    await api.rests("succeeded")
    assert len(outside.asked) == before + 3 and "Use True." in outside.asked[-1].text


async def test_a_child_that_is_corrected_while_its_supervisor_combines_is_combined_again(api, outside):
    corrected = asyncio.Event()

    async def script(asked):
        if "You are a supervisor. The material" in asked.text:
            await corrected.wait()
            return {"text": str("a heron" in asked.text)}
        return {"steps": CHILDREN[:1]} if "steps" in asked.wants else None

    outside.script = script
    await api.start(job(0, step("subplan")))
    await outside.until(lambda: len(outside.asked) == 3)
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "work/left", "key": "left", "output": {"text": "a heron"}})
    await api.until(lambda run: step_of(run, "work/left")["status"] == "succeeded")
    corrected.set()
    await api.rests("succeeded")
    assert (await api.outputs("work"), len(outside.asked)) == ({"work": {"text": "True"}}, 4)


async def test_a_supervisor_that_asks_for_help_goes_on_once_its_child_is_corrected(api, outside):
    def script(asked):
        if "You are a supervisor. The material" in asked.text:
            return {"text": "Seen."} if "a heron" in asked.text else "junk"
        return {"steps": CHILDREN[:1]} if "steps" in asked.wants else None

    outside.script = script
    await api.finish(job(0, step("subplan", on_failure="ask", max_attempts=1)), "waiting")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "work/left", "key": "left", "output": {"text": "a heron"}})
    await api.rests("succeeded")
    assert await api.outputs("work") == {"work": {"text": "Seen."}}


async def test_an_agent_resolves_a_conflict_over_an_artifact(api, outside):
    first = {
        "id": "first",
        "action": "Write.",
        "strategy": "tool",
        "tool": "write_file",
        "args": {"name": "a.md", "content": "one"},
    }
    replies = iter(
        [
            call_tool("write_file", name="a.md", content="two"),
            call_tool("write_file", name="a.md", content="one, two", replaces=1),
            call_tool("finish", text="Merged."),
        ]
    )
    outside.script = lambda _: next(replies)
    await api.finish(job(0, first, step("react", tools=["write_file"], depends_on=["first"])))
    assert "replaces=1" in outside.asked[1].text
    assert await api.artifact("a.md") == "one, two"
