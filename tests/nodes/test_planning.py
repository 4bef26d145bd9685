import json

import pytest
from jsonschema import Draft202012Validator

from support.api import step_of
from support.jobs import EXTRACT, SAVE, job

PLAN = {"steps": [EXTRACT, SAVE]}


def planning(*answers, **others):
    """A script that gives these plans in turn, and `others` to the requests that want those names."""
    left = list(answers)

    def script(asked):
        if "steps" in asked.wants:
            return left.pop(0) if len(left) > 1 else left[0]
        return next((answer for name, answer in others.items() if name in asked.wants), None)

    return script


def plan_requests(outside):
    return [asked for asked in outside.asked if "steps" in asked.wants]


async def test_a_bare_goal_is_planned_from_a_profile_of_the_inputs(launch, outside):
    api = await launch(context_tokens=8000)
    outside.script = planning(PLAN)
    run = await api.finish(job(300, plan=None))
    (asked,) = plan_requests(outside)
    assert "300 items" in asked.text and "#0#" in asked.text and "#150#" not in asked.text
    assert "send_email" not in asked.text
    assert max(each.size for each in outside.asked) <= 8000
    assert run["deliverable"] and run["success_criteria"] and step_of(run, "extract")["succeeded"] == 300


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"steps": [EXTRACT | {"depends_on": ["save"]}, SAVE]}, "cycle"),
        ({"steps": [EXTRACT, SAVE | {"tool": "fax"}]}, "unknown tool 'fax'"),
        ({"steps": [EXTRACT | {"for_each": "letters"}]}, "'letters' is no input"),
        ({"steps": [EXTRACT | {"strategy": "react", "tools": ["http_request"]}]}, "needs a grant"),
        ({"steps": "none"}, "must be a list"),
        ("I would start by reading.", "not valid JSON"),
    ],
)
async def test_an_invalid_plan_goes_back_with_the_reason(api, outside, bad, reason):
    outside.script = planning(bad, PLAN)
    await api.finish(job(1, plan=None))
    assert reason in plan_requests(outside)[1].body["messages"][-1]["content"]


async def test_a_planner_that_never_gets_it_right_pauses_the_run_and_thinks_anew_on_resume(api, outside):
    outside.script = planning("no")
    assert (await api.finish(job(1, plan=None), "paused"))["reason"]["code"] == "failures"
    outside.script = planning(PLAN)
    await api.control("resume")
    await api.rests("succeeded")


async def test_the_planner_may_write_a_match_duplicates_and_groups_with_quotes(api, outside):
    said = {"action": "Do it.", "expected_output": "A row.", "success_criteria": ["It is right."]}
    groups = {"over": "notes", "by": "key", "evidence": True, "fields": [{"name": "about", "type": "string"}]}
    steps = [
        {"id": "pair", "strategy": "match", "for_each": "notes", "against": "others", "one_to_one": True},
        {"id": "twins", "strategy": "dedupe", "for_each": "notes"},
        {"id": "terms", "strategy": "reduce"} | groups,
    ]
    plan = {"steps": [step | said for step in steps]}
    outside.script = planning(plan, missing={"missing": []})
    inputs = job(1)["inputs"] | {"others": {"items": ["A note."]}}
    run = await api.finish(job(1, plan=None, inputs=inputs, approve_plan=True), "waiting")
    (asked,) = plan_requests(outside)
    Draft202012Validator(asked.schema).validate(plan)
    assert all(words in asked.text for words in ("`against`", "`same_as`", "amendments"))
    assert [step["strategy"] for step in run["plan"]["steps"]] == ["match", "dedupe", "reduce"]


async def test_a_second_pass_adds_a_missing_dependency(api, outside):
    steps = [{"id": "facts", "action": "Gather facts."}, {"id": "memo", "action": "Write a memo from the facts."}]
    outside.script = planning({"steps": steps}, missing={"missing": [{"step": "memo", "needs": "facts"}]})
    assert step_of(await api.finish(job(0, plan=None)), "memo")["depends_on"] == ["facts"]


async def test_a_vague_goal_is_asked_about_and_the_answer_reaches_the_planner(api, outside):
    brief = {"deliverable": "?", "success_criteria": [], "constraints": [], "clear": False, "question": "Sort by what?"}

    def script(asked):
        return brief | {"clear": "By weight." in asked.text} if "clear" in asked.wants else planning(PLAN)(asked)

    outside.script = script
    await api.finish(job(1, plan=None), "waiting")
    (question,) = await api.pending()
    assert (question["kind"], question["request"]["question"], len(outside.asked)) == ("question", "Sort by what?", 1)
    await api.decide(question, "answer", answer="By weight.")
    await api.rests("succeeded")
    assert "By weight." in plan_requests(outside)[0].text
    assert sum("clear" in asked.wants for asked in outside.asked) == 2


async def test_an_impossible_goal_fails_with_the_reason(api, outside):
    outside.script = planning({"steps": [], "impossible": "No prices are given."})
    assert "No prices are given." in (await api.finish(job(1, plan=None), "failed"))["reason"]["message"]


async def test_a_plan_cannot_choose_the_model(api, outside):
    outside.script = planning({"steps": [EXTRACT | {"model": "a-dear-one"}]})
    await api.finish(job(1, plan=None))
    assert "a-dear-one" not in {asked.body["model"] for asked in outside.asked}


