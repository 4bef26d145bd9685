"""The items of a step's `over`, sorted into groups by its `by`. Each group is one item of the step."""

import asyncio
from array import array
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...exports.spooled_entries import SpooledEntries
from ...spec.errors import Failure, Unreadable
from ...spec.expressions import as_template, bare, evaluate, names_in
from ...spec.job import Step
from ...spec.jsons import Row, clip, digest, encode, show
from ...spec.row_keys import MAX_KEY_CHARS
from ...spec.tools import Entry
from .members import Member
from .step_data import StoredData

NO_GROUP = "(none)"


@dataclass(slots=True)
class _Group:
    value: Any
    members: "array[int]" = field(default_factory=lambda: array("I"))
    content: int = 0  # the sum of its members' hashes


class Groups:
    """The source has ended, so every reading of it gives the same groups, and only their list is stored."""

    def __init__(self, data: StoredData, step: Step, shared: Row, origin: str) -> None:
        """`origin` is the input that the members came from."""
        self.origin, self._data, self._step, self._shared = origin, data, step, shared
        self._sorting = asyncio.Lock()
        self._sorted: tuple[dict[str, _Group], SpooledEntries] | None = None

    def _values(self, entry: Entry, scope: Row) -> dict[str, Any]:
        """By their groups' keys. A list puts the item into the group of each of its elements."""
        try:
            found = evaluate(bare(self._step.by or ""), self._shared | scope)
        except Failure as failure:
            raise Failure("logic", failure.code, f"For '{clip(entry.key, 100)}', {failure}", final=True) from None
        values = [value for value in (found if isinstance(found, list) else [found]) if value not in (None, "")]
        keyed = {show(int(v) if isinstance(v, float) and v.is_integer() else v): v for v in values}
        if any(len(key) > MAX_KEY_CHARS for key in keyed):
            message = f"For '{clip(entry.key, 100)}', `by` gives over {MAX_KEY_CHARS} characters. Group by a label."
            raise Failure("logic", "expression", message, final=True)
        return keyed or {NO_GROUP: None}

    async def _results(self) -> AsyncIterator[tuple[Entry, Row, Any]]:
        """Each entry with its scope, and with what tells whether it has changed."""
        async for entry in self._data.table(self._step.over or ""):
            if entry.error is None:
                scope = {"key": entry.key, "item": entry.value, "input": entry.input}
                yield replace(entry, input=None), scope, entry.value

    async def _members(self) -> AsyncIterator[tuple[Entry, Row, Any]]:
        """Likewise, with a `Member` as each value. Files are left to their group, which can wait for their scans."""
        paths = names_in(as_template(self._step.by or ""))
        async for member in self._data.members(bare(self._step.over or "")):
            text = await self._text_of(member) if member.blob and member.is_text_named_in(paths) else None
            yield Entry(member.key, member), member.scope(text), [member.blob or member.row, member.result]

    async def _text_of(self, member: Member) -> str:
        try:
            return (await self._data.document(self.origin, member.stored)).text
        except Unreadable:
            return ""

    async def _sort(self) -> tuple[dict[str, _Group], SpooledEntries]:
        async with self._sorting:
            if self._sorted is None:
                groups, entries = dict[str, _Group](), SpooledEntries()
                async for entry, scope, content in self._members() if self._step.reads_members else self._results():
                    for key, value in self._values(entry, scope).items():
                        if key not in groups:
                            groups[key] = _Group(value)
                        groups[key].members.append(len(entries))
                        groups[key].content += int(digest(content), 16)
                    entries.append(entry)
                self._sorted = groups, entries
            return self._sorted

    async def listed(self) -> list[Row]:
        """As an input's entries, in the order of their values. The hash tells a correction that its group changed."""
        groups, members = await self._sort()

        def rank(key: str) -> tuple[bool, bool, Any]:
            value = groups[key].value
            is_number = isinstance(value, int | float)
            return value is None, not is_number, value if is_number else key

        entries = []
        for position, key in enumerate(sorted(groups, key=rank), 1):
            group = groups[key]
            value = {"group": group.value, "count": len(group.members), "hash": digest(hex(group.content))[:12]}
            if self._step.reads_members:
                value["members"] = [members[at].key for at in group.members]
            entries.append({"position": position, "key": key, "value": value, "size": len(encode(value))})
        return entries

    async def members(self, key: str) -> AsyncIterator[Entry]:
        groups, entries = await self._sort()
        for count, at in enumerate(groups[key].members, 1):
            yield entries[at]
            if count % 1000 == 0:
                await asyncio.sleep(0)
