import json
from pathlib import Path

from jsonschema import Draft202012Validator
from ruamel.yaml import YAML
from typer.testing import CliRunner

from perdure.app.cli.main import cli

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/job.yaml"))


def test_the_schema_takes_jobs_as_people_write_them_and_marks_mistakes():
    schema = json.loads(CliRunner().invoke(cli, ["schema"]).stdout)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    assert len(EXAMPLES) > 5
    for path in EXAMPLES:
        validator.validate(json.loads(json.dumps(YAML(typ="safe").load(path), default=str)))
    step = {"id": "a", "action": "Do.", "show": "item.text"}
    short = {
        "goal": "Do.",
        "inputs": {"docs": {"files": "docs/"}},
        "tools": {"send_email": None},
        "concurrency": "auto",
    }
    validator.validate(short | {"plan": {"steps": [step]}})
    for mistake in ({"strategy": "guess"}, {"for_all": "docs"}):
        assert not validator.is_valid(short | {"plan": {"steps": [step | mistake]}})
