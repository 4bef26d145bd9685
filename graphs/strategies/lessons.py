"""What a row takes from those that people have judged: a twin's corrections, and like rows as examples.

People go on judging while the run works, so each choice is journalled. An attempt that is taken up again, and a later
round of one that has paid, ask just as they did.
"""

from collections.abc import Collection
from dataclasses import replace

from ...core.cells.twins import note_of_taking
from ...core.context.example_pool import ExamplePool, shown_in
from ...core.context.prompts import Example, Prompt
from ...core.durable.attempt import Attempt
from ...core.models.tokens import weigh
from ...core.spec.cells import Cell, Result
from ...core.spec.extras import is_installed, needs_extra
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, digest, show
from ...core.spec.shapes import Shape
from ...core.store import items, judged_rows
from ...core.store.entries import Chosen

EXAMPLES = 4
EXAMPLES_IN_A_BATCH = 12
SHARE_OF_WINDOW = 8  # examples take at most an eighth of the largest prompt

_TAKEN = digest("choice", "taken")


async def _pool_for(attempt: Attempt) -> ExamplePool | None:
    """None if there is nothing to learn, or if the attempt may have asked already, alone or in a batch."""
    journal = attempt.journal
    if journal.has_paid or (journal.is_resumed and attempt.item.batch_leader is not None):
        return None
    pool = await ExamplePool.of(attempt.run, attempt.step)
    return pool if pool.lessons else None


async def taken_from_twin(attempt: Attempt, prompt: Prompt) -> dict[str, Cell]:
    if not attempt.spec.learns:
        return {}
    recorded = attempt.journal.replay(_TAKEN)
    taken = recorded.value if isinstance(recorded, Chosen) else await _take(attempt, prompt)
    return {
        each["field"]: replace(Cell.given(each["value"]), evidence={"taken_from": each["key"], "by": each["by"]})
        for each in taken
    }


async def _take(attempt: Attempt, prompt: Prompt) -> list[Row]:
    pool, item = await _pool_for(attempt), attempt.item
    twin = pool.twin_of(prompt, item.identity) if pool and not item.failures else None
    if twin is None:
        return []
    found = await attempt.run.lease.read(items.at, attempt.run.record.id, item.step, None, [item.position])
    has, taken = found[0].result if found else Result(), []
    for field in attempt.shape.fields or []:
        review = twin.corrected.get(field.name)
        fits = review and field.type != "list" and not Shape.of_fields([field]).problem({field.name: review.value})
        if review and fits and _is_open(attempt, field.name, has.own(field.name)):
            row = twin.example["row"]
            taken.append({"field": field.name, "value": review.value, "by": review.by, "key": twin.key, "row": row})
    if taken:
        attempt.journal.put("taken", _TAKEN, Chosen(taken))
        attempt.journal.put("taken from", note_of_taking(twin.example["row"]), Chosen(None))
    return taken


def _is_open(attempt: Attempt, name: str, cell: Cell | None) -> bool:
    """A finished cell stays as it is. One that people have judged is the model's to answer, or it would flatter it."""
    if cell and cell.taken_from:
        return True
    asks_anew = not attempt.item.reuse or attempt.item.redone_in > 0
    return name not in attempt.reviews and (cell is None or cell.is_outdated or asks_anew)


async def with_examples(attempt: Attempt, prompt: Prompt, identity: str, fields: Collection[OutputField]) -> Prompt:
    """`identity` is that of the row's cells, and `fields` are those that it asks for."""
    if not (attempt.spec.learns and fields):
        return prompt
    journal, names = attempt.journal, [field.name for field in fields]
    choice = digest("examples", identity, attempt.item.identity, names, attempt.model)
    chosen = journal.replay(choice)
    pool = await _pool_for(attempt) if chosen is None else None
    if pool and journal.may_reuse:
        chosen = await _as_asked_before(attempt, choice)
    if pool and chosen is None:
        chosen = Chosen(await _likest(attempt, pool, prompt, names))
        journal.put("examples", choice, chosen)
    return replace(prompt, examples=chosen.value) if isinstance(chosen, Chosen) else prompt


async def _as_asked_before(attempt: Attempt, choice: str) -> Chosen | None:
    run = attempt.run
    if not await run.lease.read(judged_rows.has_unfiled_work, run.record, attempt.item):
        return None
    return await attempt.journal.recall("examples", choice) or Chosen([])


async def _likest(attempt: Attempt, pool: ExamplePool, prompt: Prompt, names: list[str]) -> list[Example]:
    """The likest last, next to the row. A judged row is shown neither itself nor its twins."""
    if not is_installed("analysis"):
        await attempt.run.notice("missing_extra", needs_extra("Showing judged rows as examples", "analysis"))
        return []
    room, shown, examples = await attempt.room() // SHARE_OF_WINDOW, shown_in(prompt), list[Example]()
    for lesson in await pool.like(attempt.run, prompt, 5 * EXAMPLES):
        values = {name: value for name, value in lesson.example["values"].items() if name in names}
        is_itself = lesson.example["row"] == attempt.item.identity or (attempt.reviews and lesson.shown == shown)
        example = Example(row=lesson.example["row"], text=lesson.example["text"], values=values)
        if values and not is_itself and len(examples) < EXAMPLES and (weight := weigh(show(example))) <= room:
            examples.insert(0, example)
            room -= weight
    return examples


def examples_for_all(prompts: list[Prompt]) -> list[Example]:
    """For a batch: the likest of each row, then the next likest."""
    ranked = [(rank, each) for prompt in prompts for rank, each in enumerate(reversed(prompt.examples))]
    by_row = {each["row"]: each for _, each in sorted(ranked, key=lambda pair: pair[0])}
    return list(by_row.values())[:EXAMPLES_IN_A_BATCH]
