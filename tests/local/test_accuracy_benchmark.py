import runpy
from pathlib import Path

import pytest

verdict = runpy.run_path(Path(__file__).parents[2] / "benchmarks/accuracy.py")["verdict"]


@pytest.mark.parametrize(
    ("field", "value", "gold", "expected"),
    [
        ("governing_law", "the laws of the State of  NEW YORK.", "New York", "right"),
        ("governing_law", "Ontario", "Ontario, Canada", "right"),
        ("governing_law", "West Virginia", "Virginia", "wrong"),
        ("governing_law", None, "Ohio", "missed"),
        ("governing_law", "Ohio", None, "invented"),
        ("governing_law", None, None, "rightly empty"),
        ("governing_law", "N/A", None, "rightly empty"),
        ("agreement_date", "2021-03-04", "2021-03-04", "right"),
        ("agreement_date", "2012-05-02", "2021-03-04", "wrong"),
        ("agreement_date", "2012-05-02", None, "right"),
        ("agreement_date", "2012-02-05", None, "invented"),
    ],
)
def test_each_answer_gets_its_verdict(field, value, gold, expected):
    assert verdict(field, {field: value}, {field: gold, "raw": {"effective_date": "5/2/12"}}) == expected


def test_a_failed_item_is_not_taken_for_an_empty_answer():
    answer = {"governing_law": None, "error": "too long"}
    assert verdict("governing_law", answer, {"governing_law": None}) == "failed"
