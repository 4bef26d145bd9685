"""What a run left behind, and the promises that hold between a disturbed run and an undisturbed one."""

import json
from collections import Counter
from dataclasses import dataclass

from .api import AT_REST
from .site import sql

ENDED = ("succeeded", "partial", "failed", "cancelled")
RECEIPT = {"status": 200, "body": {"ok": True}}


@dataclass
class Ending:
    outcome: dict  # all that a user gets
    recorded: Counter  # paid replies, by step, item and purpose
    events: Counter
    actions: Counter  # as the receiver saw them
    requests: int  # as the model server saw them
    usage: dict


def events_of(database, thread="job"):
    statement = "SELECT e.type, e.data FROM events e JOIN runs r ON r.id = e.run_id WHERE thread_id = %s ORDER BY e.id"
    return sql(database, statement, thread)


def _output(item):
    """An action whose answer was lost says who confirmed it, in place of the receipt."""
    return RECEIPT if "confirmed_by" in (item["output"] or {}) else item["output"]


async def ending_of(api, outside, thread="job"):
    """Takes what `outside` has seen as this run's, and empties it for the next."""
    run, items = await api.run(thread), await api.list("items", thread)
    statuses = Counter((item["step"], item["status"]) for item in items)
    for step in run["steps"]:
        counted = {status: step[status] for name, status in statuses if name == step["id"]}
        assert counted == {status: n for (name, status), n in statuses.items() if name == step["id"]}, step
        assert step["total"] == sum(counted.values()), step
    ending = Ending(
        outcome={
            "status": run["status"],
            "result": run["result"],
            "items": {(i["step"], i["key"]): (i["status"], _output(i), i["evidence"]) for i in items},
            "artifacts": {each["name"]: await api.artifact(each["name"], thread) for each in run["artifacts"]},
        },
        recorded=Counter(
            (call["step"], None if call["step"].startswith("@") else call["key"], call["purpose"])
            for call in await api.list("calls", thread)
            if call["kind"] == "model" and not call["reused"]
        ),
        events=Counter(
            (event["type"], event["data"].get("step"), event["data"].get("key"))
            for event in events_of(api.services.db.url, thread)
            if not event["type"].startswith(("run.", "approval."))
        ),
        actions=Counter(json.dumps(action.body, sort_keys=True) for action in outside.actions),
        requests=len(outside.asked),
        usage=run["usage"],
    )
    outside.asked.clear()
    outside.received.clear()
    return ending


def assert_same(found, expected, complaint):
    pairs = {key: (found.get(key), expected.get(key)) for key in (*found, *expected)}
    differing = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    assert not differing, f"{complaint}. Found and expected: {differing}"


def assert_as_undisturbed(ending, calm, *, most_lost):
    assert_same(ending.actions, calm.actions, "An action was repeated or dropped")
    assert_same(ending.outcome["items"], calm.outcome["items"], "Items differ")
    assert_same(ending.outcome, calm.outcome, "The result differs")
    assert_same(ending.events, calm.events, "An event is missing or repeated")
    # A reply that was bought a second time would be in the journal twice, even under a prompt that had drifted.
    assert_same(ending.recorded, calm.recorded, "A recorded reply was paid for again")
    assert ending.usage["calls"] == calm.requests, f"The usage counts other calls than were recorded: {ending.usage}"
    lost, charged = ending.requests - calm.requests, ending.usage["unconfirmed_calls"]
    assert lost <= charged <= most_lost, f"{lost} calls were lost and {charged} charged; {most_lost} were in flight."


async def answer_truthfully(api, outside, approval):
    """As a person who allows every action, and looks at the receiver when one is in doubt."""
    if approval["kind"] != "in_doubt":
        return await api.decide(approval, "approve")
    arrived = any(action.key == approval["request"]["idempotency_key"] for action in outside.actions)
    return await api.decide(approval, "done" if arrived else "redo")


async def answer_until_the_end(api, outside, thread="job"):
    while (run := await api.until(lambda run: run["status"] in AT_REST, thread))["status"] == "waiting":
        for approval in await api.pending(thread):
            await answer_truthfully(api, outside, approval)
    return run


def hold(gate):
    """A script or a receiver that gives its default answer once the event is set."""

    async def held(_):
        await gate.wait()

    return held
