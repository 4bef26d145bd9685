from support.acting import the_question
from support.jobs import granted, post
from support.outside import http_error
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


async def test_a_tryout_counts_as_the_audit_does_also_a_slight_correction_and_a_failed_row(api, outside):
    def script(asked):
        fails = asked.number == 2 and LABEL["action"] in asked.text
        return http_error(400, "No.", code="content_filter") if fails else {"topic": "billing"}

    outside.script = script
    await api.finish(tickets_job(3, LABEL | {"fields": [{"name": "topic"}]}), "partial")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "label", "key": "t0", "cells": {"topic": "Billing"}})
    await api.rests("partial")
    audit = await api.control("audits")
    gold = [{"id": key, "topic": "BILLING"} for key in ("t1", "t2")]
    audited = (await api.control(f"audits/{audit['id']}/gold", {"rows": gold}))["fields"]["topic"]

    figures = (await tried(api, {"action": "Name the topic."}))["fields"]["topic"]

    today = figures["today"]["audit"]
    assert (today["right"], today["of"]) == (audited["right"], audited["of"]) == (1, 3)
    assert (figures["tried"]["right"], figures["mended"], figures["broken"]) == (2, 1, 0)


async def test_a_tryout_sends_no_action_of_an_earlier_step_unasked(api, outside):
    outside.script, outside.receiver = wrong_about(), lambda _: http_error(400, "No")
    announce = post(outside, for_each=None, args={"method": "POST", "url": outside.url})
    await api.finish(tickets_job(1, announce, LABEL | {"depends_on": ["post"]}, tools=granted()), "partial")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "label", "key": "t0", "confirm": ["topic"]})

    started = await api.control("tryouts", {"step": "label", "change": {"model": STRONG}})

    await the_question(api, "tool", started["id"])
    assert len(outside.actions) == 1
