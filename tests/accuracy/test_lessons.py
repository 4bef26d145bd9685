"""Corrections teach."""

import asyncio
import json

from perdure.core.store.database import many
from support.tickets import LABEL, WORDS, adding, edit, judge, ticket, tickets_job, truth, wrong_about

NARROW = LABEL | {"show": ["item.text"]}


async def test_a_new_row_is_shown_like_rows_as_far_as_show_allows(api, outside):
    outside.script = wrong_about(0)
    await api.finish(tickets_job(6))
    await judge(api, ["t0", "t1"])
    await edit(api, outside, plan={"steps": [NARROW]})

    (asked,) = await edit(api, outside, **adding(ticket(6)))

    assert asked.examples[-1] == (ticket(0)["text"], {"topic": "billing"}) and "secret" not in asked.text
    assert [message["role"] for message in asked.body["messages"]][-3:] == ["user", "assistant", "user"]
    assert not any(f"#{each.number}#" in text for each in outside.asked for text, _ in each.examples)
    assert await edit(api, outside, plan={"steps": [NARROW | {"checks": ["output.topic"]}]}) == []

    await edit(api, outside, inputs={"tickets": {"items": [ticket(9)]}})
    assert outside.asked[-1].examples[-1][0] == ticket(0)["text"]  # a row that is gone still teaches
    await edit(api, outside, remove={"tickets": ["t0"]})
    (asked,) = await edit(api, outside, **adding(ticket(12)))
    assert "#0#" not in asked.text
    assert not await api.services.db.read(many, "SELECT FROM calls WHERE strpos(reply::text, '#0#') > 0")

    (asked,) = await edit(api, outside, plan={"steps": [NARROW | {"learn": False}]}, **adding(ticket(15)))
    assert asked.examples == []


async def test_a_twin_takes_the_correction_and_follows_it(api, outside):
    outside.script = wrong_about(0)
    twin = ticket(0) | {"customer": "another"}
    await api.finish(tickets_job(0, NARROW, inputs={"tickets": {"items": [ticket(0), twin | {"id": "old"}]}}))
    await judge(api, ["t0"])

    assert await edit(api, outside, **adding(twin | {"id": "new"})) == []
    await edit(api, outside, plan={"steps": [NARROW | {"fields": [*LABEL["fields"], {"name": "team"}]}]})

    async def topics():
        await api.rests("succeeded")
        return {
            item["key"]: (item["output"]["topic"], item["cells"]["topic"].get("taken_from"))
            for item in await api.list("items")
        }

    assert await topics() == {"t0": ("billing", None), "old": ("delivery", None), "new": ("billing", "t0")}
    assert "taken from the corrected row t0" in (await api.http.get("/v1/runs/job/table?review=true")).text
    calls = len(outside.asked)
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "label", "key": "t0", "cells": {"topic": "login"}})
    assert (await topics())["new"] == ("login", "t0")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "label", "key": "t0", "revert": ["topic"]})
    assert (await topics())["new"] == ("delivery", None) and len(outside.asked) == calls


async def test_a_correction_while_a_row_is_unfinished_does_not_make_it_pay_again(api, outside):
    script, gate = wrong_about(0), asyncio.Event()

    async def held(asked):
        if "passed" in asked.wants:
            return {"reason": "Fine.", "passed": True}
        if asked.number in (3, 6):
            await gate.wait()
        return script(asked)

    outside.script = held
    await api.finish(tickets_job(3, step := LABEL | {"judge": True}))
    for number, key, plan in [(3, "t0", None), (6, "t3", [step | {"max_attempts": 2}])]:
        gate.clear()
        await api.control("edit", adding(ticket(number)))
        await outside.until(lambda number=number: outside.asked[-1].number == number)
        await api.control("pause")
        gate.set()
        await api.rests("paused")
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "label", "key": key, "cells": {"topic": "login"}})
        await api.control(*(("edit", {"plan": {"steps": plan}}) if plan else ("resume",)))
        await api.rests("succeeded")
        assert [each.wants for each in outside.asked if each.number == number] == [{"topic"}, {"reason", "passed"}]


async def test_a_long_document_teaches_by_its_passages_and_a_batch_shares_its_examples(api, outside):
    def answer(asked):
        each = {"law": "Ohio", "party": "Nobody"}
        return {"answers": [{"item": n, "answer": each} for n in (1, 2)]} if "answers" in asked.wants else each

    def contract(n):
        return f"Supply contract #{n}#. " + "Filler words. " * 300 + "The laws of Utah govern it. " + "More. " * 300

    outside.script = answer
    step = LABEL | {"fields": [{"name": "law"}, {"name": "party"}], "batch": 2}
    files = [await api.upload(f"{n}.txt", contract(n).encode()) for n in range(4)]
    await api.finish(tickets_job(0, step, inputs={"tickets": {"files": files[:2]}}))
    await api.ok(
        "PATCH", "/v1/runs/job/items", {"step": "label", "key": "0.txt", "cells": {"law": "Utah", "party": "Acme"}}
    )

    (asked,) = await edit(api, outside, add={"tickets": {"files": files[2:]}})

    ((text, values),) = asked.examples
    assert values == {"law": "Utah"} and "The laws of Utah govern it." in text and len(text) < 1300


async def test_one_action_asks_again_for_the_rows_with_the_same_mistake(api, outside):
    def script(asked):
        taught = [values for text, values in asked.examples if WORDS["billing"] in text]
        is_billing = truth(asked.number) == "billing"
        return (taught[-1] if taught else {"topic": "login"}) if is_billing else {"topic": truth(asked.number)}

    outside.script = script
    await api.finish(tickets_job(12))
    assert (await api.control("reask"))["keys"] == []
    await judge(api, ["t0"])

    preview = await api.control("reask", {"dry_run": True})
    assert (preview["keys"], len(outside.asked)) == (["t3", "t6", "t9"], 12) and preview["cost_usd"] > 0
    await api.control("reask")
    await api.rests("succeeded")

    assert await api.outputs("label") == {f"t{n}": {"topic": truth(n)} for n in range(12)} and len(outside.asked) == 15
    assert (await api.control("reask", {"dry_run": True}))["keys"] == []


async def test_a_corrected_row_stands_though_a_new_wording_fails_on_it(api, outside):
    outside.script = wrong_about(0)
    await api.finish(tickets_job(1))
    await judge(api, ["t0"])
    outside.script = lambda _: json.dumps({"topic": "no such"})

    assert await edit(api, outside, plan={"steps": [LABEL | {"action": "Guess."}]})

    assert await api.outputs("label") == {"t0": {"topic": "billing"}}
    assert (await api.control("score", {"run": "job"}))["by_field"] == {}  # the earlier wording's answer is not its own
