"""Generated expressions and templates. The engine itself is the measure for all that we put around it."""

import copy
import re

import pytest
from minijinja import Environment, TemplateError

from perdure.core.spec.conditions import Condition
from perdure.core.spec.errors import Failure
from perdure.core.spec.expressions import MAX_OPERATORS, as_template, evaluate, names_in, render
from perdure.core.spec.jsons import encode, show

from .rounds import damaged, holds, jumble, pieces

TOP = {"n": 2, "text": "k1 k2", "list": ["k1", 2, 1.0, None, True], "rows": [{"key": "k1", "n": 1}, {"key": 2, "n": 2}]}
SHARED = {"steps": {"top": TOP, "other": {"list": ["k1"]}}, "today": "2030-01-01"}
SCOPE = SHARED | {"key": "k1", "item": {"n": 1, "none": None, "tags": ["x", "k1"], "text": "a b", "if": 2}}
ATOMS = pieces(
    "key today item item.n item.none item.tags item.text item.if item.gone item['n'] steps.top.n steps.top.text "
    "steps.top.list steps.top.list steps.top.rows steps['other'].list 0 1 -1 2.0 true none [] 'k1' '}}' '{{' '%}' "
    "\"it's\" '\\'' '·in·' '[:]' {'a':{'b':1}} range(3) 10**30"
)
FORMS = [f"_ {operator} _" for operator in pieces("+ - * / // % ~ == != < >= and or in in in not·in if")]
FORMS += [f"_|{name}" for name in pieces("length first last list int float sum max sort string tojson table unique")]
FORMS += pieces(
    "(_) [_,_] -_ _[_] _[:_] _[_:] (_)[1:] _.n _.0 _.get(_) _.keys() _.index(_) _.count(_) _.split(_) _.pop() not·_ "
    "_·if·_·else·_ _·is·defined _·is·none _·is·in·_ _·is·eq·_ {_:_} _|default(_) _|join(_) _|map(attribute='n') "
    "steps.top.rows|selectattr('key',·'eq',·_)|list"
)
SCRAPS = pieces("{{ }} {% %} {# #} { } ( ) [ ] ' \" \\ - + . , : | # é \x00 · \n")
TEXTS = [
    *pieces("a · \n }} {· ' %} {{-·key·-}} {{+·key·+}} {{·'}}'·}} {{item.text}} {{·{'a':{'b':key}}.a.b·}}"),
    "{# it's {{ key }} #}",
    "{% raw %}{{ x }} {% endraw %}",
    "{% set x = '{{ key }}' %}{{ x }}",
    "{% for t in item.tags -%} {{ t }}{% endfor %}",
    "{% set n = namespace() %}{% set n.a = key ~ '=' %}{{ n.a }}",
]
FAILS = object()


def expression(draw, depth=3):
    if not depth or draw.random() < 0.25:
        return draw.choice(ATOMS)
    return re.sub("_", lambda _: expression(draw, depth - 1), draw.choice(FORMS))


def perhaps_damaged(draw, text):
    return damaged(draw, text, SCRAPS) if draw.random() < 0.2 else text


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Failure:
        return FAILS


def only(value, paths):
    """What those paths lead to. A name that the value does not have may be one of its methods."""
    if not isinstance(value, dict) or any(not path or hasattr(dict, path[0]) for path in paths):
        return value
    named = {path[0] for path in paths}
    return {name: only(part, [p[1:] for p in paths if p[0] == name]) for name, part in value.items() if name in named}


def test_an_expression_gives_json_or_a_failure_and_reads_just_what_it_is_said_to():
    def check(written):
        scope = copy.deepcopy(SCOPE)
        value, paths = outcome(evaluate, written, scope), outcome(names_in, as_template(written))
        assert scope == SCOPE
        if value is FAILS or paths is FAILS:
            return False
        if any(hasattr(dict, path[0]) for path in paths):
            return False  # a bare `keys()` is the scope's own method, and a plan may not use an unknown name
        stored = encode(value)
        assert encode(evaluate(written, only(SCOPE, paths))) == stored
        assert render(f"<{as_template(written)}>", SCOPE) == f"<{'' if value is None else show(value)}>"
        return True

    assert holds(check, lambda draw: perhaps_damaged(draw, expression(draw)), 1000) > 0.3


def test_a_condition_means_what_its_expression_says():
    def check(written):
        if outcome(names_in, as_template(written)) is FAILS:
            return False
        plain = outcome(lambda: bool(evaluate(written, SCOPE)))
        assert outcome(Condition(written, SHARED).holds, SCOPE) == plain
        return plain is not FAILS

    assert holds(check, lambda draw: perhaps_damaged(draw, expression(draw)), 1000) > 0.3


@pytest.mark.parametrize("written", ["(steps.top.list|map(attribute='n'))[1:]|first", "steps.top.list[1:] < item"])
def test_so_does_one_whose_list_would_change_outside_the_engine(written):
    assert outcome(Condition(written, SHARED).holds, SCOPE) == outcome(lambda: bool(evaluate(written, SCOPE)))


def test_a_placeholder_is_evaluated_once():
    assert render("<{{ item.tags.pop() }}>", SCOPE) == "<k1>"


def test_a_template_of_texts_comes_out_as_the_engine_has_it():
    engine = Environment(undefined_behavior="strict", keep_trailing_newline=True, debug=False)

    def check(template):
        rendered = outcome(render, template, SCOPE)
        try:
            expected = engine.render_str(template, **SCOPE)
        except TemplateError:
            return False
        assert rendered == expected or re.search(r"[\[{]['\"]|\(\)|true|false|none", expected, re.IGNORECASE)
        return True

    assert holds(check, lambda draw: perhaps_damaged(draw, jumble(draw, TEXTS, 5)) + "<{{ key }}>", 500) > 0.5


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ 1" + "+1" * 24_000 + " }}", "more than 5,000 operators"),
        ("{{ " + "-" * 40_000 + "1 }}", "more than 5,000 operators"),
        ("{{ key" + ".0" * 40_000, "more than 5,000 operators"),
        ("{% if 1 %}" + "{% elif 1 %}" * 6000 + "{% endif %}", "more than 5,000 operators"),
        ("{{ item.values }}", "does not exist"),
    ],
    ids=range(5),
)
def test_what_is_too_long_or_no_value_is_refused(template, cause):
    with pytest.raises(Failure, match=cause):
        names_in(template)
        render(template, SCOPE)


def test_a_template_at_the_limits_is_filled_in():
    most = MAX_OPERATORS - 1
    assert render(f"={{{{ 0{'+1' * most} }}}}", {}) == f"={most}"
    assert render("{{ key }}" * most, SCOPE) == "k1" * most


def test_a_name_counts_as_read_however_it_is_sliced():
    assert names_in("{{ steps.a.text[item['n'] : steps.b.ends[:2][0]] }}") >= {
        ("steps", "a", "text"),
        ("steps", "b", "ends"),
    }


def test_the_names_of_a_mapping_are_a_list():
    assert evaluate("steps.keys()", SCOPE) == ["top", "other"]
    assert render("={{ [steps.keys()] }}", SCOPE) == '=[["top","other"]]'


def test_a_method_that_takes_from_a_value_works_on_a_copy():
    scope = {"item": {"tags": ["a", "b"]}}
    assert render("{{ item.tags.pop() }}", scope) == "b" and scope == {"item": {"tags": ["a", "b"]}}
