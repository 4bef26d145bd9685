"""Which of an item's cells are asked for. One that the lineage has under the same identity is kept instead."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ...core.cells.identities import field_identity, inherited_identity, row_identity
from ...core.context.prompts import Prompt, constraints_of
from ...core.durable.attempt import Attempt
from ...core.durable.probes import failed_check
from ...core.proof.moved_quotes import in_place
from ...core.spec.cells import Cell, Result
from ...core.spec.errors import Failure
from ...core.spec.expressions import as_template, names_in
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row
from ...core.spec.shapes import Shape
from ...core.store.entries import Chosen, Entry
from .claims import Quoted
from .lessons import taken_from_twin


@dataclass(frozen=True)
class Asking:
    attempt: Attempt
    identity: str
    on_file: Row  # `cells` by identity, also of fields that are gone; `judged`; the model that each was `escalated` to
    kept: dict[str, Cell]
    fields: list[OutputField]  # to be asked for
    taught: Prompt | None = None  # with its examples, where a batch has chosen them

    @property
    def shape(self) -> Shape:
        if quoted := list(filter(self.attempt.spec.wants_quote, self.fields)):
            return Quoted(self.fields, quoted)
        return self.attempt.shape if self.fields == self.attempt.shape.fields else Shape.of_fields(self.fields)

    @property
    def was_judged(self) -> bool:
        """Whether a judge has passed the cells that are on file."""
        return self.on_file["judged"]

    def in_doubt(self, new: dict[str, Cell], *, whole_row: bool) -> list[OutputField]:
        """The unproven cells, or all, that the stronger model has not had a look at, and no person has settled."""
        attempt, spec, seen_by = self.attempt, self.attempt.spec, self.on_file.get("escalated", {})
        if spec.stronger_model is None:
            return []

        def is_open(field: OutputField) -> bool:
            cell = new.get(field.name) or self.kept.get(field.name)
            last = attempt.model if field.name in new else seen_by.get(field_identity(spec, field), attempt.usual_model)
            is_doubted = cell is not None and not cell.taken_from and (whole_row or cell.state == "unproven")
            return is_doubted and last != spec.stronger_model

        return [field for field in attempt.shape.fields or [] if field.name not in attempt.reviews and is_open(field)]

    def file(self, cells: dict[str, Cell], escalated: Collection[str]) -> None:
        """Once the row has passed its checks."""
        attempt, spec = self.attempt, self.attempt.spec
        ids = {field.name: field_identity(spec, field) for field in attempt.shape.fields or [] if field.name in cells}
        judged = spec.judge or (self.was_judged and not cells)
        if not cells and judged == self.on_file["judged"]:
            return
        new = {ids[name]: cell.written() for name, cell in cells.items()}
        seen_by = {each: model for each, model in self.on_file.get("escalated", {}).items() if each not in new}
        seen_by |= {
            ids[name]: spec.stronger_model for name in (escalated if attempt.model == attempt.usual_model else cells)
        }
        record = {"cells": self.on_file["cells"] | new, "judged": judged} | ({"escalated": seen_by} if seen_by else {})
        attempt.journal.put("cells", self.identity, Chosen(record))


async def asking_for(attempt: Attempt, prompt: Prompt) -> Asking:
    spec, step, journal = attempt.spec, attempt.step, attempt.journal
    around = [attempt.usual_model, constraints_of(attempt), step.context, None if spec.for_each else prompt.task]
    variant = attempt.document and attempt.document.variant
    released = row_identity(spec, attempt.item, around, attempt.scope, variant, follows=step.source is not None)
    inherited = attempt.view.inherited()
    identity = inherited_identity(spec, attempt.item, around, attempt.scope, inherited) if inherited else released

    async def filed_under(name: str) -> Entry | None:
        # An attempt that has paid before it was interrupted asks as it did then, whatever has been filed since.
        return journal.replay(name) if journal.has_paid else await journal.recall("cells", name)

    found = await filed_under(identity)
    if found is None and inherited and step.ran_without_input:
        found = await filed_under(released)
    on_file: Row = found.value if isinstance(found, Chosen) else {"cells": {}, "judged": False}
    fields = attempt.shape.fields or []
    stored = {field.name: on_file["cells"].get(field_identity(spec, field)) for field in fields} if found else {}
    kept = {name: _in_place(attempt, Cell(*cell)) for name, cell in stored.items() if cell}
    for name in _turned_down(attempt, kept):
        del kept[name]
    kept |= await taken_from_twin(attempt, prompt)
    missing = [field for field in fields if field.name not in kept]
    return Asking(attempt, identity, on_file, kept, _worth_asking(attempt, missing))


def _worth_asking(attempt: Attempt, missing: list[OutputField]) -> list[OutputField]:
    """A cell that a person has settled goes along if a call is needed anyway, unless the model had failed at it."""
    reviews = [attempt.reviews.get(field.name) for field in missing]
    if not any(each is None or each.leaves_work(attempt.spec, may_reuse=attempt.item.reuse) for each in reviews):
        return []
    return [field for field, review in zip(missing, reviews, strict=True) if review is None or review.own]


def _turned_down(attempt: Attempt, kept: dict[str, Cell]) -> set[str]:
    """The kept cells that have made the last attempt fail by themselves, as under a new check."""
    code = attempt.item.error and attempt.item.error["code"]
    if not kept or code not in ("check_failed", "judged_wrong"):
        return set()
    is_complete = all(field.name in kept or field.name in attempt.reviews for field in attempt.shape.fields or [])
    if code == "judged_wrong":
        return set(kept) if is_complete else set()
    result, blamed = Result.of(kept, quoted=True), set[str]()
    for check in attempt.spec.checks:
        paths = [path for path in names_in(as_template(check)) if path[0] in ("output", "cells")]
        named = {path[1] for path in paths if path[1:]} or (set(kept) if is_complete else set())
        try:
            is_broken = failed_check([check], attempt.scope | {"output": result.output, "cells": result.cells})
        except Failure:
            is_broken = True
        if is_broken and named <= kept.keys():
            blamed |= named
    return blamed


def _in_place(attempt: Attempt, cell: Cell) -> Cell:
    """With its quotes where they are in today's reading of the file."""
    return replace(cell, evidence=in_place(attempt.quotable, cell.evidence)) if cell.evidence else cell
