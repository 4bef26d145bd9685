"""A few seeds. `python -m tests.simulation` runs many."""

import itertools
from collections import Counter

import pytest

from .schedule import Schedule
from .world import Simulator


@pytest.fixture
async def simulator(database):
    async with Simulator.on(database) as started:
        yield started


async def test_the_promises_hold_under_seeded_faults(simulator):
    fired = Counter()
    for seed in range(4):
        print(Schedule.of(seed))
        fired += await simulator.check(seed)
    assert {"crash point, kill", "crash point, freeze", "model fault", "retry", "decision, edit"} <= fired.keys()


@pytest.mark.parametrize(
    ("bug", "point", "broken"),
    [
        ("forget_the_journal", "after:reply:1:KILL", "paid for again"),
        ("send_again_when_in_doubt", "before:action_outcome:1:KILL", "repeated or dropped"),
        ("assume_done_when_in_doubt", "after:intent:1:KILL", "repeated or dropped"),
    ],
)
async def test_the_simulation_catches_a_planted_bug(simulator, bug, point, broken):
    schedules = map(Schedule.of, itertools.count())
    suited = (s for s in schedules if s.crash_points == (point,) and s.doubts_settled_by == "person")
    with pytest.raises(AssertionError, match=broken):
        for schedule in itertools.islice(suited, 10):  # a jolt may take the worker before it gets to the point
            await simulator.check(schedule.seed, f"simulation.bugs:{bug}")
