"""The columns that a plan's `show` keeps from models, and the steps whose results may hold them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from . import references
from .expressions import as_template, bare, templates_in
from .job import Step
from .jsons import Row, show
from .links import linked_columns, linked_source
from .whole_rows import columns_taken


def _sides(step: Step) -> list[Step]:
    """A match shows rows of two tables, as two steps would."""
    if step.against is None:
        return [step]
    theirs = {"against": None, "for_each": step.against, "show": step.show_against or step.show}
    return [step.model_copy(update={"against": None}), step.model_copy(update=theirs)]


def _told(step: Step) -> list[str]:
    """The templates whose values its model is shown."""
    return [*references.wording_templates(step), *map(as_template, step.show), *references.choice_templates(step)]


def _given(step: Step) -> list[str]:
    """The templates whose values its tool or code gets."""
    return list(templates_in([step.args, step.runtime_context, step.configurable]))


class HiddenColumns:
    """A column is hidden if some step over its input has a `show`, and no step shows it to a model."""

    def __init__(self, steps: Mapping[str, Step], inputs: Mapping[str, Row], replaced: Iterable[Step] = ()) -> None:
        """`replaced` are a person's steps that a model has rewritten. What they hid stays hidden."""
        self._steps, self._inputs, self._replaced = steps, inputs, list(replaced)
        self._holding: dict[str, set[str]] = {}
        self._disguising: dict[str, bool] = {}

    @cached_property
    def by_input(self) -> dict[str, set[str]]:
        steps = [*self._steps.values(), *self._replaced]
        if not any(step.show or step.show_against for step in steps):
            return {}
        picked: set[str] = set()
        shown: dict[str, set[str]] = {name: set() for name in self._inputs}
        for step in (side for each in steps for side in _sides(each)):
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
        shown = {name: self._named(step, _told(step), name) for name in self._inputs_behind(step)}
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
            held |= self._renamed_in(step, _given(step)) | self._renamed_and_included(step)
            self._holding[step.id] = held | self.passed_to(step) | self._in_file_read_by(step)
        return self._holding[step.id]

    def is_disguised_in(self, step: Step) -> bool:
        """Whether hidden values may be in the step's results in a form that no column's name gives away."""
        if step.tool != "query":  # any other tool, and code, may give rows back as text or in any shape
            return bool(self.held_by(step))
        if step.id not in self._disguising:  # or steps that each read several before them would take exponential time
            sources = [name for name in self._results_read(step) if self.held_by(self._steps[name])]
            tables = dict.fromkeys(sources, frozenset[str]())
            tables |= {name: frozenset(self._columns(name)) for name in self.by_input.keys() & self._inputs_read(step)}
            sql = show(step.args.get("sql"))
            is_here = any(columns_taken(sql, *each) == "disguised" for each in tables.items())
            self._disguising[step.id] = is_here or any(self.is_disguised_in(self._steps[name]) for name in sources)
        return self._disguising[step.id]

    def _in_file_read_by(self, step: Step) -> set[str]:
        source = step.args.get("source") if step.tool in ("read", "find") else None
        writers = [each for each in self._steps.values() if source and each.args.get("name") == source]
        return {column for writer in writers for column in self.held_by(writer)}

    def tested_by(self, step: Step) -> set[str]:
        """The hidden columns whose values may be in the error of one of the step's expressions, or of its database."""
        if not self.by_input:
            return set()
        if step.tool == "write_rows":  # a refusal may quote the table's whole row, also what the step did not write
            return set[str]().union(*self.by_input.values())
        return self._hidden_named(step, [step.where, step.by, *step.tests_of_output]) | self.passed_to(step)

    def _hidden_named(self, step: Step, expressions: Iterable[str | None]) -> set[str]:
        templates = [as_template(each) for each in expressions if each]
        names = self.by_input.keys() & self._inputs_behind(step)
        named = {column for name in names for column in self._named(step, templates, name) & self.by_input[name]}
        return named | self._renamed_in(step, templates)

    def passed_to(self, step: Step) -> set[str]:
        """The hidden columns that may be in the results which a step reads."""
        return {column for name in self._results_read(step) for column in self.held_by(self._steps[name])}

    def _results_read(self, step: Step) -> list[str]:
        return references.needs(step.model_copy(update={"depends_on": []}), list(self._steps))

    def _read_by(self, step: Step, name: str) -> set[str]:
        columns, included = self._columns(name), step.args.get("include")
        if step.code and set(step.tools) & set(references.READS_INPUTS):
            return columns
        read = self._named(step, _given(step), name) if name in self._inputs_behind(step) else set()
        read |= set(references.tables_named(show(included), columns)) if included else set()
        if name not in self._inputs_read(step):
            return read
        sql = show(step.args.get("sql"))
        picks_columns = step.tool == "query" and columns_taken(sql, name, frozenset(columns)) == "named"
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
        if not (self.by_input and (step.asks_model or step.judge)):
            return set()
        if not step.asks_model:  # its judge is shown the item as a call would be, and the result
            return self.held_by(step) | self.exposed_by(step.model_copy(update={"tool": None, "code": None}))
        exposed = self.passed_to(step) | self._hidden_named(step, [step.by]) | self._renamed_in(step, _told(step))
        for side in _sides(step):
            for name, columns in self.shown_by(side).items():
                exposed |= columns & self.by_input.get(name, set())
        return exposed

    def safe_columns(self, step: Step) -> set[str] | None:
        """A tool's rows may have a hidden column under any name, so they are safe only as far as they were shown.

        Gives those columns of the rows that the step's items came from, or None if none can be a renamed one.
        """
        *later, first = [step, *references.chain_behind(step, self._steps)]
        if first.for_each is None or bare(first.for_each) in self._inputs or not self.passed_to(first):
            return None
        if first.asks_model and not first.show:
            return None
        shown = [
            references.columns_named(_told(each), ["item", "input"] if each is first else ["input"])
            for each in (first, *later)
            if each.asks_model or each.show
        ]
        return None if None in shown else {column for columns in shown for column in columns or ()}

    def _renamed_among(self, source: str | None, columns: set[str] | None) -> set[str]:
        """The hidden columns that may be among these, or all, of the rows that the source's items came from."""
        step = self._steps.get(bare(source or ""))
        safe = self.safe_columns(step) if step else None
        if step is None or safe is None or (columns is not None and columns <= safe):
            return set()
        return self.passed_to([step, *references.chain_behind(step, self._steps)][-1])

    def _renamed_in(self, step: Step, templates: list[str]) -> set[str]:
        return self._renamed_among(step.for_each or step.over, references.columns_named(templates, ["input"]))

    def _renamed_and_included(self, step: Step) -> set[str]:
        included, held = step.args.get("include"), set[str]()
        if not included:
            return held
        names = list(map(show, included)) if isinstance(included, list) else None  # a template may give any
        for source in references.source_expressions(step.model_copy(update={"for_each": None})):
            linked = linked_columns(self._steps.get(source), names or ())
            held |= self._renamed_among(source, set(names) - linked.keys() if names else None)
            if linked:
                held |= self._renamed_among(linked_source(self._steps[source]), set(linked.values()))
        return held

    def exposed_in(self, steps: list[Step]) -> Iterator[tuple[Step, set[str]]]:
        """For each step of a plan that a model wrote or changed, the hidden columns that would newly reach a model."""
        wider = self.beside(steps)
        for step in steps:
            old = self._steps.get(step.id)
            if step == old:  # a step that it reads may have changed
                yield step, wider._within_reach_of(step) - self._within_reach_of(step)
            elif step.code:  # which may call a model with whatever it is given
                had = self.held_by(old) if old and old.code == step.code else set()
                yield step, wider.exposed_by(step) | (wider.held_by(step) - had)
            else:
                yield step, wider.exposed_by(step)

    def _within_reach_of(self, step: Step) -> set[str]:
        """Also through the summaries of the steps that it only depends on."""
        if step.code:
            return self.exposed_by(step) | self.held_by(step)
        before = [self._steps[name] for name in step.depends_on if step.asks_model and name in self._steps]
        return self.exposed_by(step).union(*map(self.held_by, before))

    def beside(self, steps: Iterable[Step]) -> "HiddenColumns":
        """For looking at further steps, which change nothing about what is hidden."""
        wider = HiddenColumns({**self._steps, **{step.id: step for step in steps}}, self._inputs)
        wider.by_input = self.by_input
        return wider
