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


@pytest.mark.parametrize("deletion_holds", [True, False], ids=["just before its file goes", "of a deleted file"])
async def test_a_frozen_keeper_that_wakes_and_creates_its_batch_has_no_line_billed_twice(
    api, outside, fleet, deletion_holds
):
    """The provider lists a new batch only after a moment, and may not mind that its file has been deleted."""
    outside.is_done, outside.lists_after = False, 0.3
    await api.start(job(8, tier="batch"))
    frozen = fleet.spawn(
        "durable.patches:send_whole_batches", crash_at="after:batch_intent:1:STOP", batch_poll_seconds=0.2
    )
    await eventually(lambda: frozen.frozen)
    ((file_id, content),) = outside.files.items()

    async def wake_it():
        frozen.thaw()
        await outside.until(lambda: any(batch["input_file_id"] == file_id for batch in outside.batches.values()))

    if deletion_holds:
        outside.on_request = lambda name: wake_it() if name == "delete" else None
    fleet.sql("UPDATE procrastinate_workers SET last_heartbeat = '-infinity'")
    fleet.spawn(batch_poll_seconds=0.2)
    await eventually(lambda: fleet.sql("SELECT 1 FROM batches WHERE state = 'out'"))
    if not deletion_holds:
        outside.files[file_id] = content
        await wake_it()
        await eventually(lambda: outside.batches["batch_1"]["status"] == "cancelling")
    outside.is_done = True

    await api.rests("succeeded")
    assert frozen.fired == "after:batch_intent"
    assert [len(batch["lines"]) for batch in outside.batches.values() if batch["status"] != "cancelling"] == [4]
