"""What items, supervisors and the final check are shown."""

from perdure.core.runs.sight import released_sight, sight_of
from perdure.core.store.database import change
from perdure.nodes.execute import open_steps
from support.jobs import EXTRACT, SAVE, job
from support.outside import fitting

FOLLOW = {
    "id": "terms",
    "action": "Extract the term from the contract.",
    "for_each": "extract",
    "fields": [{"name": "term"}],
}


async def with_files(api, count, *steps, **more):
    files = [await api.upload(f"{n}.txt", f"Contract #{n}#, on owls.".encode()) for n in range(count)]
    return job(0, *steps, inputs={"notes": {"files": files}}, **more)


async def test_a_step_over_a_step_sees_its_document_and_result_and_is_asked_again_when_either_changes(
    api, table, outside
):
    last = FOLLOW | {"id": "last", "action": "Weigh the term.", "for_each": "terms"}
    run = await api.finish(await with_files(api, 1, EXTRACT, FOLLOW, last))
    second, third = outside.asked[1:]
    assert "on owls" in second.text and '{"about":"answer 0"}' in second.text and not run["notices"]
    assert all(part in third.text for part in ("on owls", '{"about":"answer 0"}', '{"term":"answer 0"}'))
    changed = {"notes": {"files": [await api.upload("0.txt", b"Contract #0#, on larks.")]}}
    _, asked = await table.fork("changed", inputs=changed)
    assert len(asked) == 3 and all("on larks" in each.text for each in asked)  # though every result is as before
    _, (asked,) = await table.fork("picked", EXTRACT, FOLLOW | {"show": ["item"]})
    assert "owls" not in asked.text and "answer 0" in asked.text


async def test_what_was_paid_for_when_a_step_saw_only_its_sources_result_stands(api, table, outside, monkeypatch):
    def as_released(snapshot, step):
        sight = sight_of(snapshot, step)
        return released_sight(step.spec, sight) if sight.chain else sight

    prose = {"id": "prose", "action": "Write a line.", "for_each": "extract"}
    with monkeypatch.context() as patch:
        patch.setattr(open_steps, "sight_of", as_released)
        await api.finish(await with_files(api, 1, EXTRACT, FOLLOW, prose))
    assert ["owls" in asked.text for asked in outside.asked] == [True, False, False]
    await api.services.db.write(change, "UPDATE steps SET action_without_input = spec->>'action'")
    assert (await table.fork("same"))[1] == []
    wider = FOLLOW | {"fields": [*FOLLOW["fields"], {"name": "law"}]}
    _, asked = await table.fork("edited", EXTRACT, wider, prose | {"action": "Write two lines."})
    assert sorted(name for each in asked for name in each.wants) == ["law", "text"]
    assert all("on owls" in each.text for each in asked)


async def test_columns_that_are_not_shown_reach_no_model_and_cost_nothing_when_they_change(api, table, outside):
    async def rows(mail):
        return {"notes": {"rows": await api.upload("rows.csv", f"text,mail\nNote #0#,{mail}\n".encode())}}

    await api.finish(job(0, EXTRACT | {"show": ["item.text"]}, inputs=await rows("a@example.com")))
    assert "Note #0#" in outside.asked[0].text and "example.com" not in outside.asked[0].text
    assert (await table.fork("next", inputs=await rows("b@example.com")))[1] == []


async def test_a_templated_task_is_said_once_for_a_batch(api, outside):
    outside.script = lambda _: {"answers": [{"item": n + 1, "answer": {"about": "x"}} for n in range(3)]}
    worded = {"action": "Weigh with great care the note {{ key }}.", "expected_output": "A word on {{ key }}."}
    await api.finish(job(3, EXTRACT | worded | {"batch": 3}))
    (asked,) = outside.asked
    assert asked.text.count("great care") == 1 and "‹key› = n2" in asked.text and "{{" not in asked.text


async def test_the_goal_call_the_supervisor_and_the_replanner_see_how_documents_begin(api, outside):
    strict = EXTRACT | {"checks": ["output.about == 'never'"], "max_attempts": 1, "on_failure": "reflect"}
    answers = {
        "steps": {"reason": "x", "steps": [EXTRACT], "remove": []},
        "message": {"reason": "x", "verdict": "replan_step", "message": "Drop the check."},
        "clear": {"deliverable": "x", "success_criteria": [], "constraints": [], "clear": True, "question": ""},
        "result": {"steps": [strict]},
        "verdict": {"reason": "x", "verdict": "met"},
    }
    order = ("result", "steps", "message", "clear", "verdict")
    outside.script = lambda asked: next((answers[name] for name in order if name in asked.wants), None)
    await api.finish(await with_files(api, 1, strict) | {"plan": None})
    for wanted in ("clear", "message", "remove"):
        (asked,) = [asked for asked in outside.asked if wanted in asked.wants]
        assert "on owls" in asked.text


async def test_the_final_check_sees_a_workbook_and_a_fifth_file(api, outside):
    def save(number, name):
        return SAVE | {"id": f"save{number}", "args": SAVE["args"] | {"name": name}}

    names = ["a.csv", "b.csv", "c.csv", "d.csv", "e.xlsx"]
    outside.script = lambda asked: fitting(asked.schema, "owl") if "about" in asked.wants else None
    await api.finish(job(1, EXTRACT, *map(save, range(5), names), success_criteria=["All files are there."]))
    shown = outside.asked[-1].text
    assert all("owl" in shown.split(f'<material name="{name}">')[1].split("</material>")[0] for name in names)
