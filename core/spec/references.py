"""What a step refers to. A reference to another step implies the dependency."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from .errors import Failure
from .expressions import as_template, bare, names_in, templates_in
from .job import Step

CELLS = "cells"  # in SQL, the table of the earlier steps' cells
READS_SOURCE = ("write_table", "write_rows", "write_chart", "read", "find")
READS_LISTS = ("write_table", "write_rows", "write_chart")
COMPUTES = ("python", "query")  # these tools bring in no text of their own

_BY_NAME = re.compile(r"""\b(item|input)(?:\[|\.get\()\s*(?:"([^"]*)"|'([^']*)')\s*(\]|\)|,)""")
READS_DATA = ("read", "find", "query", "python")  # and give it back
READS_INPUTS = (*READS_DATA, "write_table", "write_rows", "write_chart")


def source_expressions(step: Step) -> list[str]:
    """Each names an input or a step, or is an expression that gives a list."""
    sources = [step.for_each, step.over, step.against]
    if step.tool in READS_SOURCE and not any(templates_in(step.args.get("source"))):  # a template gives the list itself
        sources.append(_step_of(step.args.get("source")) if step.tool in READS_LISTS else step.args.get("source"))
    if step.tool == "python" and isinstance(tables := step.args.get("tables"), list):
        sources += tables
    return [bare(source) for source in sources if isinstance(source, str)]


def list_named(source: object) -> tuple[str, str] | None:
    """The step and the field of a source such as `extract.lines`."""
    named = re.fullmatch(r"([A-Za-z_][\w-]*)\.(.+)", source) if isinstance(source, str) else None
    return (named[1], named[2]) if named and not is_expression(named[0]) else None


def _step_of(source: str | None) -> str | None:
    named = list_named(source)
    return named[0] if named else source


def reads_whole(step: Step) -> list[str]:
    """Its own `for_each`, where an item's result depends on the other items."""
    return [bare(step.for_each)] if step.link and step.for_each and not step.against else []


def choice_templates(step: Step) -> list[str]:
    fields, found = list(step.fields or []), []
    for field in fields:
        found += templates_in(field.choices)
        fields += field.fields or []
    return found


def expected_templates(step: Step) -> list[str]:
    """A plan that release 0012 stored may have braces there that are only text. Its cells are filed under them."""
    names = {"key", "steps", "today"} | ({"item", "input", "cells"} if step.has_items else set())
    templates = list(templates_in(step.expected_output))
    try:
        return templates if all(path[0] in names for each in templates for path in names_in(each)) else []
    except Failure:
        return []


def wording_templates(step: Step) -> list[str]:
    return [*templates_in(step.action), *expected_templates(step)]


def item_templates(step: Step) -> list[str]:
    """The templates that are filled in before an item's work."""
    found = [*wording_templates(step), *map(as_template, step.show), *templates_in(step.args), *choice_templates(step)]
    found += templates_in([step.runtime_context, step.configurable])
    return [*found, as_template(step.where)] if step.where else found


def is_expression(source: str) -> bool:
    return bool(re.search(r"\bsteps\b\s*[.\[]|^\[|^range\(", source))


def paths_read(step: Step) -> set[tuple[str, ...]]:
    lists = [as_template(source) for source in source_expressions(step) if is_expression(source)]
    templates = [*item_templates(step), *map(as_template, [*step.tests_of_output, *filter(None, [step.by])]), *lists]
    return {path for template in templates for path in names_in(template)}


def outputs_read(step: Step) -> list[str]:
    """The ids that appear as `steps.ID`."""
    return sorted({path[1] for path in paths_read(step) if path[0] == "steps" and len(path) > 1})


