"""kill -9 at each write that a batch takes."""

from typing import get_args

import pytest

from perdure.core.durable.crash_points import BatchWrite
from support.api import eventually
from support.batching import OutsideWithBatches
from support.jobs import job

POINTS = [f"{side}:{write}" for write in get_args(BatchWrite) for side in ("before", "inside", "after")]


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


async def test_a_batch_killed_at_each_of_its_writes_is_billed_once_and_leaves_nothing(api, outside, fleet):
    await api.start(job(8, tier="batch"))
    unfired = ["before:parking", "after:parking", *POINTS]
    while unfired:
        worker = fleet.spawn(crash_at=",".join(f"{point}:1" for point in unfired), batch_poll_seconds=0.05)
        await fleet.bury(worker)
        fleet.sql("UPDATE runs SET takeovers = 0")
        unfired.remove(worker.fired)
    fleet.spawn(batch_poll_seconds=0.05)

    usage = (await api.rests("succeeded"))["usage"]
    assert await api.outputs("extract") == {f"n{n}": {"about": f"answer {n}"} for n in range(8)}
    assert set(outside.billed.values()) == {1} and len(outside.billed) == sum(map(len, outside.sent)) == 4
    assert usage["calls"] == 8 >= len(outside.asked) - usage["unconfirmed_calls"]
    await eventually(lambda: not fleet.sql("SELECT 1 FROM batches"))
    assert (outside.files, outside.out) == ({}, [])
