"""Erasing rows for good, with what was made from them. Callers hold the run's lock."""

from dataclasses import dataclass, replace

from ..cells import twins
from ..runs import restarts
from ..runs.snapshot import Snapshot, own_list
from ..spec import references
from ..spec.errors import NotFound
from ..spec.jsons import clip
from ..store import audits, calls, corrections, files, judged_rows, revisions, row_merges, runs, steps
from ..store.database import Connection, plan_by_key
from ..store.moves import approval_moves, item_moves
from . import staleness
from .rows import steps_over


@dataclass(frozen=True)
class Erasure:
    name: str  # of the input
    positions: list[int]
    first_revision: int  # nothing older can hold one of the rows
    plans: list[Snapshot]  # those that the thread has had since


async def erase_rows(conn: Connection, snapshot: Snapshot, name: str, keys: list[str]) -> Erasure:
    """They go, with their cells, corrections, replies and questions, from every revision. Their actions stay."""
    run = snapshot.run
    first = await row_merges.first_revision_with(conn, run.id, name, keys)
    erased = await row_merges.erase(conn, run.id, name, keys)
    await plan_by_key(conn)
    if missing := set(keys) - {row.key for row in erased}:
        raise NotFound(f"The input '{name}' has no row '{clip(min(missing), 200)}'.")
    earlier = await revisions.plans_since(conn, run.id, first)
    plans = [snapshot, *(Snapshot.of_revision(replace(run, plan=plan), first, []) for plan in earlier)]
    # An id that now stands for a step over other rows is left alone.
    others = snapshot.steps.keys() - {step.id for step in steps_over(snapshot, name)}
    own = {step.id for plan in plans for step in steps_over(plan, name)} - others
    children = [step for step in snapshot.steps.values() if step.parent and step.spec.has_items]
    step_ids = [*own, *(step.id for step in children if snapshot.origin(step) == name)]
    positions = [row.position for row in erased]
    await item_moves.erase(conn, run.id, step_ids, positions)
    await calls.erase(conn, run.id, step_ids, positions)
    identities = [row.identity for row in erased]
    are_numbered = any(row.key != row.identity for row in erased)  # a pilot may have shown them under other numbers
    await approval_moves.erase(conn, run.id, step_ids, positions, None if are_numbered else keys)
    below = [child.id for step in steps_over(snapshot, name) for child in snapshot.descendants(step, positions)]
    # A row that has left the input has lost its subplans' steps, and only its key tells what was theirs.
    subplans = own & await steps.ever_subplans(conn, run.id)
    supervisors = [] if are_numbered else [(step_id, key) for step_id in subplans for key in keys]
    await steps.erase_children(conn, run.id, below, supervisors)
    await corrections.erase(conn, run.id, step_ids, identities)
    await audits.erase_gold(conn, run.id, step_ids, positions)
    await judged_rows.forget_as_examples(conn, run.id, step_ids, identities)
    for step in steps_over(snapshot, name):
        await twins.start_over_takers(conn, snapshot, step, identities)
    return Erasure(name, positions, first, plans)


async def erase_products(conn: Connection, run_id: int, erasure: Erasure) -> None:
    """The files, and the results made from many rows at once, that may hold the rows. Their steps have started over."""
    writers: dict[str, restarts.Positions] = {}
    of_many: set[str] = set()
    lists_of_groups: set[str] = set()
    for plan in erasure.plans:
        whole_readers = staleness.readers_of(plan, erasure.name)
        start: dict[str, restarts.Positions] = {step.id: erasure.positions for step in steps_over(plan, erasure.name)}
        start |= dict.fromkeys(step.id for step in whole_readers)
        of_many |= {step.id for step in whole_readers if step.spec.tool in references.READS_DATA}
        for step_id, positions in restarts.made_from(plan, start).items():
            writers[step_id] = restarts.joined(writers.get(step_id, []), positions)
            step = plan.steps[step_id]
            if not step.spec.has_items or (positions is None and plan.first_of_chain(step).spec.by):
                of_many.add(step_id)
            if step.spec.by:
                lists_of_groups.add(own_list(step))
    first = erasure.first_revision
    await files.erase_artifacts(conn, run_id, writers, first)
    readers = [step_id for step_id, positions in writers.items() if positions is None]
    await calls.erase_tool_results(conn, run_id, readers, list(references.READS_DATA))
    if of_many:
        await revisions.erase_results(conn, run_id, list(of_many), [*references.READS_INPUTS, "write_file"], first)
        await row_merges.erase_archived(conn, run_id, list(lists_of_groups), first)
        await runs.set_result(conn, run_id, None)
