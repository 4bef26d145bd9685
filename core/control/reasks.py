"""Asking again for the rows that are like corrected ones. They are then shown those as examples."""

import asyncio
from collections import defaultdict

from ..accuracy.doubt_survey import DoubtSurvey
from ..accuracy.doubts import WeighedRow, casts_doubt, is_label
from ..cells.tables import table_step
from ..likeness.neighbours import Neighbours, nearest
from ..runs.snapshot import load_snapshot
from ..services import Services
from ..spec.accuracy import Reasked, ReaskRequest
from ..spec.errors import Conflict, Failure, Invalid
from ..store import calls, runs
from ..store.item_search import Sought
from ..store.records import RunRecord
from . import controls
from .edits import refuse_during_trial

MOST_FOR_EACH = 50  # rows, for one corrected row
VERY_LIKE = 0.7  # then it need not have the same wrong value


async def reask(services: Services, run: RunRecord, request: ReaskRequest) -> Reasked:
    snapshot = await services.db.read(load_snapshot, run.id)
    step = table_step(snapshot, request.step)
    if not step.spec.learns:
        raise Invalid(f"The step '{step.id}' is shown no examples: that takes a `call` with `for_each` and `learn`.")
    survey = DoubtSurvey(services, snapshot, step)
    await survey.read(Sought(status="succeeded"))
    keys = await _like_the_corrected(services, survey)
    cost = await services.db.read(calls.item_cost, run.id, step.id)
    if keys and not request.dry_run:
        async with services.db.transaction() as conn:
            run = await runs.get(conn, run.id, lock=True)
            if run.revision != snapshot.run.revision:
                raise Conflict(f"'{run.thread_id}' has been edited meanwhile. Try again.", "changed")
            refuse_during_trial(await load_snapshot(conn, run.id))
            await controls.retry(conn, run, step.id, keys, redo=True)
    return Reasked(
        step=step.id,
        keys=keys,
        tokens=cost and round(len(keys) * cost.tokens),
        cost_usd=None if cost is None or cost.cost_usd is None else round(len(keys) * cost.cost_usd, 6),
    )


async def _like_the_corrected(services: Services, survey: DoubtSurvey) -> list[str]:
    corrected = [at for at, row in enumerate(survey.rows) if row.is_corrected]
    try:
        texts, among = (entry.value for entry in survey.texts), [survey.texts[at].value for at in corrected]
        like = await nearest(texts, services.settings.limits, among=among, count=3)
    except Failure as failure:
        raise Invalid(str(failure), failure.code) from None
    return await asyncio.to_thread(_suspects, survey, [survey.rows[at] for at in corrected], like)


def _suspects(survey: DoubtSurvey, corrected: list[WeighedRow], like: Neighbours) -> list[str]:
    labels = {each.name for each in survey.fields if is_label(each, survey.rows)}
    by_corrected: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for at, row in enumerate(survey.rows):
        for neighbour in like[at]:
            if _may_share_the_mistake(row, corrected[neighbour.index], neighbour.likeness, labels):
                by_corrected[neighbour.index].append((-neighbour.likeness, at))
    chosen = {at for suspects in by_corrected.values() for _, at in sorted(suspects)[:MOST_FOR_EACH]}
    return [survey.rows[at].key for at in sorted(chosen)]


def _may_share_the_mistake(row: WeighedRow, corrected: WeighedRow, likeness: float, labels: set[str]) -> bool:
    for name, cell in row.cells.items():
        other = corrected.cells.get(name)
        if cell.is_judged or other is None or not casts_doubt(other, cell, likeness):
            continue
        if other.rejected == cell.value or (name not in labels and likeness >= VERY_LIKE):
            return True
    return False
