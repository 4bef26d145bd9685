"""The examples' job files, damaged. Each is refused with a reason, or can be stored and read again."""

import copy
import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from perdure.app.cli.jobs import from_arguments
from perdure.core.spec.errors import Failure, Invalid
from perdure.core.spec.job import Step, read_job
from perdure.core.spec.jsons import encode
from perdure.core.spec.shapes import shape_of
from perdure.core.spec.tools import Toolbox
from perdure.core.spec.validation import Rules
from perdure.core.tools.builtin import BUILTIN
from perdure.graphs.strategies import STRATEGIES

from .rounds import damaged, holds, pieces

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/job.yaml"))
TOOLBOX = Toolbox({tool.name: tool for tool in BUILTIN}, {})
SMALL = "goal: Sum up.\ninputs:\n  a: {files: [a.txt]}\nmetadata:\n  b: &b [1, {c: d}]\n  e: *b\n  f: g\n"
SCRAPS = pieces(
    "&b *b !!set !!binary !!omap !!pairs !!int !!float !!bool !!null !x ? : - [ ] { } , | > ' \" # <<: = ~ .nan .inf "
    '0x 0o9 1e999 _ 2024-13-45 \x00 \ufeff \t é \n \n---\n %YAML·1.1 * "\\0" "\\ud800" "\\UFFFFFFFF" ?·[[]]: ?·{}:'
)
SCRAPS += [f" {scrap} " for scrap in SCRAPS] + ["9" * 5000, "a" * 300]
SCHEMAS = [{"$ref": "#"}, {"$ref": "#/no"}, {"type": ["object"]}, {"properties": {"a": True}}, {"pattern": "("}]
VALUES = [None, True, 0, -1, 1.5, 10**30, "", " ", "a", "{{", "{{ item }}", "{{ steps }}", "steps.a.b", "[1]", "\x00"]
VALUES += [[], {}, [[]], [{}], [None], ["a"], {"a": 1}, [{"name": "a", "choices": "{{ a"}], *SCHEMAS, *STRATEGIES]
VALUES += list(TOOLBOX.tools)
NAMES = [field.alias or name for name, field in Step.model_fields.items()]
NAMES += sorted({name for tool in BUILTIN for name in tool.parameters.get("properties", {})})


def accepted(job):
    assert encode(read_job(json.loads(encode(job.written()))).written()) == encode(job.written())
    profile = {name: {"kind": "items", "count": 0, "columns": []} for name in job.inputs}
    if job.plan:
        Rules(profile, TOOLBOX, STRATEGIES, job.tools).check(job.plan)
        for step in job.plan.steps:
            try:
                shape = shape_of(step)
                assert shape.in_words
                shape.from_object({"a": "b", "value": "c"})
            except Failure:
                pass
    return True


def unless_refused(read):
    try:
        return accepted(read())
    except Invalid as refusal:
        assert 10 < len(str(refusal)) < 20_000
        return False


def test_a_damaged_job_file_is_read_or_refused(tmp_path):
    (tmp_path / "a.txt").write_text("A note.")

    def check(text):
        (path := tmp_path / "job.yaml").write_text(text)
        return unless_refused(lambda: from_arguments(str(path), [], rows=False, model=None, thread_id=None).job)

    assert 0.1 < holds(check, lambda draw: damaged(draw, SMALL, SCRAPS), 150) < 0.9


def test_a_job_with_odd_values_is_accepted_or_refused():
    jobs = {path.parent.name: YAML(typ="safe").load(path) for path in EXAMPLES}

    def places(value, path=()):
        if isinstance(value, dict | list):
            yield path, value
            for name in value if isinstance(value, dict) else range(len(value)):
                yield from places(value[name], (*path, name))

    def make(draw):
        name, changes = draw.choice(sorted(jobs)), []
        for path, holder in draw.choices([each for each in places(jobs[name]) if each[1]], k=draw.randint(1, 2)):
            known = list(holder) if isinstance(holder, dict) else range(len(holder))
            is_open = path[-1:] == ("args",) or path[-2:-1] == ("steps",)
            changes.append((path, draw.choice(draw.choice([known, NAMES]) if is_open else known), draw.choice(VALUES)))
        return name, changes

    def check(given):
        job = copy.deepcopy(jobs[given[0]])
        holders = dict(places(job))
        for path, name, value in given[1]:
            holders[path][name] = copy.deepcopy(value)
        return unless_refused(lambda: read_job(job))

    assert 0.03 < holds(check, make, 400) < 0.9


@pytest.mark.parametrize(
    "rest",
    [
        "a: !!bool maybe",
        'a: "\\UFFFFFFFF"',
        "? [{}]: 1",
        "inputs: {a: {files: ~nobody-here/a}}",
        f"inputs: {{a: {{files: {'a' * 300}}}}}",
    ],
    ids=range(5),
)
def test_a_job_file_that_upsets_a_library_is_refused(tmp_path, rest):
    (path := tmp_path / "job.yaml").write_text(f"goal: Sum up.\n{rest}")
    with pytest.raises(Invalid, match=r"not valid YAML|does not exist"):
        from_arguments(str(path), [], rows=False, model=None, thread_id=None)
