"""One item as its step's model sees it, and the part of that which can prove a value."""

from dataclasses import dataclass, field
from typing import Any

from ...documents.text import DocumentText
from ...proof.sources import continued, covered, uncovered_in
from ...runs.sight import Sight, is_written_by_model
from ...spec import references
from ...spec.expressions import as_template, bare, evaluate, names_in, value_at
from ...spec.job import Step
from ...spec.jsons import Row, quotable, show
from ...store import calls, items
from ...store.records import OpenItem
from ..active import ActiveRun


@dataclass(frozen=True)
class ShownText:
    text: str
    label: str | None
    is_written: bool = False  # by a model


@dataclass(frozen=True)
class EarlierResult:
    output: Any
    cells: Row = field(default_factory=dict)
    is_written: bool = False


async def earlier_results(run: ActiveRun, step: Step, sight: Sight, item: OpenItem) -> list[EarlierResult]:
    """Of the steps in the chain, as far back as they are shown or may be quoted."""
    wanted = sight.chain if step.quotes else sight.chain[: sight.results + bool(sight.picker)]
    found = []
    for earlier in wanted:
        is_written = earlier.spec.asks_model or (step.quotes and is_written_by_model(run.snapshot, earlier))
        if earlier.spec.code and step.quotes:
            is_written = await run.lease.read(calls.has_reply, run.record.id, earlier.id, item.position)
        if not found:
            found.append(EarlierResult(item.source_output, is_written=is_written))
            continue
        stored = await run.lease.read(items.at, run.record.id, earlier.id, None, [item.position])
        output, cells = (stored[0].output, stored[0].cells) if stored else (None, {})
        found.append(EarlierResult(output, cells, is_written))
    return found


@dataclass(frozen=True)
class ItemView:
    step: Step
    sight: Sight
    item: OpenItem
    scope: Row
    document: DocumentText | None
    results: list[EarlierResult]

    def scope_at(self, depth: int) -> Row:
        """As the step that many places back had it."""
        if depth == 0:
            return self.scope
        if depth == len(self.results):
            return self.scope | {"item": self.scope["input"]}
        return self.scope | {"item": self.results[depth].output, "cells": self.results[depth].cells}

    def pieces(self) -> list[ShownText]:
        """The row or file first, and the latest result last."""
        sight, item = self.sight, self.item
        # A key that is only a position is left out, or a row inserted above would change every prompt.
        key = item.label if sight.chain else None
        if sight.is_only_result:
            return [ShownText(self._as_text(self.results[0].output), key, self.results[0].is_written)]
        pieces = self._picked(sight.picker, sight.results) if sight.picker else []
        if sight.sees_input and self.document:
            pieces.append(ShownText(self.document.text, item.key))
        elif sight.sees_input:
            pieces.append(ShownText(self._as_text(self.scope["input"]), key))
        for depth, result in reversed(list(enumerate(self.results[: sight.results]))):
            is_written = result.is_written or sight.is_released
            text = show(result.output) if is_written else self._as_text(result.output)
            pieces.append(ShownText(text, "earlier result" if depth else "result so far", is_written))
        return pieces

    def inherited(self) -> list[Any] | None:
        """What tells it from other items, if it is shown more than a step's own `show` or its source's result.

        A file counts by its bytes and by what of it was read, so that no better reader makes it be paid for again.
        """
        sight, item = self.sight, self.item
        if not sight.results or sight.is_only_result or sight.is_released:
            return None
        if item.blob is None:
            return [[piece.text, piece.label] for piece in self.pieces()]
        scope = self.scope_at(sight.results)
        is_first = sight.results == len(sight.chain)
        shown = sight.picker.show if sight.picker else []
        paths = sorted(path for expression in shown for path in names_in(as_template(expression)))
        beside = [
            value_at(scope, path) for path in paths if path[0] != "input" and not (is_first and path[0] == "item")
        ]
        results = [result.output for result in self.results[: sight.results]]
        return [item.key, item.blob, self.document and self.document.variant, shown, beside, results]

    def _as_text(self, value: object) -> str:
        is_plain = self.step.quotes or (isinstance(value, dict) and list(value) == ["text"])
        return quotable(value) if is_plain else show(value)

    def _picked(self, picker: Step, depth: int) -> list[ShownText]:
        scope, pieces = self.scope_at(depth), []
        for expression in map(bare, picker.show):
            value = evaluate(expression, scope)
            if self.document and value == scope["input"]:
                pieces.append(ShownText(self.document.text, self.item.key))
            else:
                pieces.append(ShownText(quotable(value), expression))
        return pieces

    def quotable(self) -> DocumentText:
        """The item's whole text, with all covered that a model wrote, or that was shown to none on the way here."""
        own = self.document or DocumentText(quotable(self.item.input))
        made = [
            covered(quotable(result.output)) if result.is_written else quotable(result.output)
            for earlier, result in zip(self.sight.chain, self.results, strict=False)
            if not earlier.spec.asks_model
        ]
        whole = continued(own, made[::-1])
        shown = self._shown_on_the_way()
        return whole if shown is None else uncovered_in(whole, shown)

    def _shown_on_the_way(self) -> list[tuple[str, str]] | None:
        """None if that is everything. A model's result stands for what that model was shown."""
        shown: list[tuple[str, str]] = []
        first = self.sight.picker if self.sight.picker and not self.sight.results else self.step
        is_picked = False
        for depth, step in enumerate([first, *(each.spec for each in self.sight.chain)][: len(self.results) + 1]):
            scope = self.scope_at(depth)
            if step.show:
                is_picked = True
                paths = [path for each in references.wording_templates(step) for path in names_in(each)]
                shown += [(path[-1], quotable(value_at(scope, path))) for path in paths if path[0] in ("item", "input")]
                shown += [(last_name(piece.label), piece.text) for piece in self._picked(step, depth)]
                paths += [path for expression in step.show for path in names_in(as_template(expression))]
                reads_result = depth < len(self.results) and any(path[0] == "item" for path in paths)
                if not (reads_result and self.results[depth].is_written):
                    return shown
            elif depth == len(self.results):
                return [*shown, ("", self._own_text())] if is_picked else None
            elif not self.results[depth].is_written:
                shown.append(("", quotable(self.results[depth].output)))
        return shown

    def _own_text(self) -> str:
        return self.document.text if self.document else quotable(self.item.input)


def last_name(expression: str | None) -> str:
    """The column of `item.rent` or `item["monthly rent"]`."""
    return (expression or "").rstrip("]\"'").replace("'", '"').replace(".", '"').rpartition('"')[2]
