"""Reading a step's table for `doubts.py`: each row's own signs, and the rows that are like it."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..cells.applicability import columns_seen
from ..cells.item_documents import document_for
from ..cells.tables import each_page
from ..exports.spooled_entries import SpooledEntries
from ..likeness.neighbours import LONGEST_TEXT, Neighbours, nearest
from ..proof.relevance import is_mentioned
from ..runs.snapshot import Snapshot
from ..services import Services
from ..spec.cells import fields_of, rests_on_ocr
from ..spec.errors import Unreadable
from ..spec.job import OutputField
from ..spec.jsons import digest, show
from ..spec.tools import Entry
from ..store.item_search import Sought
from ..store.records import ItemRecord, StepRecord
from .doubts import Doubt, Sign, WeighedCell, WeighedRow, is_label, ranked
from .judgements import is_corrected, truth_in

_OF_STATES = {"unproven": (0.9, "its quote does not prove it"), "inferred": (0.5, "only a model ties it to its quote")}


@dataclass(frozen=True, slots=True)
class _Gist:
    """What doubt needs of a row's text."""

    start: str
    mentions: frozenset[str]  # of its empty fields, those whose words it has


@dataclass
class SurveyMemory:
    """What one survey of a step can pass to the next, since a correction changes none of it."""

    files: dict[str, _Gist] = field(default_factory=dict)
    texts_hash: int = 0
    like: Neighbours | None = None


class DoubtSurvey:
    def __init__(
        self, services: Services, snapshot: Snapshot, step: StepRecord, only: str | None = None,
        memory: SurveyMemory | None = None,
    ) -> None:  # fmt: skip
        self._services, self._snapshot, self._step = services, snapshot, step
        self.fields = [each for name, each in fields_of(step.spec).items() if only in (None, name)]
        self.rows: list[WeighedRow] = []
        self.texts, self._texts_hash = SpooledEntries(), 0
        self._memory, self._files = memory or SurveyMemory(), dict[str, _Gist]()
        self._seen = columns_seen(snapshot, step)

    async def read(self, sought: Sought, see: Callable[[ItemRecord], None] = lambda _: None) -> None:
        async for page in each_page(self._services.db, self._snapshot, self._step, sought):
            gists = [await self._of_file(item) if item.blob else None for item in page]
            await asyncio.to_thread(self._add, page, gists, see)
        self._memory.files = self._files

    async def doubts(self) -> list[Doubt]:
        needs_like_rows = await asyncio.to_thread(self._needs_like_rows)
        return await asyncio.to_thread(ranked, self.rows, self.fields, await self._like() if needs_like_rows else None)

    def _needs_like_rows(self) -> bool:
        has_corrections = any(row.is_corrected for row in self.rows)
        return len(self.rows) > 1 and (has_corrections or any(is_label(each, self.rows) for each in self.fields))

    async def _like(self) -> Neighbours:
        memory = self._memory
        if memory.like is None or memory.texts_hash != self._texts_hash:
            memory.like = await nearest((entry.value for entry in self.texts), self._services.settings.limits)
            memory.texts_hash = self._texts_hash
        return memory.like

    def _add(self, page: list[ItemRecord], gists: list[_Gist | None], see: Callable[[ItemRecord], None]) -> None:
        for item, known in zip(page, gists, strict=True):
            gist = known or _gist(self._text_of(item), self._empty_in(item))
            self.rows.append(_weighed(item, self.fields, gist))
            self.texts.append(Entry(item.key, gist.start))
            self._texts_hash = hash((self._texts_hash, gist.start))
            see(item)

    def _text_of(self, item: ItemRecord) -> str:
        """The columns that the model saw, without the one that only names the row."""
        if not isinstance(item.input, dict):
            return "" if item.input is None else show(item.input)
        seen = (value for name, value in item.input.items() if self._seen is None or f".{name}" in self._seen)
        return "\n".join(text for value in seen if value is not None and (text := show(value)) != item.key)

    def _empty_in(self, item: ItemRecord) -> list[OutputField]:
        return [each for each in self.fields if (item.states or {}).get(each.name) == "empty"]

    async def _of_file(self, item: ItemRecord) -> _Gist:
        if item.output is None:
            return _Gist("", frozenset())
        empty, db = self._empty_in(item), self._services.db
        name = digest(item.blob, item.reading, [each.written() for each in empty])
        gist = self._memory.files.get(name)
        if gist is None:
            try:
                limits = self._services.settings.limits
                text = (await document_for(db.read, db.write, limits, self._snapshot, self._step, item)).text
            except Unreadable:  # a person has filled its cells in
                text = ""
            gist = await asyncio.to_thread(_gist, text, empty)
        self._files[name] = gist
        return gist


def _gist(text: str, empty: list[OutputField]) -> _Gist:
    return _Gist(text[:LONGEST_TEXT], frozenset(each.name for each in empty if is_mentioned(text, each)))


def _held(value: object) -> Any:
    """Small and hashable."""
    if isinstance(value, list | dict) or (isinstance(value, str) and len(value) > 200):
        return digest(value)
    return sys.intern(value) if isinstance(value, str) else value


def _weighed(item: ItemRecord, fields: list[OutputField], gist: _Gist) -> WeighedRow:
    result, cells, signs = item.result, {}, []
    with_gaps = {gap.field for gap in item.gaps}
    for name in (each.name for each in fields):
        cell = result.cell(name)
        if cell is None:
            continue
        own = result.own(name, outdated_too=True) if is_corrected(result, name) else None
        is_judged = truth_in(result, name) is not None
        cells[name] = WeighedCell(cell.state, _held(cell.value), is_judged, _held(own and own.value))
        if is_judged:
            continue
        if name in with_gaps:
            signs.append(Sign(0.9, name, "the list has gaps"))
        elif cell.is_outdated:
            signs.append(Sign(0.9, name, "its row has changed since"))
        elif cell.state in _OF_STATES:
            weight, reason = _OF_STATES[cell.state]
            signs.append(Sign(weight, name, reason))
        if name in gist.mentions:
            signs.append(Sign(0.55, name, "empty, though the text has its words"))
        if item.ocr and rests_on_ocr(cell.state, cell.evidence):
            signs.append(Sign(0.25, name, "read from a scan"))
    if item.status == "failed":
        signs.append(Sign(1, None, "it has failed"))
    elif item.unread and not all(cell.is_judged for cell in cells.values()):
        signs.append(Sign(0.6, None, "part of its file was not read"))
    return WeighedRow(item.position, item.key, cells, tuple(signs))