def needs(step: Step, visible: Sequence[str]) -> list[str]:
    """The steps, of those visible and in their order, that must come first."""
    named = {*step.depends_on, *source_expressions(step), *outputs_read(step)}
    if step.tool == "query" and isinstance(sql := step.args.get("sql"), str):
        # A later step's id may well be a column's name here, so only FROM or JOIN makes that a table.
        earlier = visible[: visible.index(step.id)] if step.id in visible else visible
        selected = " ".join(re.findall(r'(?i)\b(?:from|join)\s+("[^"]+"|\w+)', sql))
        named |= {*tables_named(sql, earlier), *tables_named(selected, visible)} - {step.id}
        if CELLS not in visible and tables_named(selected, [CELLS]):
            named |= set(earlier)
    return [name for name in visible if name in named]


def tool_reads(step: Step, name: str) -> bool:
    """Whether the arguments of the step's tool name that step as a whole."""
    return bool(step.tool and needs(step.model_copy(update={"for_each": None, "depends_on": []}), [name]))


def tables_named(sql: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that the query may read: all that it has as a word, even in a comment or a string."""
    sql = sql.replace('""', '"')
    lowered = sql.lower()
    candidates = [name for name in candidates if name.lower() in lowered]  # a pattern costs far more
    return [name for name in candidates if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE)]


def reads_states(step: Step) -> bool:
    """Whether the step comes out differently when a cell's state changes and its value does not."""
    in_sql = step.tool == "query" and tables_named(str(step.args.get("sql")), [CELLS, "entry_state"])
    return bool(in_sql or step.args.get("review") or any(path[0] == CELLS for path in paths_read(step)))


def columns_named(templates: Iterable[str], roots: Collection[str]) -> set[str] | None:
    """The columns of `item` or `input` that the templates read. None if one takes the whole row."""
    columns: set[str] = set()

    def note(match: re.Match[str]) -> str:
        if match[1] in roots:
            columns.add(match[2] or match[3] or "")
        return "range(" if match[4] == "," else "key"  # keeps the syntax whole

    paths = [path for template in templates for path in names_in(_BY_NAME.sub(note, template)) if path[0] in roots]
    if any(len(path) == 1 or path[1] in ("get", "items", "values") for path in paths):
        return None
    return columns | {path[1] for path in paths}


def columns_shown(step: Step, root: str) -> set[str] | None:
    """The columns of `item` or `input` that the model is shown, if the step's `show` picks some."""
    return columns_named([*wording_templates(step), *map(as_template, step.show)], [root]) if step.show else None


def chain_behind(step: Step, steps: Mapping[str, Step]) -> list[Step]:
    """The steps that its items have come through, nearest first."""
    chain = [step]
    while bare(chain[-1].for_each or "") in steps and len(chain) <= len(steps):  # the plan may have a cycle
        chain.append(steps[bare(chain[-1].for_each or "")])
    return chain[1:]


def origin_of(source: str | None, steps: Mapping[str, Step]) -> str:
    """What a source's items came from in the first place."""
    name = bare(source or "")
    if name not in steps:
        return name
    first = [steps[name], *chain_behind(steps[name], steps)][-1]
    return bare(first.for_each or "")


def is_written_by_model(step: Step, steps: Mapping[str, Step], inputs: Collection[str]) -> bool:
    """Whether its result is a model's text, or was computed from nothing else."""
    known: dict[str, bool] = {}  # or steps that each read several before them would take exponential time

    def is_written(step: Step, steps: Mapping[str, Step]) -> bool:
        if step.tool not in COMPUTES:
            return step.asks_model
        if step.id not in known:
            others = {name: other for name, other in steps.items() if name != step.id}
            read = needs(step.model_copy(update={"depends_on": []}), list(others))
            is_from_steps = bool(read) and not _reads_an_input(step, inputs)
            known[step.id] = is_from_steps and all(is_written(others[name], others) for name in read)
        return known[step.id]

    return is_written(step, steps)


def _reads_an_input(step: Step, inputs: Collection[str]) -> bool:
    paths = {path for template in templates_in(step.args) for path in names_in(template)}
    tables = tables_named(str(step.args.get("sql") or step.args.get("tables") or ""), inputs)
    return bool(tables) or any(path[0] == "input" for path in paths)
