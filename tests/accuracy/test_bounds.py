import random

import pytest

from perdure.core.accuracy.bounds import bounds, share_of, size_for
from perdure.core.accuracy.sentences import sentence_on

AUDITS = 2000


def easy_first(sample):
    """Every state that an audit passes through when people leave the wrong rows to the end."""
    right = sum(sample)
    return [(judged, 0) for judged in range(right + 1)] + [(right, wrong) for wrong in range(len(sample) - right + 1)]


@pytest.mark.parametrize(("rows", "right", "size"), [(4000, 3720, 60), (200, 150, 60), (50, 49, 20), (900, 450, 30)])
def test_the_bounds_hold_95_times_in_100_wherever_people_stop(rows, right, size):
    chance, held, held_if_naive = random.Random(rows), 0, 0
    for _ in range(AUDITS):
        sample = [row < right for row in chance.sample(range(rows), size)]
        spans = [bounds(*state, size, rows) for state in easy_first(sample)]
        held += all(low <= right / rows <= high + 1e-12 for low, high in spans)
        held_if_naive += bounds(sum(sample), 0, sum(sample), rows)[0] <= right / rows
    assert held >= 0.95 * AUDITS
    assert held_if_naive < 0.95 * AUDITS or rows == 50  # counting only the judged rows would flatter the table


def test_the_bounds_are_exact_for_a_finite_table():
    assert bounds(7, 3, 10, 10) == pytest.approx((0.7, 0.7))
    # Of 10 rows, 4 right ones give 3 right in 3 with a chance of 1 in 30, and 3 right ones 1 in 120.
    assert bounds(3, 0, 3, 10) == (0.4, 1)
    assert (
        sentence_on("law", share_of(56, 4, 60, 4000), 60, 4000) == "law: 93% right (83 to 99%), from 60 of 4,000 rows."
    )


def test_the_advised_size_reaches_the_target():
    size = size_for(0.9, 0.03, 60, 4000)
    low, high = bounds(right := round(0.9 * size), size - right, size, 4000)
    assert 300 < size < 450 and high - low <= 0.06
    assert size_for(0.5, 0.001, 60, 1_000_000) is None
