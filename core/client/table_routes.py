"""Reading, correcting and comparing a run's tables."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ..spec.cells import CellState
from ..spec.inquiries import SelectedRows, TableAnswer
from ..spec.resources.common import Page
from ..spec.resources.comparisons import Diff
from ..spec.resources.items import CellEvent, Item
from ..spec.resources.lists import EntryList
from ..spec.resources.runs import Run
from ..spec.states import ItemStatus
from .requester import given
from .routes import Routes, run_path


class TableRoutes(Routes):
    def items(
        self,
        thread_id: str,
        *,
        step: str | None = None,
        status: ItemStatus | None = None,
        state: CellState | None = None,
        field: str | None = None,
        value: str | None = None,
        q: str | None = None,
        sort: str | None = None,
        unread: bool | None = None,
        gaps: bool | None = None,
        order: Literal["doubt"] | None = None,
    ) -> AsyncGenerator[Item]:
        """By step, then in input order or by the column `sort`. `state` is that of any cell, or of `field`.

        With `order="doubt"`, one step's likeliest mistakes come first, each with its `doubt`."""
        filters = {"status": status, "state": state, "field": field, "value": value, "q": q, "sort": sort, "gaps": gaps}
        filters |= {"unread": unread, "order": order}
        return self._api.pages(Page[Item], run_path(thread_id, "items"), step=step, limit=1000, **filters)

    async def table(self, thread_id: str, *, step: str | None = None, format: str = "csv", **options: Any) -> bytes:
        """A step's table as it stands now. `options`: the filters of `items`, `include`, `quotes`, `review`, `keys`,
        `revision`."""
        query = given(step=step, format=format, **options)
        return (await self._api.send("GET", run_path(thread_id, "table"), params=query)).content

    async def save_table(
        self, thread_id: str, file: str | os.PathLike[str], *, step: str | None = None, **options: Any
    ) -> None:
        """As `table`, into a file whose extension gives the format, a piece at a time."""
        path = Path(file)
        suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
        await self._api.save(run_path(thread_id, "table"), given(step=step, format=suffix, **options), path)

    async def entries(self, thread_id: str, step: str, key: str, field: str) -> EntryList:
        """One list of an item, with the ids by which `review` names its entries and gaps."""
        query = {"step": step, "key": key, "field": field}
        return await self._api.fetch(EntryList, "GET", run_path(thread_id, "entries"), params=query)

    def cell_history(self, thread_id: str, step: str, key: str, field: str | None = None) -> AsyncGenerator[CellEvent]:
        """The model's values and people's words, oldest first."""
        return self._api.pages(
            Page[CellEvent], run_path(thread_id, "cells", "history"), step=step, key=key, field=field
        )

    async def correct(self, thread_id: str, step: str, key: str, output: Any) -> Run:
        """Replace an item's result. What depends on it runs again."""
        body = {"step": step, "key": key, "output": output}
        return await self._api.fetch(Run, "PATCH", run_path(thread_id, "items"), json=body)

    async def review(
        self,
        thread_id: str,
        step: str,
        key: str,
        *,
        cells: Mapping[str, Any] | None = None,
        confirm: Sequence[str] = (),
        revert: Sequence[str] = (),
        entries: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
        was: Mapping[str, Any] | None = None,
        comment: str | None = None,
        quote: str | None = None,
    ) -> Run:
        """Correct cells, confirm them, or give them back to the model. If `was` is no longer so, the answer is 409."""
        edit = {"cells": dict(cells or {}), "confirm": [*confirm], "revert": [*revert], "was": dict(was or {})}
        edit |= given(comment=comment, quote=quote, entries=entries)
        return await self._api.fetch(Run, "PATCH", run_path(thread_id, "items"), json={"step": step, "key": key} | edit)

    async def take_corrections(self, thread_id: str, source: str) -> Run:
        """Take over what people have corrected in a fork, or in the parent, since the two parted."""
        return await self._control(thread_id, "corrections", source=source)

    async def diff(
        self, before: str, after: str | None = None, *, step: str | None = None, limit: int = 1000,
        before_revision: int | None = None, after_revision: int | None = None,
    ) -> Diff:  # fmt: skip
        """The cells whose values differ between two runs or revisions, and what each cost.

        With one thread and no revision, its last revision is compared with the table as it stands. With
        `after_revision` alone, that one is compared with the one before it.
        """
        if after in (None, before) and after_revision and not before_revision:
            before_revision = max(after_revision - 1, 1)  # the route would take a lone revision for the earlier side
        query = given(
            against=after and before, against_revision=before_revision, revision=after_revision, step=step, limit=limit
        )
        return await self._api.fetch(Diff, "GET", run_path(after or before, "diff"), params=query)

    async def query(self, thread_id: str, sql: str, *, revision: int | None = None) -> Sequence[dict[str, Any]]:
        """The rows of one SELECT over the run's inputs, its steps and `cells`."""
        body = given(sql=sql, revision=revision)
        return (await self._api.fetch(SelectedRows, "POST", run_path(thread_id, "query"), json=body)).rows

    async def ask(self, thread_id: str, question: str, *, model: str | None = None) -> TableAnswer:
        """An answer in words, with the cells that it rests on. Its calls count toward the run's budget."""
        body = given(question=question, model=model)
        return await self._api.fetch(TableAnswer, "POST", run_path(thread_id, "ask"), json=body)
