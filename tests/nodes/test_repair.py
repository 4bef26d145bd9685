"""Reflection and replanning climb only as far as needed, and keep finished work."""

import asyncio
from collections import Counter

from support.acting import replans, send, the_question
from support.api import eventually, step_of
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import never

REFLECTED = EXTRACT | {"on_failure": "reflect", "max_attempts": 1}


def verdict(name, message="Because."):
    return {"reason": "Seen.", "verdict": name, "message": message}


def patch(*steps, remove=(), **more):
    return {"reason": "Mended.", "steps": steps, "remove": remove} | more


def supervising(item, verdicts=(), patches=(), finals=()):
    verdicts, patches, finals = list(verdicts), list(patches), list(finals)

    def script(asked):
        if "message" in asked.wants:
            return verdicts.pop(0)
        if "remove" in asked.wants:
            return patches.pop(0)
        return finals.pop(0) if "verdict" in asked.wants else item(asked)

    return script


def paid(outside):
    return Counter(asked.number for asked in outside.asked if "about" in asked.wants)


def second_fails_without(words):
    return lambda asked: "junk" if asked.number == 1 and words not in asked.text else None


async def test_a_retry_with_a_hint_is_the_first_rung(api, outside):
    outside.script = supervising(second_fails_without("footer"), [verdict("retry", "Look in the footer.")])
    await api.finish(job(3, REFLECTED, SAVE))
    assert paid(outside) == {0: 1, 1: 2, 2: 1}


async def test_a_replan_mends_the_step_and_redoes_only_its_failed_items(api, outside):
    mended = REFLECTED | {"action": "Read the footer."}
    outside.script = supervising(second_fails_without("footer"), [verdict("replan_step")], [patch(mended)])
    await api.finish(job(3, REFLECTED, SAVE))
    assert paid(outside) == {0: 1, 1: 2, 2: 1}
    assert [item["version"] for item in await api.list("items", step="extract")] == [1, 2, 1]
    latest = (await api.list("plans"))[-1]
    assert (latest["reason"], latest["changes"]["changed"]) == ("Mended.", ["extract"])


async def test_a_new_field_is_asked_of_the_succeeded_items_too(api, outside):
    wider = REFLECTED | {"fields": [{"name": "about"}, {"name": "footer"}]}
    outside.script = supervising(second_fails_without("footer"), [verdict("replan_step")], [patch(wider)])
    await api.finish(job(3, REFLECTED, SAVE))
    assert paid(outside) == {0: 1, 1: 2, 2: 1}
    assert sorted(asked.number for asked in outside.asked if asked.wants == {"footer"}) == [0, 2]
    assert (await api.artifact("notes.csv")).startswith("key,about,footer")


async def test_the_ladder_ends_at_a_person_whose_answer_steers_the_replan(api, outside):
    verdicts = [verdict("retry"), verdict("replan_step"), verdict("replan_all"), verdict("ask", "What now?")]
    patches = [patch(REFLECTED | {"action": action}) for action in ("Try this.", "Try that.", "Read the footer.")]
    outside.script = supervising(second_fails_without("footer"), verdicts, patches)
    await api.finish(job(2, REFLECTED), "waiting")
    offered = [asked.schema["properties"]["verdict"]["enum"] for asked in outside.asked if "message" in asked.wants]
    assert [options[0] for options in offered] == ["retry", "replan_step", "replan_all", "go_on"]
    await api.decide((await api.pending())[0], "answer", answer="It is in the margin.")
    await api.rests("succeeded")
    assert "It is in the margin." in [asked for asked in outside.asked if "remove" in asked.wants][-1].text


async def test_a_replan_may_not_touch_finished_steps_or_lift_a_confirmation(api, outside):
    query = {
        "id": "count",
        "action": "Count.",
        "strategy": "tool",
        "tool": "query",
        "args": {"sql": "select x from extract"},
    }
    gated = {"id": "gated", "action": "Say.", "depends_on": ["count"], "confirm": True}
    mended = [
        query | {"args": {"sql": "select count(*) n from extract"}},
        gated | {"confirm": False, "action": "Tell."},
    ]
    patches = [patch(EXTRACT | {"action": "Other."}), patch(*mended)]
    outside.script = supervising(lambda _: None, [verdict("replan_all")], patches)
    await api.finish(job(2, EXTRACT, query, gated), "waiting")
    first, second = (asked for asked in outside.asked if "remove" in asked.wants)
    assert "[finished]" in first.text and "Finished steps must stay" in second.text
    assert await api.outputs("count") == {"count": {"rows": [{"n": 2}]}}
    assert [approval["step"] for approval in await api.pending()] == ["gated"]
    assert paid(outside) == {0: 1, 1: 1}


