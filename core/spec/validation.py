"""Whether a plan can be run. The caller and the planner get the same reasons."""

import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from . import references
from .connections import Connections, writing_problem
from .errors import Failure, Invalid
from .expressions import as_template, bare, is_template, names_in, templates_in
from .extras import is_installed, needs_extra
from .job import Grant, Plan, Probe, Step
from .jsons import Row, show
from .links import link_problems, linked_columns
from .list_cells import sum_problems
from .list_sources import lists_of
from .row_keys import is_numbered_query
from .shapes import Shape, columns_of
from .strategies import Strategies, Strategy
from .tabular import TABLE_SUFFIXES
from .tools import Toolbox
from .writable import format_problem

MAX_SUBPLAN_DEPTH = 3

_BLANK = Step(id="blank", action="blank")


def _among(names: Any) -> str:
    return ", ".join(names) or "none"


@dataclass(frozen=True)
class Rules:
    """What a plan may use."""

    inputs: Mapping[str, Row]  # the profile of each
    toolbox: Toolbox
    strategies: Strategies
    grants: Mapping[str, Grant]
    connections: Connections = field(default_factory=dict)  # those of the run's workspace
    stored_outputs: tuple[str | None, ...] = ()  # each `expected_output` of the plan in use, which may stay as it is
    outer: Mapping[str, Step] = field(default_factory=dict)  # for a subplan: the earlier steps that it may read
    only_tools: list[str] | None = None  # for a subplan: the granted tools that its step lists
    has_item: bool = False  # for a subplan: its step has an item, which one-item children share
    depth: int = 0

    def for_children(self, step: Step, outer: Mapping[str, Step]) -> "Rules":
        has_item = self.has_item or step.for_each is not None
        return replace(self, outer=outer, only_tools=step.tools, has_item=has_item, depth=self.depth + 1)

    @property
    def _broken(self) -> str:
        return "".join(f"; {source} did not load: {why}" for source, why in self.toolbox.broken.items())

    def _code_problem(self, name: str, args: Row) -> str | None:
        if name not in self.toolbox.code:
            hint = f"; '{name}' is a tool, so wrap it in `step` from perdure.sdk" if name in self.toolbox.tools else ""
            return f"unknown code '{name}' (there is: {_among(self.toolbox.code)}){hint}{self._broken}"
        problem = self.toolbox.code[name].problem(args)
        return problem and f"args of '{name}': {problem}"

    @property
    def usable_strategies(self) -> list[Strategy]:
        return [
            each
            for each in self.strategies.values()
            if (self.may_nest or not each.nests)
            and (self.toolbox.code or "code" not in each.needs)
            and is_installed(each.extra)
        ]

    def tool_problem(self, name: str) -> str | None:
        tool = self.toolbox.tools.get(name)
        if tool is None:
            return f"unknown tool '{name}' (there are: {_among(self.toolbox.tools)}){self._broken}"
        if not is_installed(tool.extra):
            return needs_extra(f"the tool '{name}'", tool.extra)
        if tool.needs_grant and name not in self.grants:
            return f"the tool '{name}' needs a grant: an entry under the job's `tools`"
        if tool.needs_grant and self.only_tools is not None and name not in self.only_tools:
            return f"the tool '{name}' is not among the tools of the step being expanded"
        return None

    @property
    def usable_tools(self) -> list[str]:
        return [name for name in self.toolbox.tools if self.tool_problem(name) is None]

    def check(self, plan: Plan) -> None:
        _refuse("The plan is invalid", list(dict.fromkeys(self._plan_problems(plan))))

    def first_problem(self, plan: Plan) -> str | None:
        return next(self._plan_problems(plan), None)

    def check_probe(self, place: str, probe: Probe, names: set[str]) -> None:
        tool = self.toolbox.tools.get(probe.tool)
        problems = list(self._call_problems(probe.tool, probe.args))
        if tool and not problems and tool.acts(probe.args):
            problems.append(f"it must be a reading call, and this use of '{probe.tool}' acts")
        problems += _unknown_names(list(templates_in(probe.args)), names)
        problems += _unknown_names([as_template(check) for check in probe.checks], names | {"output"})
        _refuse(f"{place} is invalid", problems)

    def _plan_problems(self, plan: Plan) -> Iterator[str]:
        steps = dict(self.outer)
        taken = {name.lower() for name in (*steps, *self.inputs)}
        for step in plan.steps:
            if step.id.lower() in taken:
                yield f"duplicate id '{step.id}': another step or an input has that name"
            steps[step.id] = step
            taken.add(step.id.lower())
        needs: dict[str, list[str]] = {}
        for step in plan.steps:
            try:
                needs[step.id] = references.needs(step, list(steps))
                yield from (f"step '{step.id}': {problem}" for problem in self._step_problems(step, steps))
            except Failure as error:
                yield f"step '{step.id}': {error}"
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            yield f"the steps form a cycle: {' -> '.join(error.args[1])}"
        if plan.result is not None and (plan.result not in needs or steps[plan.result].has_items):
            yield f"result: '{plan.result}' must be the id of a step without for_each"

    def _step_problems(self, step: Step, steps: dict[str, Step]) -> Iterator[str]:
        yield from self._strategy_problems(step)
        yield from _shape_problems(step)
        if not (step.has_items or step.over or self.has_item) and (use := _use_of_an_item(step)):
            sources = [*self.inputs, *(name for name, other in steps.items() if other.has_items)]
            yield f"{use}, so it needs `for_each`: one of {_among(sources)}"
            return
        if (step.evidence or step.quotes) and not (step.fields and (step.has_items or self.has_item)):
            yield "evidence needs `fields`, and a document to quote from: `for_each`, or `by`"
        if step.quotes and step.for_each and self._sees_only_written_text(step, steps):
            yield "evidence needs a source to quote, and these items are a model's own text: run it over the documents"
        rule = step.escalation
        if rule and (rule.share or rule.when) and not step.fills_rows:
            yield "the `share` and `when` of `escalate` need strategy call, with `for_each` and `fields`"
        if step.doubtful_share and not is_installed("analysis"):
            yield needs_extra("the `share` of `escalate`", "analysis")
        if step.show and (step.tool or not (step.has_items or self.has_item)):
            yield "`show` picks what a model sees of an item, so it needs `for_each` and no `tool`"
        if step.reads_members and references.origin_of(step.over, steps) not in self.inputs:
            yield "with `evidence` or `show`, `over` must be an input, or a for_each step over one"
        for name in step.depends_on:
            if name not in steps:
                yield f"depends_on names '{name}', which is no step (steps: {_among(steps)})"
        for source in references.source_expressions(step):
            known = source in steps or source in self.inputs or references.is_expression(source)
            free = step.tool in ("read", "find") and source != step.for_each  # may be an artifact
            if not (known or free):
                yield f"'{source}' is no input ({_among(self.inputs)}), no step ({_among(steps)}) and no steps.ID.field"
        yield from filter(None, map(self.tool_problem, step.tools))
        for name in filter(None, (step.tool, step.fallback_tool)):
            yield from self._call_problems(name, step.args)
        if step.code:
            yield from filter(None, [self._code_problem(step.code, step.args)])
        yield from self._name_problems(step, steps)
        if step.link and step.for_each:
            yield from link_problems(step, steps, {name: self._columns(name, steps) for name in (*self.inputs, *steps)})
        if step.tool == "write_table":
            yield from self._table_problems(step, steps)
        if step.tool == "write_rows" and (tool := self.toolbox.tools.get(step.tool)) and tool.overwrites:
            yield from self._rows_problems(step, steps)
        if step.tool == "write_file" and "content" in step.args:
            yield from filter(None, [format_problem(show(step.args.get("name")))])

    def _sees_only_written_text(self, step: Step, steps: dict[str, Step]) -> bool:
        chain = references.chain_behind(step, steps)
        first = [step, *chain][-1]
        listers = [steps[name] for name in steps if ("steps", name) in _starts(bare(first.for_each or ""))]
        writers = [*listers, *chain]
        return bool(listers) and all(references.is_written_by_model(each, steps, self.inputs) for each in writers)

    @property
    def may_nest(self) -> bool:
        return self.depth + 1 < MAX_SUBPLAN_DEPTH

    def _strategy_problems(self, step: Step) -> Iterator[str]:
        strategy = self.strategies.get(step.strategy)
        if strategy is None:
            yield f"strategy must be one of {_among(self.strategies)}, not {step.strategy[:80]!r}"
            return
        if not is_installed(strategy.extra):
            yield needs_extra(f"strategy {step.strategy}", strategy.extra)
        for option in sorted(step.model_fields_set - {*strategy.takes, *strategy.needs}):
            owners = [other.name for other in self.strategies.values() if option in (*other.takes, *other.needs)]
            if owners and getattr(step, option) != getattr(_BLANK, option):
                yield f"`{option}` needs strategy {' or '.join(owners)}, not {step.strategy}"
        if step.quotes and not step.evidence and "evidence" not in strategy.takes:
            yield f"a field's `evidence` cannot be had from strategy {step.strategy}"
        yield from (f"strategy {step.strategy} needs `{name}`" for name in strategy.needs if not getattr(step, name))
        yield from strategy.problems(step)
        if strategy.nests and not self.may_nest:
            yield f"plans nest at most {MAX_SUBPLAN_DEPTH} levels deep, so this step cannot be a {step.strategy}"

    def _call_problems(self, name: str, args: Row) -> Iterator[str]:
        if problem := self.tool_problem(name):
            yield problem
            return
        schema = self.toolbox.tools[name].parameters
        # The value of a template is not known yet, so any will do.
        unknown = {arg: {} for arg in schema.get("properties", {}) if any(templates_in(args.get(arg)))}
        if problem := Shape(schema | {"properties": schema.get("properties", {}) | unknown}).problem(args):
            yield f"args of '{name}': {problem}"

    def _columns(self, source: str | None, steps: dict[str, Step]) -> list[str] | None:
        """The fields of a source's items."""
        name = bare(source or "")
        if name in steps:
            return columns_of(steps[name])
        profile = self.inputs.get(name)
        return profile["columns"] if profile and profile["count"] else None

    def _name_problems(self, step: Step, steps: dict[str, Step]) -> Iterator[str]:
        names = {"key", "steps", "today"} | ({"item", "input"} if step.has_items or self.has_item else set())
        follows = self.has_item or bare(step.for_each or "") in steps
        templates = references.item_templates(step)
        if step.expected_output not in self.stored_outputs:
            templates += templates_in(step.expected_output)
        yield from _unknown_names(templates, names | ({"cells"} if follows else set()))
        yield from _unknown_names(list(map(as_template, step.tests_of_output)), names | {"output", "cells"})
        if step.by:
            yield from _unknown_names([as_template(step.by)], names)
        source = step.over if step.by else step.for_each
        of_group = ["group", "count", "members"] if step.by else []
        if step.by:
            yield from _members_fields_in(step, [*of_group, "hash"])
        item, origin = (self._columns(name, steps) for name in (source, references.origin_of(source, steps)))
        if bare(source or "") in steps and not steps[bare(source or "")].has_items and step.by:
            item = None  # the rows in its one result
        fields = {
            "item": item and item + of_group,
            "input": origin and origin + of_group,
            "output": columns_of(step),
            "cells": [*(self._columns(step.for_each, steps) or []), *(columns_of(step) or [])] or None,
        }
        for root, *rest in sorted(references.paths_read(step)):
            known = fields.get(root)
            if root == "steps" and rest:
                root = rest.pop(0)
                if root not in steps:
                    yield f"steps.{root} is no step (steps: {_among(steps)})"
                elif steps[root].has_items:
                    yield f"steps.{root} has many items: use for_each, over, or the query tool to read them"
                known = columns_of(steps[root]) if root in steps else None
            if rest and known is not None and rest[0] not in known and not hasattr(dict, rest[0]):
                yield f"'{root}' has no field '{rest[0]}' (fields: {_among(known)})"

    def _rows_problems(self, step: Step, steps: dict[str, Step]) -> Iterator[str]:
        name = step.args.get("connection")
        if isinstance(name, str) and not is_template(name):
            yield from filter(None, [writing_problem(name, self.connections)])
        if step.for_each and step.args.get("prune"):
            yield "with `prune`, write_rows takes a whole source at once: leave out `for_each`"
        source = step.args.get("source")
        if named := references.list_named(source):
            source = named[0]
            lists = lists_of(steps[source]) if source in steps else []
            if named[1] not in lists:
                yield f"'{source}' is no for_each step with a list '{named[1]}' (lists: {_among(lists)})"
        origin = references.origin_of(source if isinstance(source, str) else None, steps)
        profile = self.inputs.get(origin, {})
        has_own_keys = origin == source and "key" in (profile.get("columns") or ())
        if is_numbered_query(profile) and not has_own_keys:
            advice = f"`key: {profile['key_column']}`" if profile["key_column"] else "a unique column as its `key`"
            yield f"write_rows would write the rows of '{origin}' by position, which shifts: give that input {advice}"
        yield from self._table_problems(step, steps)

    def _table_problems(self, step: Step, steps: dict[str, Step]) -> Iterator[str]:
        name, source, include = (step.args.get(arg) for arg in ("name", "source", "include"))
        if isinstance(name, str) and not is_template(name) and not name.lower().endswith(TABLE_SUFFIXES):
            yield f"the table's name '{name}' must end in one of {_among(TABLE_SUFFIXES)}"
        origin = references.origin_of(source if isinstance(source, str) else None, steps)
        known = self._columns(origin, steps)
        if known is None or not isinstance(include, list):
            return
        for column in include:
            if linked_columns(steps.get(source) if isinstance(source, str) else None, [show(column)]):
                continue
            if column not in known:
                yield f"include: the input has no column '{column}' (columns: {_among(known)})"
            elif column == "text" and self.inputs.get(origin, {}).get("kind") == "files" and origin != source:
                yield "include: a document's text cannot be included; `quotes` adds the passages that matter"


