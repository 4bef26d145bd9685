import runpy
from pathlib import Path

import pytest

from perdure.core.cells.verdicts import verdict_on
from perdure.core.spec.job import OutputField

contracts = runpy.run_path(Path(__file__).parents[2] / "benchmarks/contracts.py")


@pytest.mark.parametrize(
    ("field", "value", "gold", "expected"),
    [
        ("governing_law", "the laws of the State of  NEW YORK.", "New York", "right"),
        ("governing_law", "Ontario", "Ontario, Canada", "right"),
        ("governing_law", "West Virginia", "Virginia", "wrong"),
        ("governing_law", None, "Ohio", "missed"),
        ("governing_law", "Ohio", None, "invented"),
        ("governing_law", None, None, "rightly_empty"),
        ("agreement_date", "2021-03-04", "2021-03-04", "right"),
        ("agreement_date", "2012-05-02", "2021-03-04", "wrong"),
        ("agreement_date", "2012-05-02", None, "right"),
        ("agreement_date", "2012-02-05", None, "invented"),
    ],
)
def test_each_answer_gets_its_verdict(field, value, gold, expected):
    fair = contracts["fair_values"]({field: gold, "raw": {"effective_date": "5/2/12"}}, field)
    assert verdict_on(value, fair, OutputField(name=field, **contracts["FIELDS"][field])) == expected
