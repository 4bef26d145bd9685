import pytest

from perdure.core.spec.errors import Invalid
from perdure.core.spec.extras import MODULES
from perdure.core.spec.job import read_job
from perdure.core.spec.tools import Toolbox
from perdure.core.spec.validation import Rules
from perdure.core.tools.builtin import BUILTIN
from perdure.graphs.strategies import STRATEGIES
from support.jobs import EXTRACT, SAVE, job

RULES = Rules(
    {
        "notes": {"kind": "items", "count": 1, "columns": ["id", "text"]},
        "papers": {"kind": "files", "count": 1, "columns": ["name", "text"]},
    },
    Toolbox({tool.name: tool for tool in BUILTIN}, {"crm": "No module named 'crm'"}),
    STRATEGIES,
    {},
)
ONE = {"id": "one", "action": "Do it."}
QUERY = ONE | {"strategy": "tool", "tool": "query", "args": {"sql": "select 1 n"}}


def check(*steps, **plan):
    RULES.check(read_job(job(1, plan={"steps": steps} | plan)).plan)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([EXTRACT, EXTRACT], "duplicate id 'extract'"),
        ([ONE | {"id": "Notes"}], "duplicate id"),
        ([EXTRACT | {"depends_on": "save"}, SAVE], "cycle"),
        ([ONE | {"action": "{{ steps.one.text }}"}], "cycle"),
        ([EXTRACT | {"for_each": "letters"}], "'letters' is no input"),
        ([ONE | {"depends_on": ["ghost"]}], "'ghost', which is no step"),
        ([EXTRACT, SAVE | {"tool": "fax"}], "unknown tool 'fax'.*crm did not load"),
        ([ONE | {"strategy": "react", "tools": ["web_fetch"]}], "needs a grant"),
        ([EXTRACT, SAVE | {"args": {"source": "extract"}}], "'name' is a required"),
        ([EXTRACT, SAVE | {"args": {"source": "extract", "name": "a.pdf"}}], "must end in"),
        ([EXTRACT, SAVE | {"args": SAVE["args"] | {"include": ["price"]}}], "no column 'price'"),
        ([EXTRACT | {"where": "itme.text"}], "unknown name 'itme'"),
        ([EXTRACT | {"expected_output": "Dear {{ first_name }}"}], "unknown name 'first_name'"),
        ([EXTRACT | {"where": "item.txt is not none"}], "no field 'txt'"),
        ([EXTRACT | {"checks": ["output.abuot"]}], "no field 'abuot'"),
        ([EXTRACT | {"where": "item.text =="}], "cannot be evaluated"),
        ([ONE | {"action": "Read {{ item }}"}], "unknown name 'item'"),
        ([EXTRACT, ONE | {"action": "{{ steps.extract }}"}], "has many items"),
        ([QUERY, EXTRACT | {"for_each": "one", "where": "item.n > 1"}], "no field 'n' .fields: rows"),
        ([EXTRACT | {"for_each": "papers"}, SAVE | {"args": SAVE["args"] | {"include": ["text"]}}], "document's text"),
        ([ONE | {"tool": "query"}], "`tool` needs strategy tool"),
        ([ONE | {"strategy": "reduce"}], "needs `over`"),
        ([ONE | {"evidence": True}], "evidence needs"),
        ([EXTRACT | {"schema": {"type": "object"}}], "not both"),
        ([ONE | {"schema": {"type": "blob"}}], "not JSON Schema"),
        ([ONE | {"schema": {"$ref": "http://127.0.0.1/s.json"}}], "only to its own parts"),
        ([ONE | {"stratgy": "call"}], "stratgy: unknown field"),
        ([ONE | {"strategy": "guess"}], "not 'guess'"),
    ],
)
def test_an_invalid_plan_is_refused_with_its_cause(steps, cause):
    with pytest.raises(Invalid, match=cause):
        check(*steps)


def test_the_result_must_be_a_step_with_one_item():
    check(EXTRACT, SAVE, result="save")
    with pytest.raises(Invalid, match="without for_each"):
        check(EXTRACT, SAVE, result="extract")


def test_what_needs_a_missing_extra_is_refused_with_its_name_and_not_offered_to_the_planner(monkeypatch):
    chart = SAVE | {"tool": "write_chart", "args": {"source": "extract", "name": "a.svg", "x": "key", "y": "n"}}
    dedupe = ONE | {"strategy": "dedupe", "for_each": "notes"}
    check(EXTRACT, chart, dedupe)
    for extra in ("charts", "analysis"):
        monkeypatch.setitem(MODULES, extra, ("not_installed",))
    with pytest.raises(Invalid, match=r"(?s)pip install '.\[charts\]'.*pip install '.\[analysis\]'"):
        check(EXTRACT, chart, dedupe)
    assert "write_chart" not in RULES.usable_tools
    assert not {"match", "dedupe"} & {strategy.name for strategy in RULES.usable_strategies}
