"""What a table says of the values and rows that it lacks."""

import csv
import io

from perdure.core.exports.result_table import Layout, lay_out
from perdure.core.spec.tools import Entry
from support.jobs import EXTRACT, SAVE, job

ANSWERS = [
    {"payer": {"value": "Ash Ltd", "quote": "The payer is Ash Ltd"}},
    {"payer": {"value": "Oak Inc", "quote": "The payer is Oak Inc"}},
    "I would rather not.",
    {"payer": 5},
]


async def test_a_plain_file_names_what_is_left_out_and_says_to_a_person_why_a_row_failed(api, outside):
    outside.script = lambda asked: ANSWERS[asked.number]
    notes = {"items": [f"The payer is Ash Ltd. #{number}#" for number in range(len(ANSWERS))]}
    step = EXTRACT | {"fields": [{"name": "payer"}], "evidence": True, "max_attempts": 1, "on_failure": "continue"}
    await api.finish(job(0, step, SAVE, inputs={"notes": notes}), "partial")
    for text in (await api.artifact("notes.csv"), (await api.http.get("/v1/runs/job/table")).text):
        proven, unproven, *failed = csv.DictReader(io.StringIO(text))
        assert (proven["payer"], proven["unproven"], unproven["payer"]) == ("Ash Ltd", "", "")
        assert unproven["unproven"].startswith("Left out of payer: the model said “Oak Inc”, but")
        assert [row["error"] for row in failed] == [
            "The model did not answer in the form that was asked for.",
            "The model's answer did not fit the columns.",
        ]


def test_a_long_list_counts_the_claims_that_it_does_not_name():
    proofs = [{"flag": "no_such_quote", "claimed": number} for number in range(23)]
    entry = Entry("a", {"sums": []}, evidence={"sums": proofs}, cells={"sums": {"state": "unproven"}})
    ((*_, left_out),) = lay_out([entry], ["sums"], [], Layout()).rows()
    assert left_out.endswith("Left out of sums: 3 more values that could not be proven.")


def test_no_two_columns_have_one_title():
    table = lay_out([Entry("a", {"note": 1, "note_4": 2}, {"note": 3})], ["note_4", "note"], [], Layout(["note"]))
    assert len(set(table.header)) == 4