async def test_a_step_whose_items_all_fail_is_stopped_early_for_reflection(api, outside):
    outside.script = supervising(lambda _: "junk", [verdict("impossible", "They are blank.")])
    run = await api.finish(job(500, REFLECTED), "failed")
    assert "They are blank." in run["reason"]["message"]
    assert 20 <= step_of(run, "extract")["failed"] < 40


async def test_an_unusable_reflection_asks_a_person(api, outside):
    outside.script = lambda asked: None if asked.number == 0 else "junk"
    await api.finish(job(2, REFLECTED), "waiting")
    await api.decide((await api.pending())[0], "reject")
    await api.rests("partial")


async def test_reflect_after_holds_back_dependants_and_may_add_steps(api, outside):
    follow, extra = {"id": "follow", "action": "Go on.", "for_each": "extract"}, {"id": "extra", "action": "Add."}
    outside.script = supervising(lambda _: None, [verdict("replan_step")], [patch(extra, remove=["follow"])])
    run = await api.finish(job(5, EXTRACT | {"reflect_after": True}, follow))
    assert [step["id"] for step in run["steps"]] == ["extract", "extra"]
    assert not any("Go on." in asked.text and asked.wants == {"text"} for asked in outside.asked)


async def test_a_long_plan_of_a_model_is_reviewed_every_few_steps(api, outside):
    steps = [{"id": f"s{n}", "action": "Go on.", "depends_on": [f"s{n - 1}"] if n else []} for n in range(10)]
    outside.script = lambda asked: {"steps": steps} if "steps" in asked.wants else None
    await api.finish(job(0, plan=None))
    assert sum("message" in asked.wants for asked in outside.asked) == 2


async def test_the_final_check_has_what_is_lacking_added(api, outside):
    finals = [{"reason": "No table is saved.", "verdict": "not_met"}, {"reason": "", "verdict": "met"}]
    outside.script = supervising(lambda _: None, patches=[patch(SAVE)], finals=finals)
    run = await api.finish(job(2, success_criteria=["A table is saved."]))
    assert (run["artifacts"][0]["name"], paid(outside)) == ("notes.csv", {0: 1, 1: 1})


async def test_a_result_that_cannot_meet_the_criteria_fails_with_the_reason(api, outside):
    outside.script = supervising(lambda _: None, finals=[{"reason": "No prices exist.", "verdict": "impossible"}])
    run = await api.finish(job(1, success_criteria="Every price is given."), "failed")
    assert (run["reason"]["code"], "No prices exist." in run["reason"]["message"]) == ("goal_not_met", True)


async def test_a_person_steers_a_running_job_and_calls_under_way_land(api, outside):
    async def item(asked):
        if asked.number >= 2 and "in French" not in asked.text:
            await api.control("replan", {"instruction": "Use French."})

    outside.script = supervising(item, patches=[patch(EXTRACT | {"action": "Answer in French."})])
    await api.finish(job(30, concurrency=1))
    versions = [item["version"] for item in await api.list("items")]
    assert versions[:3] == [1, 1, 1] and versions[-1] == 2
    assert set(paid(outside).values()) == {1}


async def test_a_person_can_have_an_ended_run_redone(api, outside):
    outside.script = supervising(lambda _: None, patches=[patch(EXTRACT | {"action": "Answer in French."})])
    await api.finish(job(2, EXTRACT, SAVE))
    await api.control("replan", {"instruction": "All in French, please."})
    await api.rests("succeeded")
    assert paid(outside) == {0: 2, 1: 2}


async def test_other_steps_go_on_while_the_model_reflects(api, outside):
    async def script(asked):
        if "message" in asked.wants:
            await never()
        if "about" in asked.wants:
            await outside.until(lambda: any("message" in each.wants for each in outside.asked))
            return None
        return "junk"

    outside.script = script
    follow = EXTRACT | {"id": "follow", "for_each": "extract"}
    await api.start(job(3, EXTRACT, follow, {"id": "bad", "action": "Fail.", "max_attempts": 1}))
    run = await api.until(lambda run: step_of(run, "follow")["succeeded"] == 3)
    assert step_of(run, "bad")["failed"] == 1


async def test_an_instruction_that_cannot_be_followed_pauses_the_run_with_its_plan_intact(api, outside):
    outside.script = supervising(lambda _: None, patches=[patch(impossible="There is no mail tool.")])
    await api.finish(job(2))
    await api.control("replan", {"instruction": "Mail them to me."})
    assert "There is no mail tool." in (await api.rests("paused"))["reason"]["message"]
    await api.control("resume")
    assert (await api.rests("succeeded"))["usage"]["calls"] == 3


