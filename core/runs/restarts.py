"""Starting over just what depends on a change. Callers hold the run's row lock.

An item that starts over keeps its cells until it has new ones, and takes from the journal whatever it asks as before.
"""

from collections.abc import Collection, Mapping

from ..spec.transitions import ITEM_OUTDATE, ITEM_REDO
from ..store import files, inputs, items, redos, row_merges, signals, steps
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves, step_moves
from ..store.moves.item_moves import Restart
from ..store.records import StepRecord
from .snapshot import Snapshot, own_list

Positions = list[int] | None  # None stands for all of a step's items
Stale = Mapping[str, Positions]  # by step


async def remove_steps(conn: Connection, run_id: int, gone: list[StepRecord]) -> None:
    if gone:
        ids = [step.id for step in gone]
        await approval_moves.withdraw(conn, run_id, ids)
        await _drop_items(conn, run_id, gone)
        await steps.remove(conn, run_id, ids)


async def _drop_items(conn: Connection, run_id: int, dropped: list[StepRecord]) -> None:
    ids, lists = [step.id for step in dropped], [own_list(step) for step in dropped]
    await files.outdate_artifacts(conn, run_id, ids, None)
    await item_moves.remove(conn, run_id, ids)
    await row_merges.archive(conn, run_id, [own_list(step) for step in dropped if step.spec.has_items])
    await inputs.remove(conn, run_id, lists)


async def start_over(
    conn: Connection, snapshot: Snapshot, step: StepRecord, how: Restart, positions: Positions = None,
    keys: list[str] | None = None,
) -> list[int]:  # fmt: skip
    """Only the step's own items. Returns their positions, which the caller passes on to `reopen`."""
    source = snapshot.source(step)
    return await item_moves.start_over(conn, snapshot.run.id, step.id, source and source.id, how, positions, keys)


async def reopen(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: Positions) -> None:
    """These items of the step, or all, have changed or will: start over whatever was made from them."""
    await _reopen_step(conn, snapshot, step, positions)
    await reopen_dependants(conn, snapshot, step, positions)


async def _reopen_step(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: Positions) -> None:
    await approval_moves.withdraw(conn, snapshot.run.id, [step.id], positions)
    await step_moves.reopen(conn, snapshot.run.id, step.id)


async def reopen_dependants(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: Positions) -> None:
    await remove_steps(conn, snapshot.run.id, snapshot.descendants(step, positions))
    stale, relisted = _spread(snapshot, {step.id: positions}, ())
    del stale[step.id]
    await _outdate_each(conn, snapshot, stale, relisted)
    await _recombine(conn, snapshot, step)


async def outdate(conn: Connection, snapshot: Snapshot, stale: Stale, relisted: Collection[str] = ()) -> None:
    """Start over these items and all that depends on them. The steps in `relisted` make their items anew."""
    await _outdate_each(conn, snapshot, *_spread(snapshot, stale, relisted))
    for step_id in stale:
        await _recombine(conn, snapshot, snapshot.steps[step_id])


def made_from(snapshot: Snapshot, start: Stale) -> dict[str, Positions]:
    """These items and all that depends on them, with the steps of their subplans."""
    found = _spread(snapshot, start, ())[0]
    below = [child for step, at in found.items() for child in snapshot.descendants(snapshot.steps[step], at)]
    return found | dict.fromkeys(child.id for child in below)


def joined(some: Positions, others: Positions) -> Positions:
    return None if some is None or others is None else sorted({*some, *others})