def _use_of_an_item(step: Step) -> str | None:
    if step.fields and step.quotes:
        return "its evidence quotes a document"
    names = sorted({path[0] for path in references.paths_read(step)} & {"item", "input"})
    return f"it has the unknown name '{names[0]}' in an expression" if names else None


def _members_fields_in(step: Step, of_group: list[str]) -> Iterator[str]:
    """Only `by` and `show` are about the members."""
    templates = references.item_templates(step.model_copy(update={"show": []}))
    named = {path[1] for each in templates for path in names_in(each) if path[0] in ("item", "input") and path[1:]}
    for name in sorted(named - {*of_group, *dir(dict)}):
        yield f"outside `by` and `show`, `item` is a group, and has no field '{name}': test its `key` or `item.count`"


def _starts(source: str) -> set[tuple[str, ...]]:
    return {path[:2] for path in names_in(as_template(source))} if references.is_expression(source) else set()


def _shape_problems(step: Step) -> Iterator[str]:
    if step.fields and step.output_schema is not None:
        yield "give `fields` or `schema`, not both"
    names = [each.name for each in step.fields or []]
    yield from (f"duplicate field '{name}'" for name in names if names.count(name) > 1)
    for each in step.fields or []:
        if each.choices == [] or (isinstance(each.choices, str) and not is_template(each.choices)):
            yield f"the choices of '{each.name}' must be a list, or one {{{{ expression }}}} that gives a list"
        yield from sum_problems(step, each)
    if step.output_schema is not None:
        try:
            Draft202012Validator.check_schema(step.output_schema)
        except SchemaError as error:
            yield f"`schema` is not JSON Schema: {error.message}"
        if show(step.output_schema).count('"$ref":"') != show(step.output_schema).count('"$ref":"#'):
            yield "`schema` may refer only to its own parts, with a $ref that starts with #"


def _unknown_names(templates: list[str], names: set[str]) -> list[str]:
    try:
        used = {path[0] for template in templates for path in names_in(template)}
    except Failure as error:
        return [str(error)]
    return [
        f"unknown name '{name}' in an expression (in scope: {_among(sorted(names))})" for name in sorted(used - names)
    ]


def _refuse(what: str, problems: list[str]) -> None:
    if problems:
        raise Invalid(f"{what}: {'; '.join(problems[:10])}.", "invalid_job")
