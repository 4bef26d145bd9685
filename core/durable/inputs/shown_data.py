"""A run's data as a model may read it with tools: without what `show` keeps from it."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cached_property

from ...runs.sight import WITHOUT_VALUES, held_by, hidden_in, safe_columns, tested_by
from ...spec.errors import Failure
from ...spec.expressions import bare
from ...spec.jsons import without_names
from ...spec.references import tables_named
from ...spec.tools import Entry, as_row
from ...store import files
from ...store.records import StepRecord
from .step_data import StoredData

_ERROR_KEPT_BACK = "The cause may hold columns that this job keeps from models."


class ShownData(StoredData):
    @cached_property
    def _hidden(self) -> dict[str, set[str]]:
        return hidden_in(self._run.snapshot).by_input

    def names(self) -> list[str]:
        withheld = self._withheld()
        return [name for name in super().names() if name not in withheld]

    def _withheld(self) -> list[str]:
        snapshot = self._run.snapshot
        visible = snapshot.visible(self._step) if self._step and self._hidden else {}
        return [name for name, step in visible.items() if held_by(snapshot, step)]

    async def stored_rows(self, source: str) -> str | None:
        """Every reading of a source begins here."""
        for name in tables_named(source, self._withheld()):
            raise _kept_back(name)
        return await super().stored_rows(source)

    async def entries(self, source: str, *, key: str | None = None, texts: bool = False) -> AsyncIterator[Entry]:
        own = self._hidden.get(bare(source), set())
        every = set[str]().union(*self._hidden.values())
        step = self._settled(bare(source))
        hides_errors = self._has_hidden_in_errors(step)
        safe = safe_columns(self._run.snapshot, step) if step and self._hidden else None
        async for entry in super().entries(source, key=key, texts=texts):
            error = _ERROR_KEPT_BACK if hides_errors and entry.error is not None else entry.error
            value, row = entry.value, without_names(entry.input, every)
            if own and isinstance(value, dict):  # a part of a shown column may have the name of a hidden one
                value = {name: part for name, part in value.items() if name not in own}
            if safe is not None:
                row = {name: part for name, part in as_row(row).items() if name in safe}
            yield replace(entry, value=value, input=row, error=error)

    def _has_hidden_in_errors(self, step: StepRecord | None) -> bool:
        """An item that failed in an earlier step is given with that step's error, which may repeat a hidden value."""
        snapshot = self._run.snapshot
        failed = [each for each in (step, *snapshot.upstream(step)) if each.count("failed")] if step else []
        return any(held_by(snapshot, each) or tested_by(snapshot, each) for each in failed)

    async def artifact(self, name: str, version: int | None = None) -> bytes:
        found = await self._run.lease.read(files.artifact, self._run.record.id, name, version)
        if found and found["blob"] and self._hidden and self._may_hold_hidden(found):
            raise _kept_back(name)
        return await super().artifact(name, version)

    def _may_hold_hidden(self, artifact: files.StoredArtifact) -> bool:
        """Its writer may have gone since, or have been another when it wrote a version that is outdated."""
        snapshot = self._run.snapshot
        writer = snapshot.steps.get(artifact["step"])
        if writer is None:
            return True
        if writer.spec.tool == "write_table" and any(map(self._has_hidden_in_errors, snapshot.needs(writer))):
            return True  # a table has its failed rows' errors
        return bool(held_by(snapshot, writer)) or (artifact["outdated"] and not writer.spec.asks_model)


def _kept_back(name: str) -> Failure:
    return Failure("tool", "not_shown", f"'{name}' holds columns that this job keeps from models.", final=True)


def as_told_to_agent(failure: Failure) -> Failure:
    """Of an action that is given whole rows. A database's refusal may repeat any of their values."""
    if failure.code in WITHOUT_VALUES:
        return failure
    message = f"It failed with {failure.code}. {_ERROR_KEPT_BACK}"
    return Failure(failure.kind, failure.code, message, final=failure.final)
