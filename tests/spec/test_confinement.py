"""Whatever a template does, it fails only itself."""

import pytest

from perdure.core.spec import confinement
from perdure.core.spec.confinement import is_plain
from perdure.core.spec.errors import Failure
from perdure.core.spec.expressions import names_in, render

SCOPE = {"key": "a", "item": {"width": 999_999_999_999, "tags": ["x", "y"]}}
FORK = "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}"
GREEDY = {
    "a row's width": "{{ ('{:>' ~ item.width ~ '}').format(key) }}",
    "a format filter": "{{ ('%' ~ item.width ~ 's') | format(key) }}",
    "an indent": "{{ 'a\\nb' | indent(item.width) }}",
    "an indent of JSON": "{{ [1] | tojson(indent=item.width) }}",
    "a filter by name": "{{ [key] | map('batch', item.width, 0) | list }}",
    "a repeated list": "{{ (item.tags * item.width) | list }}",
    "doubling": "{% set s = key * 1000000 %}" + "{% set s = s ~ s %}" * 30 + "{{ s | length }}",
    "a long result": "{{ key * 20000000 }}",
    "macros": FORK + "{{ f(60) }}",
    "a costly loop": "{% set s = key * 9000000 %}{% for n in range(99999) if 'b' in s | upper %}{% endfor %}",
    "nesting": "{% set n = namespace(s=[]) %}{% for i in range(90000) %}{% set n.s = [n.s] %}{% endfor %}={{ n }}",
    "holding itself": "{% set n = namespace() %}{% set n.s = n %}={{ n }}",
    "constants": "{{ 1 in [0] * 999999999999 }}",
}


@pytest.mark.parametrize("template", GREEDY.values(), ids=GREEDY)
def test_a_greedy_template_fails_and_the_next_is_filled_in(template, monkeypatch):
    monkeypatch.setattr(confinement, "MAX_CPU_SECONDS", 0.3)
    monkeypatch.setattr(confinement, "MAX_MEMORY_BYTES", 200_000_000)
    assert not is_plain(template)
    with pytest.raises(Failure, match="cannot be evaluated") as raised:
        names_in(template)
        render(template, SCOPE)
    assert raised.value.final
    assert render(FORK + "{{ f(2) }}{{ '{:>3}'.format(key) }}", SCOPE) == "  a"


def test_a_template_that_keeps_running_out_of_time_gets_less_until_it_ends_in_time(monkeypatch):
    monkeypatch.setattr(confinement, "MAX_CPU_SECONDS", 0.2)
    template = "{% for i in range(n) if tags.count('b') %}{% endfor %}="
    for n, said in ((49999, "0.2 s"), (49999, "0.1 s"), (0, None), (49999, "0.2 s")):
        if said:
            with pytest.raises(Failure, match=said):
                render(template, {"n": n, "tags": ["a"] * 50_000})
        else:
            assert render(template, {"n": n, "tags": ["a"] * 50_000}) == "="


def test_a_template_changes_no_value_that_others_see():
    assert render("{{ item.tags.pop() }}{{ item.tags.append(1) }}{{ item.tags }}", SCOPE) == 'y["x",1]'
    assert SCOPE["item"]["tags"] == ["x", "y"]


def test_everyday_templates_need_no_child():
    assert is_plain("Dear {{ item['first name'] | default('reader') | trim }}, {% if item.n > 1 %}again{% endif %}")
    assert is_plain("{{ not (key in ['a', 'b'] or item.get('x', '').lower().startswith('y')) and item.n is odd }}")
