import ast

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from perdure.core.spec.errors import Failure
from perdure.core.spec.expressions import evaluate, render
from perdure.core.spec.jsons import digest
from perdure.core.tools.invocation import render_args

SCOPE = {"key": "a", "item": {"n": 2, "none": None, "tags": ["x"], "trap": "{{ 1 + 1 }}"}}
awkward = st.text(st.sampled_from("'\"\\{}\n/?#&%; -.aé"), max_size=12)
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ item.n }}", 2),
        ("{{ item.tags }}", ["x"]),
        ("{{ item.none }}", None),
        ("{{ key }}{{ item.n }}", "a2"),
        ("<{{ item.none }}|{{ item.tags }}>", '<|["x"]>'),
        ("say {{ item.trap }}", "say {{ 1 + 1 }}"),
        ("{% for tag in item.tags %}{{ tag }};{% endfor %}", "x;"),
        ("a {{- key -}} b", "aab"),
        ("{% raw %}{{ name }}{% endraw %} {{ key }}", "{{ name }} a"),
        ("{{ item.gone | default('none') }}!", "none!"),
        ({"nested": ["{{ item.n + 1 }}", 7]}, {"nested": [3, 7]}),
    ],
)
def test_a_template_keeps_a_whole_value_and_never_evaluates_what_it_inserts(template, expected):
    assert render(template, SCOPE) == expected


@pytest.mark.parametrize("template", ["{{ nobody }}", "{{ item.gone }}", "to {{ item.gone }}", "{{ item.n / 'x' }}"])
def test_an_unknown_name_is_an_error(template):
    with pytest.raises(Failure, match="cannot be evaluated"):
        render(template, SCOPE)


def test_an_endless_template_runs_out_of_fuel():
    with pytest.raises(Failure, match="fuel"):
        render("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", {})


def test_the_table_filter_gives_markdown():
    assert evaluate("rows | table", {"rows": [{"a": 1, "b": "x|y"}]}).splitlines()[2] == r"| 1 | x\|y |"


@seeded
@given(awkward)
def test_a_value_stays_a_value_in_sql(value):
    sql = render_args("query", {"sql": "select {{ v }}, 'is {{ v }}'"}, {"v": value})["sql"]
    assert duckdb.sql(sql).fetchall() == [(value, f"is {value}")]


@seeded
@given(awkward)
def test_a_value_stays_a_value_in_python(value):
    code = render_args("python", {"code": "[{{ v }}, 'is {{ v }}', \"{{ v }}\"]"}, {"v": value})["code"]
    assert ast.literal_eval(code) == [value, f"is {value}", value]


@seeded
@given(awkward.filter(lambda value: value.strip(".")))
def test_a_value_stays_a_value_in_a_url(value):
    url = URL(render_args("http_request", {"url": "http://h/a/{{ v }}?q={{ v }}"}, {"v": value})["url"], encoded=True)
    assert (url.parts, dict(url.query)) == (("/", "a", value), {"q": value})


def test_the_digest_in_stored_keys_ignores_key_order_and_never_changes():
    assert digest("x", {"b": 1, "a": "é"}) == digest("x", {"a": "é", "b": 1}) == "40c9dcc88973c1549fe6e72a1f1a3d3c"


@pytest.mark.parametrize(
    "template",
    [
        "{{ size > 400 }}",
        "{{ 1 < 2 <= size }}",
        "{{ id == 7 }}",
        "{{ 7.0 != id }}",
        "{{ id in [6, 7] }}",
        "{{ 7 not in [id] }}",
        "{{ [1, (size if 2 > 1 else 0) >= 3] }}",
        "{{ [size] | select('gt', 400) | list }}",
        "{% if size < 400 %}small{% endif %}",
        "{% for n in [1] if n < size %}{% endfor %}",
    ],
)
def test_comparing_text_with_a_number_is_an_error(template):
    with pytest.raises(Failure, match=r"the text '(about 351|7)' is compared with the number"):
        render(template, {"size": "about 351", "id": "7"})


def test_a_comparison_that_means_what_it_says_is_made():
    sound = "5 != '' and not 5 == 'n/a' and id | int == 7 and id > '10' and id in ['7', 7] and 1 < 2 < 3 and 3 is gt 2"
    assert evaluate(sound, {"id": "7"}) is True
