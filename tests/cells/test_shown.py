"""What items, supervisors and the final check are shown."""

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


async def test_a_step_over_a_step_is_warned_about_and_show_gives_it_the_document(api, table, outside):
    run = await api.finish(await with_files(api, 1, EXTRACT, FOLLOW))
    assert [notice["code"] for notice in run["notices"]] == ["document_not_shown"]
    assert "owls" not in outside.asked[-1].text
    run, (asked,) = await table.fork("shown", EXTRACT, FOLLOW | {"show": ["input.text", "item"]})
    assert "on owls" in asked.text and "answer 0" in asked.text and not run["notices"]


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
