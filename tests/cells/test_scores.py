"""Scoring a run against gold, comparing two, and previewing a prompt."""

import json

import pytest

from perdure.core.cells.verdicts import verdict_on
from perdure.core.spec.job import OutputField
from support.jobs import EXTRACT, SIZED, job
from support.site import sql


@pytest.mark.parametrize(
    ("kind", "value", "gold", "verdict"),
    [
        ("string", "Acme, Inc.", "ACME Inc", "right"),
        ("string", "1.5 years", "15 years", "wrong"),
        ("string", "C++", "C", "wrong"),
        ("string", "किला", "काला", "wrong"),
        ("string", "Ohio", ["State of Ohio", "Ohio"], "right"),
        ("string", None, [None, "Ohio"], "rightly_empty"),
        ("string", "Utah", [None, "Ohio"], "invented"),
        ("string", "", "Ohio", "missed"),
        ("number", 12500, "$12,500.00", "right"),
        ("number", 500, 12500, "wrong"),
        ("number", 0, None, "invented"),
        ("boolean", False, "No", "right"),
        ("boolean", True, False, "wrong"),
        ("date", "2025-03-01", "1 March 2025", "right"),
        ("date", "2025-03-01", "01/03/2025", "wrong"),
        ("list", ["b", "A"], "a; b", "right"),
        ("list", ["a"], ["a", "b"], "wrong"),
        ("list", [], None, "rightly_empty"),
    ],
)
def test_a_value_is_judged_however_the_gold_spells_it(kind, value, gold, verdict):
    assert verdict_on(value, gold, OutputField(name="x", type=kind)) == verdict


async def test_the_models_values_are_scored_against_a_table_or_against_reviews(api, table):
    await api.finish(job(4, SIZED))
    await table.patch("n0", cells={"about": "other"}, confirm=["size"])
    gold = [
        {"File": "folder/n0", "About": "other", "size": 1},
        {"File": "N1", "About": "Answer 1.", "size": None},
        {"File": "n2", "About": "?", "size": "1"},
        {"File": "n9", "About": "x", "size": 1},
    ]
    score = await api.ok("POST", "/v1/runs/job/score", {"rows": gold})
    assert (score["rows"], score["unmatched"]) == (3, 1)
    assert score["total"] == {"right": 3, "wrong": 1, "missed": 0, "invented": 1, "rightly_empty": 0}
    assert score["by_state"] == {"answered": score["total"]} and score["by_field"]["size"]["invented"] == 1
    assert [(each["key"], each["value"]) for each in score["mistakes"]] == [("n0", "answer 0"), ("n1", 1)]

    await table.fork("copy", corrections=False)
    score = await api.ok("POST", "/v1/runs/copy/score", {"run": "job"})
    assert (score["rows"], score["total"]["right"], score["total"]["wrong"]) == (1, 1, 1)
    for gold, cause in [
        ({"run": "copy"}, "Nobody has corrected"),
        ({"rows": [{"key": "n0", "subject": "x"}]}, "No column is named after"),
        ({"rows": [{"key": "zz", "about": "x"}]}, "such as 'n0'"),
    ]:
        refused = await api.http.post("/v1/runs/job/score", json=gold)
        assert refused.status_code == 422 and cause in refused.text


async def test_gold_finds_rows_by_a_column_of_the_input(api):
    rows = await api.upload("rows.csv", b"ticket,text,rank\nT-7,Note #0#.,2\nT-8,Note #1#.,1\n")
    await api.finish(job(0, EXTRACT, inputs={"notes": {"rows": rows}}))
    gold = [{"votes": 1, "ticket": "T-8", "about": "answer 1"}, {"votes": 2, "ticket": "T-7", "about": "answer 0"}]
    assert (await api.ok("POST", "/v1/runs/job/score", {"rows": gold}))["total"]["right"] == 2


async def test_a_job_is_previewed_run_scored_and_compared_at_the_command_line(processes, outside, database, tmp_path):
    (tmp_path / "notes").mkdir()
    for number in range(3):
        (tmp_path / f"notes/{number}.txt").write_text(f"Note #{number}# is about owls.")
    quoted = EXTRACT | {"evidence": True}
    follow = {"id": "sum", "action": "Sum up.", "for_each": "extract", "show": ["input.text", "item"]}

    def write(*steps):
        written = job(0, *steps, inputs={"notes": {"files": ["notes/"]}}, thread_id="owls")
        (tmp_path / "job.yaml").write_text(json.dumps(written))

    write(quoted, follow)
    preview = json.loads((await processes.command("prompt", "job.yaml", "--key", "1.txt", "--json")).stdout)
    later = await processes.command("prompt", "job.yaml", "--step", "sum")
    assert "Note #0# is about owls." in later.stdout and "‹extract.about›" in later.stdout and "tokens" in later.stdout
    assert not outside.asked and sql(database, "SELECT count(*) AS n FROM runs") == sql(database, "SELECT 0 AS n")

    write(quoted)
    outside.script = lambda asked: {
        "about": "Passage" not in asked.text and {"value": "owls" if asked.number else "bats", "quote": "about owls"}
    }
    assert "1 cell wants a look" in (await processes.command("run", "job.yaml")).stderr
    assert preview["messages"] in [asked.body["messages"] for asked in outside.asked]

    await processes.command("table", "owls", "table.xlsx")
    scored = json.loads((await processes.command("score", "owls", "table.xlsx", "--json")).stdout)
    assert (scored["by_state"]["proven"]["right"], scored["by_state"]["unproven"]["rightly_empty"]) == (2, 1)
    (tmp_path / "gold.csv").write_text("Checked in May\n\nfile;about\n0.txt;owls\n1.txt;Owls\n2.txt;mice\n")
    lines = [line.split() for line in (await processes.command("score", "owls", "gold.csv")).stdout.splitlines()]
    assert ["about", "1", "1", "1", "0", "0"] in lines and [
        "2.txt",
        "about",
        "wrong",
        "proven",
        "owls",
        "mice",
    ] in lines

    write(EXTRACT)
    outside.script = lambda _: {"about": "owls"}
    second = json.loads((await processes.command("run", "job.yaml", "--json")).stdout)["thread_id"]
    compared = (await processes.command("diff", "owls", second)).stdout
    assert "1 of 3 cells differ" in compared and "(empty) [unproven]" in compared and "owls: 4 calls" in compared
