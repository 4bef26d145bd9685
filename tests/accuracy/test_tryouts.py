from support.jobs import granted
from support.tickets import LABEL, STRONG, edit, judge, route, tickets_job, wrong_about


async def tried(api, change):
    started = await api.control("tryouts", {"step": "label", "change": change})
    await api.rests("succeeded", started["id"])
    return await api.ok("GET", f"/v1/runs/job/tryouts/{started['id']}")


async def test_a_tryout_asks_only_judged_rows_and_adopting_it_only_the_others(api, outside):
    outside.script = wrong_about(*range(0, 20, 2))
    await api.finish(tickets_job(20, LABEL, route(outside, key="{{ key }}"), tools=granted()))
    refusal = await api.http.post("/v1/runs/job/tryouts", json={"change": {"model": STRONG}})
    assert (refusal.status_code, refusal.json()["code"]) == (409, "nothing_judged")
    await judge(api, ["t0", "t1"])

    worded = await tried(api, {"action": "Name the topic."})
    assert worded["fields"]["topic"]["tried"] == {"right": 2, "wrong": 0, "audit": None}
    assert "no random sample" in worded["fields"]["topic"]["sentence"] and len(outside.asked) == 22

    audit = await api.control("audits", {"size": 12})
    await judge(api, audit["open"])
    judged, table = {*audit["keys"], "t0", "t1"}, await api.outputs("label")
    stronger = await tried(api, {"model": STRONG})

    assert {f"t{each.number}" for each in outside.asked[22:]} == judged and len(outside.asked) == 22 + len(judged)
    figures, wrong = stronger["fields"]["topic"], sum(int(key[1:]) % 2 == 0 for key in judged)
    assert (figures["today"]["wrong"], figures["tried"]["wrong"], figures["mended"]) == (wrong, 0, wrong)
    assert figures["tried"]["audit"]["of"] == 12 and figures["tried"]["audit"]["low"] > figures["today"]["audit"]["low"]
    assert stronger["row_cost_tried"]["cost_usd"] > 10 * stronger["row_cost_today"]["cost_usd"]
    assert (await api.outputs("label"), len(outside.received)) == (table, 20)

    await api.control(f"tryouts/{stronger['id']}/adopt")
    run = await api.rests("succeeded")
    assert (run["revision"], len(outside.asked), len(outside.received)) == (2, 42, 20)
    assert (await api.list("items", step="label", key="t0"))[0]["cells"]["topic"]["claimed"] == "billing"
    assert (await api.http.post(f"/v1/runs/job/tryouts/{worded['id']}/adopt")).status_code == 409


async def test_the_steps_before_it_are_not_paid_for_again(api, outside):
    outside.script = wrong_about(0)
    first = LABEL | {"id": "first", "fields": [{"name": "gist"}]}
    await api.finish(tickets_job(8, first, second := LABEL | {"for_each": "first"}))
    await judge(api, ["t0", "t5"])

    found = await tried(api, {"action": "Name the topic."})

    assert sorted(each.number for each in outside.asked[16:]) == [0, 5] and found["fields"]["topic"]["mended"] == 1
    assert len(await edit(api, outside, plan={"steps": [first, second | {"action": "Name the topic."}]})) == 6
