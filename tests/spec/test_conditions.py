"""`where` means what Jinja says, and does not go through an earlier step's list for each item."""

import pytest

from perdure.core.spec.conditions import Condition
from perdure.core.spec.errors import Failure
from perdure.core.spec.expressions import bare, evaluate

SEARCHES = [
    "key in steps.top.keys_",
    "{{ key not in steps.top.keys_ }}",
    "not (item.n > 1 and 'k' ~ item.n in steps['top'].rows | map(attribute='key') | list)",
    "item.n >= steps.top.rows | map(attribute='n') | max",
]
ODD = [
    "(steps.top.rows | selectattr('n', '==', item.n) | first).key == key if key in steps.top.keys_ else false",
    "item.n in steps.top.mixed",
    "item.tags in steps.top.mixed",
    "item.nothing in steps.top.mixed",
    "item.absent in steps.top.mixed",
    "key in steps.top.absent",
    "key == 'k1' or key in steps.top.absent",
    "key in steps.top.text",
    "key in steps.top",
    "key is in steps.top.keys_",
    "key is not in steps.top.keys_",
    "item.nothing is not none in steps.top.mixed",
    "item.n == 1 in steps.top.mixed",
    "key in steps.top.keys_ == true",
    "key in steps.top.keys_[: item.n]",
    "key in steps.top.keys_ + [item.if]",
    "key != ' in steps.top.keys_ ('",
    "item.if in steps.top.keys_ or {'a': key in steps.top.keys_}['a']",
    "key | replace('k', 'and') in steps.top.mixed",
    "steps.top.mixed | selectattr('n', 'eq', item.n) | list",
    "steps.top.nothing is none and steps.top.absent is not defined",
]


class Watched(list):
    reads = 0

    def __getitem__(self, at):
        Watched.reads += 1
        return super().__getitem__(at)

    def __iter__(self):
        Watched.reads += 1
        return super().__iter__()

    def __reduce__(self):
        return list, (list(self),)  # sending it to a child reads it too


TOP = {
    "keys_": Watched(f"k{n}" for n in (1, 3)),
    "rows": Watched({"key": f"k{n}", "n": n} for n in (1, 3)),
    "mixed": [1.0, None, "2", "and3", ["t2"], {"n": 3}, False],
    "text": "k1 k2",
    "nothing": None,
}
SHARED = {"steps": {"top": TOP}, "today": "2030-01-01"}
SCOPES = [SHARED | {"key": f"k{n}", "item": {"n": n, "tags": [f"t{n}"], "nothing": None, "if": "k2"}} for n in range(5)]


def outcome(test, *args):
    try:
        return bool(test(*args))
    except Failure as failure:
        return str(failure)


@pytest.mark.parametrize("expression", SEARCHES + ODD)
def test_it_gives_the_answer_or_the_error_of_the_expression_as_written(expression):
    condition = Condition(expression, SHARED)
    plain = [outcome(evaluate, bare(expression), scope) for scope in SCOPES]
    assert [outcome(condition.holds, scope) for scope in SCOPES] == plain


@pytest.mark.parametrize("expression", SEARCHES)
def test_no_item_reads_the_list(expression):
    condition, before = Condition(expression, SHARED), Watched.reads
    assert {condition.holds(scope) for scope in SCOPES} == {True, False}
    assert Watched.reads == before
    evaluate(bare(expression), SCOPES[3])
    assert Watched.reads > before


def test_a_key_that_is_looked_for_among_numbers_is_an_error():
    shared = {"steps": {"top": {"ids": [6, 7]}}}
    with pytest.raises(Failure, match="the text '7' is compared with the number 7"):
        Condition("key in steps.top.ids", shared).holds(shared | {"key": "7"})
