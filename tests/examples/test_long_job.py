"""A stocktake of 120 steps: a supervisor, one more for each of 7 aisles, and 16 shelves in each aisle."""

import json
import re
from collections import Counter

from support.fleet import Fleet
from support.site import quick_settings

WINDOW = 8000
AISLES, SHELVES = range(1, 8), range(1, 17)
COUNT = {"fields": [{"name": "total", "type": "integer"}, {"name": "remarks"}]}
JOB = {
    "goal": "Take stock.",
    "plan": {"steps": [{"id": "stock", "action": "Count the warehouse.", "strategy": "subplan"} | COUNT]},
    "memory": False,
}
# While the plan still grows, with replies received but not recorded, and while the shelves are being counted.
KILLS = ("after:children:4", "before:reply:5", "after:item_outcome:4")


def shelf_step(aisle, shelf):
    """Every second shelf holds as much as the one before it, and more."""
    needs = [f"shelf_{shelf - 1}"] if shelf % 2 == 0 else []
    return {"id": f"shelf_{shelf}", "action": f"Add {100 * aisle + shelf} boxes.", "depends_on": needs} | COUNT


def answer(asked):
    """Made from the request alone, so a total is right only if its parts were shown. No two calls get the same."""
    if "steps" in asked.wants:
        if aisle := re.search(r"Task: Count aisle (\d+)", asked.text):
            return {"steps": [shelf_step(int(aisle[1]), shelf) for shelf in SHELVES]}
        return {
            "steps": [
                {"id": f"aisle_{n}", "action": f"Count aisle {n}.", "strategy": "subplan"} | COUNT for n in AISLES
            ]
        }
    total = sum(map(int, re.findall(r'(?:Task: Add |total"?: ?)(\d+)', asked.text)))
    task = re.search(r"Task: (.*)", asked.text)[1]
    if "notes" in asked.wants:
        return {"notes": f"total: {total} ({task})"}
    return {"total": total, "remarks": task + " The boxes are dry and in order." * 70}


async def recorded(api, thread):
    return [call["reply"]["message"]["content"] for call in await api.list("calls", thread) if call["kind"] == "model"]


async def finished(api, outside, thread):
    """Waits for the top supervisor's last call first, since polling 120 steps would slow the worker down."""
    before = len(outside.asked)
    await outside.until(lambda: any("total" in a.wants and "warehouse" in a.text for a in outside.asked[before:]))
    return await api.rests("succeeded", thread)


async def outputs(api, thread):
    return {item["step"]: item["output"] for item in await api.list("items", thread)}


async def test_120_steps_on_three_levels_finish_across_three_kills(launch, database, outside, tmp_path):
    outside.script = answer
    api = await launch(worker=False, context_tokens=WINDOW)
    async with Fleet(quick_settings(database, outside) | {"context_tokens": WINDOW}, tmp_path) as fleet:
        await api.start(JOB | {"thread_id": "killed"})
        at_kills = []
        for point in KILLS:
            await fleet.crash(point)
            assert (await api.run("killed"))["status"] == "running"
            at_kills.append((await recorded(api, "killed"), len(outside.asked)))
        fleet.spawn()
        killed = await finished(api, outside, "killed")
        requested = [json.dumps(answer(asked)) for asked in outside.asked]
        await api.start(JOB | {"thread_id": "calm"})
        calm = await finished(api, outside, "calm")

    assert Counter(step["id"].count("/") for step in killed["steps"]) == {0: 1, 1: 7, 2: 112}
    boxes = sum((100 * aisle + shelf) * (2 if shelf % 2 else 1) for aisle in AISLES for shelf in SHELVES)
    assert killed["result"]["total"] == boxes
    assert killed["result"] == calm["result"]
    assert await outputs(api, "killed") == await outputs(api, "calm")

    for replies, asked_by_then in at_kills:
        assert replies
        assert set(replies) <= set(requested[:asked_by_then])
        assert not set(replies) & set(requested[asked_by_then:])
    assert set(Counter(await recorded(api, "killed")).values()) == {1}

    assert sum(map(len, set(requested))) // 4 > 5 * WINDOW  # far more was written than any request could hold
    assert max(asked.size for asked in outside.asked) <= WINDOW
