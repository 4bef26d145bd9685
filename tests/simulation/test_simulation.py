"""A few seeds. `python -m tests.simulation` runs many."""

from collections import Counter

import pytest

from .schedule import Edit, Schedule
from .simulator import Simulator


@pytest.fixture(scope="module")
def calm_runs(tmp_path_factory):
    return tmp_path_factory.mktemp("calm")


@pytest.fixture
async def simulator(database, new_database, calm_runs):
    async with Simulator.on(database, new_database(), calm_runs) as started:
        yield started


async def test_the_promises_hold_under_seeded_faults(simulator):
    fired = Counter()
    for seed in range(2):
        print(schedule := Schedule.of(seed, rough=True))
        fired += await simulator.check(schedule)
    assert {"crash point, kill", "crash point, freeze", "model fault", "retry", "decision, edit"} <= fired.keys()


async def test_the_promises_hold_under_each_kind_of_edit(simulator):
    edits = (
        Edit("correct", "n1", at=9),
        Edit("replan", "add a step", at=9, then_crash="after:reply:1:KILL"),
        Edit("fork", "with a row on top", at=9),
        Edit("leave", "delete", at=12),
    )
    fired = await simulator.check(Schedule(0, eager_person=True, edits=edits))
    assert {f"{edit.kind}, {edit.variant}" for edit in edits} <= fired.keys()


async def test_the_promises_hold_through_edits_in_place_and_a_night_with_a_signal(simulator):
    edits = (Edit("edit", "with a correction", at=5, then_jolt="kill"), Edit("night", "refresh", at=99))
    fired = await simulator.check(Schedule(0, ("gate",), eager_person=True, edits=edits))
    assert fired["edit, with a correction"] == fired["night, refresh"] == fired["kill"] == 1 and fired["signal"] == 2


async def test_the_promises_hold_for_a_users_graph(simulator):
    points = ("after:item_state:4:KILL", "before:item_state:3:KILL", "inside:wait:1:KILL")
    plot = Schedule(0, ("graph",), crash_points=points, edits=(Edit("fork", "as it is", at=20),))
    fired = await simulator.check(plot)
    assert fired["crash point, kill"] == 3 and fired["decision, answer"] >= 4 and fired["fork, as it is"]


async def test_the_promises_hold_across_rows(simulator):
    points = ("before:search:1:KILL", "after:search:1:KILL", "inside:step_close:3:KILL")
    fired = await simulator.check(Schedule(0, ("dedupe", "groups", "match"), crash_points=points))
    assert fired["crash point, kill"] == 3


@pytest.mark.parametrize(
    ("bug", "plot", "broken"),
    [
        ("forget_the_journal", {"crash_points": ("after:reply:1:KILL",)}, "paid for again"),
        ("send_again_when_in_doubt", {"crash_points": ("before:action_outcome:1:KILL",)}, "repeated or dropped"),
        ("assume_done_when_in_doubt", {"crash_points": ("after:intent:1:KILL",)}, "repeated or dropped"),
        ("forget_the_parents_replies", {"edits": (Edit("fork", "as it is", at=99),)}, "paid for again"),
        ("forget_the_parents_actions", {"edits": (Edit("fork", "as it is", at=99),)}, "repeated or dropped"),
        ("submit_again_when_in_doubt", {"parts": ("batch",), "crash_points": ("before:batch_id:1:KILL",)}, "twice"),
    ],
)
async def test_the_simulation_catches_a_planted_bug(simulator, bug, plot, broken):
    with pytest.raises(AssertionError, match=broken):
        await simulator.check(Schedule(0, concurrency=1, fault_share=0, **plot), f"simulation.bugs:{bug}")
