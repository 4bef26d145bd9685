"""A person corrects, confirms or gives back the cells of one item. The caller holds the run's row lock."""

from typing import Any, Self

from pydantic import Field, model_validator

from ..runs import memory, restarts
from ..runs.snapshot import Snapshot, find_step, load_snapshot
from ..runs.status import send_on
from ..spec.cells import WHOLE, Result, Review, ReviewState, cell_names
from ..spec.errors import Conflict, Invalid, NotFound
from ..spec.job import Strict
from ..spec.jsons import Row, clip, show
from ..store import corrections as stored
from ..store import events, items, runs
from ..store.database import Connection
from ..store.moves import item_moves
from ..store.records import Correction, ItemRecord, RunRecord, StepRecord
from . import applicability

Verdicts = dict[str, tuple[ReviewState, Any]]


class Edit(Strict):
    step: str
    key: str
    output: Any = Field(default=None, description="Corrects the cells that it changes, and confirms the rest.")
    cells: Row = Field(default={}, description="New values, by field.")
    confirm: list[str] = Field(default=[], description="Accepts these cells, or what the model claimed for them.")
    revert: list[str] = Field(default=[], description="Gives these cells back to the model.")
    was: Row = Field(default={}, description="The values that you saw. If one is no longer there, the answer is 409.")
    was_cells: Row = Field(default={}, description="Likewise entries of `cells`, which a confirmation changes too.")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        named = [*self.cells, *set(self.confirm), *set(self.revert)]
        if bool(named) == ("output" in self.model_fields_set):
            raise ValueError("give either output, or any of cells, confirm and revert")
        if len(named) > len(set(named)):
            raise ValueError("a field can be in only one of cells, confirm and revert")
        return self


async def correct(conn: Connection, run: RunRecord, author: str, edit: Edit) -> None:
    await _check_is_last_night(conn, run)
    snapshot = await load_snapshot(conn, run.id)
    step = find_step(snapshot, edit.step)
    item = await _find(conn, snapshot, step, edit.key)
    _check_unchanged(item, edit)
    result, verdicts = item.result, _verdicts(step, item, edit)
    reverted = [name for name in edit.revert if name in (item.reviewed or {})]
    if not verdicts and not reverted:
        return
    owns = {name: result.own(name) for name in reverted}
    replaced = list(item.reviewed or {}) if WHOLE in verdicts else []
    await stored.remove(conn, run.id, step.id, item.identity, reverted + replaced)
    await _record(conn, snapshot, step, item, result, verdicts, author)
    for name, own in owns.items():
        if own:
            result.put(name, own)
    await item_moves.correct(conn, run.id, (step.id, item.position), result)
    await events.add(conn, run.id, "item.corrected", {"step": step.id, "key": edit.key, "by": author})
    if changed := {name: value for name, (state, value) in verdicts.items() if state == "corrected"}:
        await memory.remember(
            conn, run, "correction", f"A person corrected one result to {show(changed.get(WHOLE, changed))}"
        )
    await _pass_on(conn, snapshot, step, item, result, asks_again=not all(owns.values()))


async def _check_is_last_night(conn: Connection, run: RunRecord) -> None:
    """A schedule goes on from its newest run, so a correction of an older one would reach no later night."""
    newest = await runs.newest_named(conn, run.workspace, run.job_name or "") if run.schedule else None
    if newest and newest.id != run.id and newest.lineage == run.lineage:
        gone_on = f"The schedule '{run.schedule}' has gone on from this run"
        raise Conflict(f"{gone_on}. Make the correction in its newest, {newest.thread_id}.", "superseded")


async def _find(conn: Connection, snapshot: Snapshot, step: StepRecord, key: str) -> ItemRecord:
    found = await items.page(conn, snapshot.run.id, step.id, snapshot.origin(step), 0, 1, key=key)
    if not found:
        raise NotFound(f"The step '{step.id}' has no item '{key}'.")
    if found[0].status not in ("succeeded", "failed"):
        raise Conflict(f"The item '{key}' is {found[0].status}. Only a succeeded or a failed item can be corrected.")
    return found[0]


