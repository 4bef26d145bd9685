"""The cells in which two tables differ. Rows are matched by key, or by content if they have none."""

from ..runs.snapshot import Snapshot
from ..spec.cells import cell_names
from ..spec.resources.comparisons import CellChange, Diff
from ..spec.resources.runs import Usage
from ..store import cell_pairs
from ..store.database import Connection
from ..store.records import StepRecord


def _title(snapshot: Snapshot, other: Snapshot) -> str:
    run = snapshot.run
    return f"revision {snapshot.revision or run.revision}" if run.id == other.run.id else run.thread_id


async def compare(
    conn: Connection, before: Snapshot, after: Snapshot, spent: tuple[Usage, Usage], step_id: str | None, limit: int
) -> Diff:
    diff = Diff(compared=0, changed=0, changes=[], differences=[], usage_before=spent[0], usage_after=spent[1])
    old, new = (
        {step.id: step for step in run.top if cell_names(step.spec) and step_id in (None, step.id)}
        for run in (before, after)
    )
    if len(old) == len(new) == 1:  # whatever their ids
        old = dict(zip(new, old.values(), strict=True))
    for title, own, other in ((_title(before, after), old, new), (_title(after, before), new, old)):
        diff.differences += [f"Only {title} has the step '{name}'." for name in own if name not in other]
    for name in [name for name in new if name in old]:
        await _compare_step(conn, diff, limit, (before, old[name]), (after, new[name]))
    return diff


async def _compare_step(
    conn: Connection, diff: Diff, limit: int, before: tuple[Snapshot, StepRecord], after: tuple[Snapshot, StepRecord]
) -> None:
    step = after[1].id
    names = [name for name in cell_names(after[1].spec) if name in cell_names(before[1].spec)]
    sides = [cell_pairs.Side(run.run.id, own.id, run.origin(own), run.revision) for run, own in (before, after)]
    found = await cell_pairs.compare(conn, sides[0], sides[1], names, limit - len(diff.changes))
    diff.compared += found.paired * len(names)
    diff.changed += found.changed
    diff.changes += [CellChange(step=step, **change) for change in found.changes]
    for (snapshot, own), other, rows in ((before, after[0], found.only_before), (after, before[0], found.only_after)):
        only = f"Only {_title(snapshot, other)} has"
        diff.differences += [
            f"{only} the column '{each}' in '{step}'." for each in cell_names(own.spec) if each not in names
        ]
        if rows:
            diff.differences.append(f"{only} a result for {rows:,} of the rows of '{step}'.")
