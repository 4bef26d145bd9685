"""Steps and columns that a new plan has renamed. People's corrections and redos follow them."""

import uuid
from collections.abc import Mapping

from ..runs.snapshot import Snapshot
from ..spec.cells import WHOLE, cell_names
from ..spec.job import Step
from ..store import corrections, redos
from ..store.database import Connection
from .applicability import by_step, source_of


def renamed_columns(old: Step, new: Step) -> dict[str, str]:
    """Each new name, by the old one. A column keeps its first name in `renamed_from`, and may return to it."""
    was, now = _first_names(old), _first_names(new)
    left = {first: name for name, first in was.items() if now.get(name) != first}
    renamed = {left[first]: name for name, first in now.items() if first in left and was.get(name) != first}
    staying = now.keys() - renamed.values()
    return {old_name: name for old_name, name in renamed.items() if old_name not in staying}


def _first_names(step: Step) -> dict[str, str]:
    return {field.name: field.renamed_from or field.name for field in step.fields or []}


async def hand_on_redos(conn: Connection, snapshot: Snapshot, before: Mapping[str, Step]) -> None:
    """Replies are found whatever a step is called, so a redo must hold for each step that may be the redone one.

    That is one which has taken over its `action`. A new step with new words may be any that has left the plan.
    """
    gone, heirs = [name for name in before if name not in snapshot.steps], list[tuple[str, str]]()
    for step in snapshot.top:
        alike = [name for name, old in before.items() if old.action == step.spec.action]
        if step.id not in alike:
            heirs += [(name, step.id) for name in alike or ([] if step.id in before else gone)]
    if heirs:
        await redos.hand_on(conn, snapshot.run.id, heirs)


async def move_corrections(conn: Connection, snapshot: Snapshot, before: Mapping[str, Step]) -> None:
    """`before` has the steps of the last plan."""
    await _move_to_renamed_steps(conn, snapshot, before)
    for step in [step for step in snapshot.top if step.id in before]:
        renamed = renamed_columns(before[step.id], step.spec)
        interim = {old_name: uuid.uuid4().hex for old_name in renamed}  # one column may get the name that another had
        for old_name in renamed:
            await corrections.rename(conn, snapshot.run.id, step.id, old_name, interim[old_name])
        for old_name, name in renamed.items():
            await corrections.rename(conn, snapshot.run.id, step.id, interim[old_name], name)


async def _move_to_renamed_steps(conn: Connection, snapshot: Snapshot, before: Mapping[str, Step]) -> None:
    """From a step that has left the plan to the one new step over its source that shares most of its fields."""
    of_steps = by_step(await corrections.of_run(conn, snapshot.run.id))
    free = [step for step in snapshot.top if step.id not in before and step.id not in of_steps]
    for name, found in of_steps.items():
        if name.partition("/")[0] in snapshot.steps:
            continue
        corrected = {each.field for each in found}
        had = set(cell_names(before[name])) if name in before else corrected
        alike: dict[str, float] = {}
        for step in free:
            names = set(cell_names(step.spec)) or {WHOLE}
            if names & corrected and source_of(snapshot, step) == found[0].source:
                alike[step.id] = len(had & names) / len(had | names) if had else 1
        best = [other for other, likeness in alike.items() if likeness == max(alike.values())]
        if len(best) == 1:
            await corrections.move(conn, snapshot.run.id, name, best[0])
            free = [step for step in free if step.id != best[0]]
