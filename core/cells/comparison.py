"""The cells in which two runs differ. Rows are matched as corrections are: by key, or by content if they have none."""

from ..runs.snapshot import Snapshot, load_snapshot
from ..spec.cells import cell_names
from ..spec.jsons import Row
from ..spec.resources import CellChange, Diff
from ..store import usage
from ..store.database import Database
from ..store.item_search import Sought
from ..store.records import ItemRecord, StepRecord
from .tables import each_item

_SUCCEEDED = Sought(status="succeeded")


async def compare(db: Database, before_id: int, after_id: int, step_id: str | None, limit: int) -> Diff:
    before, after = await db.read(load_snapshot, before_id), await db.read(load_snapshot, after_id)
    spent = await db.read(usage.of_runs, [before_id, after_id])
    diff = Diff(
        compared=0, changed=0, changes=[], differences=[], usage_before=spent[before_id], usage_after=spent[after_id]
    )
    old, new = (
        {step.id: step for step in run.top if cell_names(step.spec) and step_id in (None, step.id)}
        for run in (before, after)
    )
    if len(old) == len(new) == 1:  # whatever their ids
        old = dict(zip(new, old.values(), strict=True))
    for run, own, other in ((before, old, new), (after, new, old)):
        diff.differences += [f"Only {run.run.thread_id} has the step '{name}'." for name in own if name not in other]
    for name in [name for name in new if name in old]:
        await _compare_step(db, diff, limit, (before, old[name]), (after, new[name]))
    return diff


def _cells(item: ItemRecord, names: list[str]) -> Row:
    output, states = item.output if isinstance(item.output, dict) else {}, item.states or {}
    return {name: (output.get(name), states.get(name)) for name in names}


async def _compare_step(
    db: Database, diff: Diff, limit: int, before: tuple[Snapshot, StepRecord], after: tuple[Snapshot, StepRecord]
) -> None:
    step = after[1].id
    names = [name for name in cell_names(after[1].spec) if name in cell_names(before[1].spec)]
    earlier = {item.identity: _cells(item, names) async for item in each_item(db, *before, _SUCCEEDED)}
    new_rows = 0
    async for item in each_item(db, *after, _SUCCEEDED):
        was = earlier.pop(item.identity, None)
        new_rows += was is None
        for name, (value, state) in _cells(item, names).items() if was else ():
            diff.compared += 1
            if was and was[name][0] != value:
                diff.changed += 1
                change = {"before": was[name][0], "after": value, "state_before": was[name][1], "state_after": state}
                diff.changes += [CellChange(step=step, key=item.key, field=name, **change)] * (diff.changed <= limit)
    for (snapshot, own), rows in ((before, len(earlier)), (after, new_rows)):
        only = f"Only {snapshot.run.thread_id} has"
        diff.differences += [
            f"{only} the column '{each}' in '{step}'." for each in cell_names(own.spec) if each not in names
        ]
        diff.differences += [f"{only} a result for {rows:,} of the rows of '{step}'."] * bool(rows)