def _spread(snapshot: Snapshot, start: Stale, relisted: Collection[str]) -> tuple[dict[str, Positions], set[str]]:
    """All that is stale once `start` is, and the steps among it that make their items anew."""
    stale, relisted = dict(start), set(relisted)
    frontier = list(stale)
    while frontier:
        changed = snapshot.steps[frontier.pop()]
        for dependant in snapshot.dependants(changed):
            is_source = snapshot.source(dependant) is changed
            relists = changed.id in relisted if is_source else snapshot.origin(dependant) == own_list(dependant)
            if relists:
                affected = None
            elif snapshot.follows(dependant, changed):
                affected = stale[changed.id]
            else:
                affected = [] if not is_source and compares_what_it_shares(snapshot, dependant) else None
            positions = joined(stale.get(dependant.id, []), affected)
            has_grown = dependant.id not in stale or positions != stale[dependant.id]
            if has_grown or (relists and dependant.id not in relisted):
                frontier.append(dependant.id)
            stale[dependant.id] = positions
            if relists:
                relisted.add(dependant.id)
    return stale, relisted


def compares_what_it_shares(snapshot: Snapshot, step: StepRecord) -> bool:
    """Whether its items see other steps only through what they all share. It can then tell, as it opens, whether
    that has changed, and need not start over each time that a step before it runs again."""
    spec = step.spec
    reads_more = spec.tool_names or spec.over or spec.code or spec.link or snapshot.descendants(step)
    return spec.for_each is not None and not reads_more


async def _outdate_each(conn: Connection, snapshot: Snapshot, stale: Stale, relisted: set[str]) -> None:
    run_id = snapshot.run.id
    # Sources first, so that an item finds that the one which it follows has no result any more.
    for step in sorted(map(snapshot.steps.__getitem__, stale), key=lambda step: len(snapshot.upstream(step))):
        positions = stale[step.id]
        if step.id in relisted:
            await _drop_items(conn, run_id, [step])
        elif not step.spec.has_items:
            await start_over(conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True, reads_again=True))
            await files.outdate_artifacts(conn, run_id, [step.id], None)
            await inputs.remove(conn, run_id, [own_list(step)])  # a query's large result
        elif positions != []:
            await start_over(conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True), positions)
            await files.outdate_artifacts(conn, run_id, [step.id], positions)
        await remove_steps(conn, run_id, snapshot.descendants(step, positions))
        await _reopen_step(conn, snapshot, step, positions)


async def _recombine(conn: Connection, snapshot: Snapshot, child: StepRecord) -> None:
    """A child's result has changed, so its supervisor combines them again. The children stay."""
    if child.parent is None or child.parent_position is None:
        return
    parent, position = snapshot.steps[child.parent], child.parent_position
    if attempt := await item_moves.recombine(conn, snapshot.run.id, parent.id, position):
        await steps.hand_children_to(conn, snapshot.run.id, parent.id, position, attempt)
    below = {step.id for step in snapshot.descendants(parent)}
    kept = [step for step in snapshot.steps.values() if step.id not in below]
    await reopen(conn, Snapshot(snapshot.run, kept), parent, [position])


async def retry_items(
    conn: Connection, snapshot: Snapshot, step: StepRecord, how: Restart, positions: Positions = None,
    keys: list[str] | None = None,
) -> int:  # fmt: skip
    positions = await start_over(conn, snapshot, step, how, positions, keys)
    if positions and how.move is ITEM_REDO and not how.reuse:  # it waits and asks anew, as it pays anew
        await redos.add(conn, snapshot.run.id, step.id, snapshot.origin(step), positions)
        await signals.forget_waits(conn, snapshot.run.id, step.id, positions)
        await approval_moves.retire_answers(conn, snapshot.run.id, step.id, positions)
    if positions:
        await reopen(conn, snapshot, step, positions)
    return len(positions)


async def read_again(conn: Connection, snapshot: Snapshot, step: StepRecord, keys: list[str] | None) -> int:
    """Start over the results that lack a scanned part. Only what then reads differently is paid for."""
    positions = await items.lacking_ocr(conn, snapshot.run.id, step.id)
    if not positions:
        return 0
    return await retry_items(conn, snapshot, step, Restart(ITEM_REDO, reuse=True, reads_again=True), positions, keys)
