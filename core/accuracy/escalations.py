"""Which rows a step's stronger model gets: the most doubtful `share`, once all have an answer.

A row is weighed once for each wording. So a night chooses among its new rows, and a fork or a new column among none.
A run may have answered a row before a relative chose it, so each run also notes the chosen rows that it has taken up.
"""

from dataclasses import dataclass

from ..cells import applicability
from ..runs.snapshot import Snapshot
from ..services import Services
from ..spec.jsons import digest
from ..store import weighed_rows
from ..store.item_search import Sought
from ..store.records import ItemRecord, OpenItem, StepRecord
from .doubt_survey import DoubtSurvey


@dataclass(frozen=True)
class Weighing:
    marks: dict[str, bool]  # of the rows that were weighed now: whether each is chosen
    taken_up: dict[int, str]  # by position, the marks of the chosen rows that have yet to start over in this run


def wording_mark(snapshot: Snapshot, step: StepRecord) -> str:
    spec = step.spec
    wording = [spec.action, spec.expected_output, spec.success_criteria, spec.show]
    return digest(wording, spec.model or snapshot.run.job.model, spec.stronger_model)


def taken_up_mark(snapshot: Snapshot, step: StepRecord) -> str:
    """In place of a wording, for the rows that this step of this run has started over."""
    return digest(wording_mark(snapshot, step), snapshot.run.id, step.id)


def row_mark(snapshot: Snapshot, step: StepRecord, item: OpenItem | ItemRecord) -> str:
    return digest(
        item.identity, applicability.as_shown(snapshot, step, applicability.row_content(item.input, item.blob))
    )


async def weigh(services: Services, snapshot: Snapshot, step: StepRecord, share: float) -> Weighing:
    read, lineage, wording = services.db.read, snapshot.run.lineage, wording_mark(snapshot, step)
    known = await read(weighed_rows.of_wording, lineage, wording, share)
    chosen_before = await read(weighed_rows.chosen, lineage, wording, share)
    owed = chosen_before - await read(weighed_rows.chosen, lineage, taken_up_mark(snapshot, step))
    survey, marks = DoubtSurvey(services, snapshot, step), dict[int, str]()

    def note_mark(item: ItemRecord) -> None:
        marks[item.position] = row_mark(snapshot, step, item)

    await survey.read(Sought(status="succeeded"), note_mark)
    new = {position: mark for position, mark in marks.items() if mark not in known}
    allowed = int(share * len(marks) + 1e-9)  # as floats, 0.29 * 100 falls short of 29
    room = allowed - sum(known.get(mark, False) for mark in marks.values())
    doubts = await survey.doubts() if new and room > 0 else []
    chosen = set([doubt.position for doubt in doubts if doubt.position in new and doubt.score > 0][:room])
    taken_up = {position: mark for position, mark in marks.items() if position in chosen or mark in owed}
    return Weighing({mark: position in chosen for position, mark in new.items()}, taken_up)