def _check_unchanged(item: ItemRecord, edit: Edit) -> None:
    for name, seen in edit.was.items():
        now = item.output if name == WHOLE else item.output.get(name) if isinstance(item.output, dict) else None
        if now != seen:
            by = item.cells.get(name, item.cells.get(WHOLE, {})).get("by")
            who = f"{by} has" if by else "The run has"
            raise Conflict(
                f"{who} changed '{name}' of '{item.key}' to {clip(show([now])[1:-1], 200)} meanwhile.", "changed"
            )
    for name, seen in edit.was_cells.items():
        if (cell := item.cells.get(name, {})) != (seen or {}):
            what = f"{cell['by']} has {cell['state']}" if "by" in cell else "The model has a new answer for"
            raise Conflict(f"{what} '{clip(name, 200)}' of '{item.key}' meanwhile.", "changed")


def _verdicts(step: StepRecord, item: ItemRecord, edit: Edit) -> Verdicts:
    """What the edit makes of each cell, without the cells that it leaves as they are."""
    names, result = cell_names(step.spec), item.result
    is_whole = not names or WHOLE in (item.reviewed or {})
    known = [*(names or (item.output if isinstance(item.output, dict) else [])), *[WHOLE] * is_whole]
    if unknown := [name for name in (*edit.cells, *edit.confirm, *edit.revert) if name not in known]:
        raise Invalid(f"The step '{step.id}' has no field '{clip(unknown[0], 200)}'. It has: {', '.join(known)}.")
    values: Row = edit.cells
    if "output" in edit.model_fields_set:
        if problem := "it is null" if edit.output is None else applicability.misfit(step.spec, WHOLE, edit.output):
            raise Invalid(f"The output does not have the step's shape: {problem}.")
        by_cell = not is_whole and isinstance(edit.output, dict) and edit.output.keys() == set(names)
        values = dict(edit.output or {}) if by_cell else {WHOLE: edit.output}
    elif is_whole and values and WHOLE not in values:
        values = {WHOLE: (item.output or {}) | values}
    if item.status == "failed" and WHOLE not in values and (not names or set(names) - set(values)):
        raise Invalid(f"The item '{item.key}' has failed and has no cells yet, so give them all: {', '.join(known)}.")
    confirmed = {WHOLE if is_whole else name: result.cell(WHOLE if is_whole else name) for name in edit.confirm}
    values = {name: cell and cell.claim for name, cell in confirmed.items()} | values
    verdicts: Verdicts = {}
    for name, value in values.items():
        if problem := applicability.misfit(step.spec, name, value):
            raise Invalid(f"The value does not fit its field: {problem}.")
        cell = result.cell(name)
        is_same = cell is not None and cell.value == value
        if not (is_same and name in (item.reviewed or {})):
            verdicts[name] = ("confirmed" if is_same or name in confirmed else "corrected", value)
    return verdicts


async def _record(
    conn: Connection, snapshot: Snapshot, step: StepRecord, item: ItemRecord, result: Result, verdicts: Verdicts,
    author: str,
) -> None:  # fmt: skip
    content, source = (
        await applicability.content_of(conn, snapshot, step, item),
        applicability.source_of(snapshot, step),
    )
    made = []
    for name, (state, value) in verdicts.items():
        own = result.own(name)
        result.overrule(name, Review(state, value, author, own))
        wording = applicability.wording_of(step.spec, name, snapshot.run.job.model)
        cell = (step.id, item.identity, name, item.key)
        made.append(Correction(*cell, source, content, wording, state, value, own and own.written(), author))
    await stored.put(conn, snapshot.run.id, made)


async def _pass_on(
    conn: Connection, snapshot: Snapshot, step: StepRecord, item: ItemRecord, result: Result, *, asks_again: bool
) -> None:
    """Start over what was made from the item. A finished step is left alone, or it would be reviewed again."""
    run, positions = snapshot.run, [item.position]
    if run.status == "cancelled":
        if asks_again:
            raise Conflict("The model has no answer for that cell, and a cancelled run asks nothing. Fork it first.")
        return
    if asks_again:
        await item_moves.remove(conn, run.id, [step.id], positions)
    if item.status == "succeeded" and item.output == result.output and not asks_again:
        if not await restarts.reopen_readers_of_states(conn, snapshot, step, item.position):
            return
    elif step.settled and not asks_again and step.parent is None:  # a child's end is what wakes its supervisor
        await restarts.reopen_dependants(conn, snapshot, step, positions)
    else:
        await restarts.reopen(conn, snapshot, step, positions)
    if run.status in ("succeeded", "partial"):
        await runs.set_accepted(conn, run.id, True)
    await send_on(conn, run)
