"""A link is a cell that holds the key of another row: a `match` in another table, or the `same_as` of a duplicate."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel

from .expressions import as_template, bare, names_in
from .job import Step
from .jsons import Row
from .tools import as_row


class KeyedRow(BaseModel):
    key: str
    row: Row


class LinkChoices(BaseModel):
    """A row beside the rows that may be the same thing."""

    row: Row
    candidates: list[KeyedRow]


def linked_source(step: Step) -> str:
    """The input or step whose keys the step's links hold."""
    return bare(step.against or step.for_each or "")


def linked_columns(step: Step | None, include: Iterable[str]) -> dict[str, str]:
    """Of a table's `include`, those such as `match.price`, each with the column of the other row that it names."""
    prefix = f"{step.link}." if step and step.link else None
    return {name: name.removeprefix(prefix) for name in include if prefix and name.startswith(prefix)}


def whole_row(value: object, origin: object) -> Row:
    """An earlier step's result with the row that it was made from."""
    return as_row(value) if origin is None else as_row(origin) | as_row(value)


def link_problems(step: Step, steps: Mapping[str, Step], columns: Mapping[str, list[str] | None]) -> Iterator[str]:
    """`columns` are those of each input and step."""
    if step.judge or step.output_schema is not None:
        yield f"strategy {step.strategy} takes no `judge` and no `schema`"
    if any(field.name == step.link and (field.type != "string" or field.choices) for field in step.fields or []):
        yield f"the field '{step.link}' holds a key, so it is a string without choices"
    other = linked_source(step)
    if other not in columns or (other in steps and not steps[other].has_items):
        yield f"'{other}' must be an input or a step with items, so that its rows have keys"
        return
    own = bare(step.for_each or "")
    if step.against and other == own:
        yield "to find the same rows within one table, use strategy dedupe"
    ours, theirs = columns.get(own), columns[other]
    both = None if ours is None or theirs is None else [*ours, *theirs]
    for option, known in (("compare", both), ("show_against", theirs)):
        for root, *rest in (path for each in getattr(step, option) for path in names_in(as_template(each))):
            if root not in ("item", "input", "key"):
                yield f"`{option}` may read only item, input and key, and not '{root}'"
            elif root == "item" and rest and known is not None and rest[0] not in known and not hasattr(dict, rest[0]):
                yield f"`{option}`: 'item' has no field '{rest[0]}' (fields: {', '.join(dict.fromkeys(known))})"
