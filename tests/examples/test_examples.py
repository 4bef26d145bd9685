"""No example is left out of the list, or untested."""

import re
from pathlib import Path

from examples.example_jobs import EXAMPLES


def test_every_example_is_listed_and_has_a_test():
    names = {path.parent.name for path in EXAMPLES.glob("*/job.yaml")}
    assert set(re.findall(r"\]\((\w+)/job\.yaml\)", (EXAMPLES / "README.md").read_text())) == names
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_example_*.py"))
    assert {name for name in names if f"def test_{name}_" in tests} == names
