"""The rows of a step that people have judged, each as the step's model would be shown it today."""

import asyncio
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..cells import applicability
from ..documents.text import DocumentText
from ..durable.active import ActiveRun
from ..durable.attempt import Attempt, OpenStep
from ..durable.deadline import clock_stopped
from ..durable.inputs.step_data import StoredData
from ..proof.quotes import locate
from ..proof.statements import where_stated
from ..runs.sight import Sight
from ..spec.cells import WHOLE, Review
from ..spec.errors import Failure
from ..spec.job import OutputField
from ..spec.jsons import Row, digest, show
from ..store import judged_rows
from ..store.judged_rows import JudgedRow
from ..store.records import OpenItem
from .prompts import Example, Prompt, prompt_for

if TYPE_CHECKING:
    from ..likeness.held_index import HeldIndex

MOST_ROWS, MOST_FILES = 2000, 300  # the most recently judged
LONGEST_EXAMPLE = 1200  # characters of its text
LONGEST_VALUE = 400
AROUND_A_VALUE = 120
LEAST_LIKENESS = 0.1


@dataclass(frozen=True)
class Lesson:
    key: str
    shown: str  # a hash of all that the model sees of the row
    start: str  # of that text
    example: Example
    corrected: dict[str, Review]


def text_of(prompt: Prompt) -> str:
    return "\n".join(filter(None, [prompt.lead, prompt.material]))


def shown_in(prompt: Prompt) -> str:
    return digest(prompt.lead, prompt.material, prompt.label)


class _Viewing(Attempt):
    """It only looks at its item: no OCR is started, and nothing is journalled."""

    def __init__(self, run: ActiveRun, step: OpenStep, item: OpenItem) -> None:
        super().__init__(run, step, item)
        self.data = StoredData(run, step.record, item, may_wait=False)

    async def _sight(self) -> Sight:
        return self.step.sight


class ExamplePool:
    def __init__(self, as_of: tuple[int, int], wake: int, known: dict[str, tuple[JudgedRow, Lesson | None]]) -> None:
        self._as_of, self._wake, self._known = as_of, wake, known
        self.lessons = [lesson for _, lesson in known.values() if lesson]  # newest first
        self._index: HeldIndex | None = None
        self._corrected: dict[str, list[Lesson]] = {}
        for lesson in self.lessons:
            if lesson.corrected:
                self._corrected.setdefault(lesson.shown, []).append(lesson)

    @classmethod
    async def of(cls, run: ActiveRun, step: OpenStep) -> "ExamplePool":
        """Read again whenever a person has woken the run, and then only for the rows that they have judged since."""
        name, as_of, wake = f"examples {step.record.id}", (run.record.revision, step.record.version), run.record.wake
        pool: ExamplePool | None = run.worked_out.get(name)
        if pool and (pool._as_of, pool._wake) == (as_of, wake):
            return pool
        with clock_stopped():
            async with run.lock(name):
                pool = run.worked_out.get(name)
                if pool is None or (pool._as_of, pool._wake) != (as_of, wake):
                    known = pool._known if pool and pool._as_of == as_of else {}
                    pool = run.worked_out[name] = cls(as_of, wake, await _read(run, step, known))
        return pool

    def twin_of(self, prompt: Prompt, identity: str) -> Lesson | None:
        twins = self._corrected.get(shown_in(prompt), []) if self._corrected else []
        return next((lesson for lesson in twins if lesson.example["row"] != identity), None)

    async def like(self, run: ActiveRun, prompt: Prompt, count: int) -> list[Lesson]:
        """The likest first."""
        with clock_stopped():
            async with run.lock(f"index {id(self)}"):
                self._index = self._index or await asyncio.to_thread(self._indexed)
        found = self._index.nearest(text_of(prompt), count)
        return [self.lessons[each.index] for each in found if each.likeness >= LEAST_LIKENESS]

    def _indexed(self) -> "HeldIndex":
        from ..likeness.held_index import HeldIndex

        return HeldIndex([lesson.start for lesson in self.lessons])


async def _read(
    run: ActiveRun, step: OpenStep, known: dict[str, tuple[JudgedRow, Lesson | None]]
) -> dict[str, tuple[JudgedRow, Lesson | None]]:
    run_id, origin = run.record.id, step.origin or ""
    most = MOST_FILES if run.record.profile.get(origin, {}).get("kind") == "files" else MOST_ROWS
    judged = {row.identity: row for row in await run.lease.read(judged_rows.newest, run_id, step.record.id, most)}
    lessons = {identity: lesson for identity, (row, lesson) in known.items() if judged.get(identity) == row}
    if new := [identity for identity in judged if identity not in lessons]:
        for item in await run.lease.read(judged_rows.as_items, run_id, step.record.id, origin, step.source, new):
            run.signal.proceed()
            lessons[item.identity] = await _lesson(
                run, step, replace(item, corrections=judged[item.identity].corrections)
            )
    return {identity: (row, lessons.get(identity)) for identity, row in judged.items()}


async def _lesson(run: ActiveRun, step: OpenStep, item: OpenItem) -> Lesson | None:
    content = applicability.row_content(item.input, item.blob)
    standing = applicability.standing(run.snapshot, step.record, item, content)
    reviews = {name: review for name, review in standing.items() if review.is_whole and name != WHOLE}
    viewing = _Viewing(run, step, item)
    try:
        if not (reviews and await viewing.prepare()):
            return None
        prompt = await prompt_for(viewing)
    except Failure:  # such as the unreadable file that they filled in for
        return None
    text, fields = text_of(prompt), [field for field in step.spec.fields or [] if field.name in reviews]
    excerpt, values = await asyncio.to_thread(_excerpt, text, fields, reviews)
    corrected = {name: review for name, review in reviews.items() if review.state == "corrected"}
    example = Example(row=item.identity, text=excerpt, values=values)
    return Lesson(item.key, shown_in(prompt), text[: 2 * LONGEST_EXAMPLE], example, corrected)


def _excerpt(text: str, fields: list[OutputField], reviews: dict[str, Review]) -> tuple[str, Row]:
    """Of a long text, its start and the passages with the values. A value that those do not show is left out, unless
    it is a label: it would teach the model to answer without grounds."""
    values = {each.name: reviews[each.name].value for each in fields}
    values = {name: value for name, value in values.items() if len(show(value)) <= LONGEST_VALUE}
    if len(text) <= LONGEST_EXAMPLE:
        return text, values
    document, passages, shown = DocumentText(text), [text[: LONGEST_EXAMPLE // 3]], {}
    for field in (each for each in fields if each.name in values):
        passage = _passage(document, field, reviews[field.name])
        if passage and sum(map(len, passages)) + len(passage) <= LONGEST_EXAMPLE:
            passages.append(passage)
            shown[field.name] = values[field.name]
        elif field.choices:
            shown[field.name] = values[field.name]
    return "\n[…]\n".join(dict.fromkeys(passages)), shown


def _passage(document: DocumentText, field: OutputField, review: Review) -> str | None:
    proof = review.quote or (review.own.evidence if review.own and review.state == "confirmed" else None)
    place = locate(document, proof["quote"]) if isinstance(proof, dict) and "quote" in proof else None
    if place is None and review.value not in (None, ""):
        place = next(where_stated(document, review.value, field, 0, len(document.text)), None)
    return place and document.text[max(place.start - AROUND_A_VALUE, 0) : place.end + AROUND_A_VALUE]