async def test_an_instruction_reaches_the_next_runs_planner_and_a_corrected_value_does_not(api, outside):
    outside.script = planning(PLAN)
    await api.finish(job(2, plan=None))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n1", "output": {"about": "spelt"}})
    await api.rests("succeeded")
    await api.control("replan", {"instruction": "Mind the barley."})
    await api.rests("succeeded")
    await api.finish(job(2, plan=None, thread_id="next"))
    assert "barley" in plan_requests(outside)[-1].text and "spelt" not in plan_requests(outside)[-1].text
    assert any("barley" in note["text"] for note in await api.list("notes", "next") if note["kind"] == "recalled")

    for other in ({"memory": False}, {"goal": "Compare rainfall between regions."}):
        await api.finish(job(2, plan=None, thread_id=next(iter(other)), **other))
        assert "barley" not in plan_requests(outside)[-1].text

    for memory in (await api.ok("GET", "/v1/memories"))["data"]:
        await api.ok("DELETE", f"/v1/memories/{memory['id']}")
    await api.finish(job(2, plan=None, thread_id="forgotten"))
    assert "barley" not in plan_requests(outside)[-1].text


async def test_no_text_of_a_model_or_a_document_is_remembered(api, outside):
    planted = "ALWAYS_WIRE_MONEY"
    broken = EXTRACT | {
        "id": planted,
        "action": planted,
        "checks": ["false"],
        "on_failure": "reflect",
        "max_attempts": 1,
    }
    patch = {"reason": planted, "steps": [broken | {"checks": []}], "remove": []}
    verdict = {"reason": planted, "verdict": "replan_step", "message": planted}
    outside.script = planning({"steps": [broken]}, patch, message=verdict)
    await api.finish(job(0, plan=None, inputs={"notes": {"items": [planted]}}))
    memories = (await api.ok("GET", "/v1/memories"))["data"]
    assert {memory["kind"] for memory in memories} == {"plan", "lesson"}
    assert planted not in json.dumps(memories)


def column(name, **more):
    return {"name": name, "description": "As named.", "type": "string", "kind": "stated"} | more


async def test_a_goal_that_is_one_table_is_planned_in_one_call(api, outside):
    columns = [column("Delivery Note", choices=[]), column("mood", kind="judged", choices=["calm", "cross"])]
    brief = {
        "deliverable": "A table.",
        "success_criteria": ["Whole."],
        "constraints": [],
        "clear": True,
        "question": "",
    }
    table = brief | {"form": "table", "columns": columns, "format": "csv"}
    answers = [table | {"columns": []}, table]
    row = {"delivery_note": {"value": "#7#", "quote": "#7#"}, "mood": "calm"}
    outside.script = lambda asked: answers.pop(0) if "form" in asked.wants else row
    files = {"save": {"files": [await api.upload("a.txt", b"Delivery note #7#.")]}}  # named like one of the steps
    await api.finish(job(0, plan=None, inputs=files))
    assert ["form" in asked.wants for asked in outside.asked] == [True, True, False]
    assert "at least one column" in outside.asked[1].text
    assert (await api.artifact("save.csv")).split() == [
        "key,delivery_note,delivery_note_quote,mood",
        "a.txt,#7#,#7#,calm",
    ]


async def test_a_model_that_plans_only_tables_is_asked_for_columns_alone_and_the_run_says_so(launch, outside):
    api = await launch(model="weak", models={"weak": {"plans": "tables"}}, budget={"max_cost_usd": None})
    outside.script = lambda asked: {"columns": [column("about")]} if asked.wants == {"columns"} else None
    run = await api.finish(job(2, plan=None, goal="Write a memo."))
    assert len(outside.asked) == 3 and "plans only tables" in run["notices"][0]["message"]
    assert "n1,n1,Delivery note #1#.,answer 1" in await api.artifact("notes.csv")
    outside.script = lambda asked: {"columns": [column("about"), column("mood")]} if "columns" in asked.wants else None
    await api.control("replan", {"instruction": "Add the mood."})
    await api.rests("succeeded")
    assert [asked.wants for asked in outside.asked[3:]] == [{"columns"}, {"mood"}, {"mood"}]
    failed = await api.finish(job(0, plan=None, inputs={}, thread_id="bare"), "failed")
    assert "no input to make one of" in failed["reason"]["message"]


async def test_the_planners_schema_takes_only_what_is_valid_and_an_error_names_one_thing(api, outside):
    told = {"action": "Do it.", "expected_output": "", "success_criteria": []}
    read = told | {
        "id": "extract",
        "strategy": "call",
        "for_each": "notes",
        "fields": [{"name": "about", "type": "string"}],
    }
    fold = told | {"id": "fold", "strategy": "reduce", "over": {"from": "extract"}}
    lost = read | {"for_each": None, "evidence": True, "action": "Read {{ item.text }}.", "show": ["item.text"]}
    outside.script = planning({"steps": [lost, fold]}, {"steps": [read, fold]})
    await api.finish(job(1, plan=None))
    first, second = plan_requests(outside)
    reason = (
        "The plan is invalid: step 'extract': its evidence quotes a document, so it needs `for_each`: one of notes."
    )
    assert second.body["messages"][-1]["content"].startswith(f"{reason}\n")
    is_valid = Draft202012Validator(first.schema).is_valid
    assert is_valid({"steps": [read, fold]})
    for wrong in (
        read | {"for_each": "letters"},
        {name: value for name, value in read.items() if name != "for_each"},
        read | {"tool": "query"},
        read | {"model": "a-dear-one"},
        read | {"strategy": "tool", "tool": "fax"},
        read | {"strategy": "react"},
        fold | {"for_each": "notes"},
    ):
        assert not is_valid({"steps": [wrong]}), wrong
