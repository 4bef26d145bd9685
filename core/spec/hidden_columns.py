"""The columns that a plan's `show` keeps from models, and the steps whose results may hold them."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from . import references
from .expressions import as_template, bare, templates_in
from .job import Step
from .jsons import Row, show

_WHOLE_ROWS = re.compile(r"(?i)(?:\bselect|\bdistinct|\ball|[,.])\s*\*|\bcolumns\s*\(|\A\s*from\b")


def _sides(step: Step) -> list[Step]:
    """A match shows rows of two tables, as two steps would."""
    if step.against is None:
        return [step]
    theirs = {"against": None, "for_each": step.against, "show": step.show_against or step.show}
    return [step.model_copy(update={"against": None}), step.model_copy(update=theirs)]


class HiddenColumns:
    """A column is hidden if some step over its input has a `show`, and no step shows it to a model."""

    def __init__(self, steps: Mapping[str, Step], inputs: Mapping[str, Row]) -> None:
        self._steps, self._inputs = steps, inputs
        self._holding: dict[str, set[str]] = {}

    @cached_property
    def by_input(self) -> dict[str, set[str]]:
        if not any(step.show or step.show_against for step in self._steps.values()):
            return {}
        picked: set[str] = set()
        shown: dict[str, set[str]] = {name: set() for name in self._inputs}
        for step in (side for each in self._steps.values() for side in _sides(each)):
            if step.show:
                picked.update(self._inputs_behind(step))
            for name, columns in self.shown_by(step).items():
                shown[name] |= columns
        hidden = {name: self._columns(name) - shown[name] for name in picked}
        return {name: columns for name, columns in hidden.items() if columns}

    def _columns(self, name: str) -> set[str]:
        return set(self._inputs[name]["columns"] or ())

    def _inputs_behind(self, step: Step) -> list[str]:
        """Its items' input or, where they are a tool's rows, the inputs which that tool reads."""
        origin = references.origin_of(step.for_each or step.over, self._steps)
        if origin in self._inputs:
            return [origin]
        tools = [each for name, each in self._steps.items() if each.tool and references.tables_named(origin, [name])]
        return [name for tool in tools for name in self._inputs_read(tool)]

    def _inputs_read(self, step: Step) -> list[str]:
        """Those that a tool's arguments name."""
        if step.tool == "query":
            return references.tables_named(show(step.args.get("sql")), self._inputs)
        if step.tool == "find" and "source" not in step.args:
            return list(self._inputs)
        sources = references.source_expressions(step.model_copy(update={"for_each": None}))
        return [name for name in sources if name in self._inputs]

    def _named(self, step: Step, templates: Iterable[str], name: str) -> set[str]:
        is_first = bare(step.for_each or step.over or "") not in self._steps
        named = references.columns_named(templates, ("item", "input") if is_first else ("input",))
        return self._columns(name) if named is None else named & self._columns(name)

    def shown_by(self, step: Step) -> dict[str, set[str]]:
        """By input, what a step shows a model on its own account, and not because the step before it did."""
        if not step.asks_model and not step.show:
            return {}
        templates = [*references.wording_templates(step), *map(as_template, step.show)]
        templates += references.choice_templates(step)
        shown = {name: self._named(step, templates, name) for name in self._inputs_behind(step)}
        if not step.show:
            sources = references.source_expressions(step)
            chain = references.chain_behind(step, self._steps)
            if step.quotes and not any(earlier.show for earlier in chain):
                sources.append(references.origin_of(step.for_each, self._steps))
            shown |= {name: self._columns(name) for name in sources if name in self._inputs}
        return shown

    def held_by(self, step: Step) -> set[str]:
        """The hidden columns whose values may be in a step's results, errors or files."""
        if not self.by_input or not (step.tool or step.code):
            return set()
        if step.id not in self._holding:
            self._holding[step.id] = set()  # a plan that is not yet checked may have a cycle
            held = {column for name in self.by_input for column in self._read_by(step, name) & self.by_input[name]}
            self._holding[step.id] = held | self.passed_to(step)
        return self._holding[step.id]

    def passed_to(self, step: Step) -> set[str]:
        """The hidden columns that may be in the results which a step reads."""
        read = references.needs(step.model_copy(update={"depends_on": []}), list(self._steps))
        return {column for name in read for column in self.held_by(self._steps[name])}

    def _read_by(self, step: Step, name: str) -> set[str]:
        columns, included = self._columns(name), step.args.get("include")
        read = self._named(step, templates_in(step.args), name) if name in self._inputs_behind(step) else set()
        read |= set(references.tables_named(show(included), columns)) if included else set()
        if name not in self._inputs_read(step):
            return read
        sql = show(step.args.get("sql"))
        picks_columns = step.tool == "query" and not _WHOLE_ROWS.search(sql)
        return read | set(references.tables_named(sql, columns)) if picks_columns else columns

    def kept_from(self, step: Step) -> Step:
        """A step that a model wrote. If it would be shown whole rows, it gets a `show` without the hidden columns."""
        name = bare(step.for_each or "")
        if name not in self.by_input or step.show or not step.asks_model:
            return step
        hidden = self.by_input[name]
        shown = [f"item[{show([column])[1:-1]}]" for column in self._inputs[name]["columns"] if column not in hidden]
        return step.model_copy(update={"show": shown or ["key"]})

    def exposed_by(self, step: Step) -> set[str]:
        """The hidden columns that one more step would show to a model."""
        if not (self.by_input and step.asks_model):
            return set()
        exposed = self.passed_to(step)
        for side in _sides(step):
            for name, columns in self.shown_by(side).items():
                exposed |= columns & self.by_input.get(name, set())
        return exposed

    def beside(self, steps: Iterable[Step]) -> "HiddenColumns":
        """For looking at further steps, which change nothing about what is hidden."""
        wider = HiddenColumns({**self._steps, **{step.id: step for step in steps}}, self._inputs)
        wider.by_input = self.by_input
        return wider