async def test_a_reviewed_one_item_step_that_the_replan_changes_is_done_again(api, outside):
    count = {"id": "count", "action": "Count.", "strategy": "tool", "tool": "query", "reflect_after": True}
    wrong, right = (count | {"args": {"sql": f"select {what} n from notes"}} for what in ("min(41)", "count(*)"))
    typo = right | {"action": "{{ unclosed"}
    outside.script = supervising(lambda _: None, [verdict("replan_step")], [patch(typo), patch(right)])
    assert (await api.finish(job(2, wrong)))["result"] == {"rows": [{"n": 2}]}
    assert '{"n":41}' in next(asked for asked in outside.asked if "remove" in asked.wants).text


async def test_a_repair_does_not_take_the_place_of_the_review_that_a_step_asks_for(api, outside):
    verdicts = [verdict("retry", "Look in the footer."), verdict("impossible", "They are all wrong.")]
    outside.script = supervising(second_fails_without("footer"), verdicts)
    run = await api.finish(job(2, REFLECTED | {"reflect_after": True}), "failed")
    assert "They are all wrong." in run["reason"]["message"]


async def test_an_answer_counts_though_other_steps_have_moved_on_since_the_question(api, outside):
    asked_first = asyncio.Event()

    async def item(asked):
        if "about" in asked.wants:
            return second_fails_without("footer")(asked)
        await asked_first.wait()

    outside.script = supervising(item, [verdict("ask", "Where?")], [patch(REFLECTED | {"action": "Read the footer."})])
    await api.start(job(2, REFLECTED, {"id": "other", "action": "Say."}))
    (question,) = await eventually(api.pending)
    asked_first.set()
    await api.rests("waiting")
    await api.decide(question, "answer", answer="Below.")
    await api.rests("succeeded")
    assert sum("message" in asked.wants for asked in outside.asked) == 1


async def test_a_repair_may_save_again_the_file_that_a_finished_step_saved(api, outside):
    finals = [{"reason": "It lacks the text.", "verdict": "not_met"}, {"reason": "", "verdict": "met"}]
    again = SAVE | {"id": "again", "args": SAVE["args"] | {"include": ["text"]}}
    outside.script = supervising(lambda _: None, patches=[patch(again)], finals=finals)
    await api.finish(job(2, EXTRACT, SAVE, success_criteria=["The table has each note's text."]))
    assert (await api.artifact("notes.csv")).startswith("key,text,about")


async def test_a_failed_run_that_is_sent_on_asks_its_open_questions_again(api, outside):
    async def script(_):
        await eventually(api.pending)
        return "junk"

    outside.script = script
    bad = {"id": "bad", "action": "Fail.", "max_attempts": 1, "on_failure": "abort"}
    await api.finish(job(1, send(outside), bad, tools=granted("always")), "failed")
    outside.script = None
    await api.control("retry")
    await api.decide(await the_question(api, "tool"), "approve")
    await api.rests("succeeded")


async def test_the_final_check_comes_before_the_report_is_sent_and_its_approval_shows_the_verdict(api, outside):
    verdicts = [{"verdict": "not_met", "reason": "No table."}, {"verdict": "met", "reason": "The table is there."}]
    report = post(outside, for_each=None, depends_on=["extract"], args={"method": "POST", "url": outside.url})
    outside.script = lambda asked: verdicts.pop(0) if "verdict" in asked.wants else replans(SAVE)(asked)
    await api.start(job(2, EXTRACT, report, success_criteria=["There is a table."], tools=granted("always")))
    approval = await the_question(api, "tool")
    assert approval["request"]["final_check"] == {"verdict": "met", "reason": "The table is there."}
    assert (
        not outside.actions and "cannot be undone" in outside.asked[-1].text and "n1" in await api.artifact("notes.csv")
    )
    await api.decide(approval, "approve")
    assert (await api.rests("succeeded"))["usage"]["calls"] == 5 and len(outside.actions) == 1


async def test_a_last_step_that_acts_for_each_item_waits_for_the_final_check_unless_a_row_may_wait(api, outside):
    refused = {"verdict": "impossible", "reason": "The notes name no rent."}
    outside.script = lambda asked: refused if "verdict" in asked.wants else None
    checked = {"success_criteria": ["Each rent is reported."], "tools": granted()}
    run = await api.finish(job(3, EXTRACT, post(outside), **checked), "failed")
    assert (run["reason"]["code"], outside.actions) == ("goal_not_met", [])

    outside.script = lambda asked: {"verdict": "met", "reason": "It is."} if "verdict" in asked.wants else None
    await api.control("edit", {"success_criteria": ["Each note is reported."]})
    await api.rests("succeeded")
    assert len(outside.actions) == 3 and sum("verdict" in asked.wants for asked in outside.asked) == 2

    paid = {"id": "paid", "action": "Wait.", "for_each": "notes", "strategy": "tool", "tool": "wait"}
    await api.start(
        job(2, paid | {"args": {"signal": "paid"}}, send(outside, for_each="paid"), thread_id="w", **checked)
    )
    await api.control("signals", {"name": "paid", "key": "n1"}, "w")
    await outside.until(lambda: len(outside.actions) == 4)
