"""Proving the rows of a table. Code finds each value in its column, and a second reading judges each pattern once.

No quote of a row with several figures states just one of them, so each row would otherwise need a reading of its own,
and one that cannot see the table's header.
"""

from collections import defaultdict
from functools import partial

from ...core.lists.assembled_list import Found
from ...core.lists.lines import cell_spans
from ...core.proof.moved_quotes import quote_at
from ...core.proof.quotes import Location
from ...core.proof.statements import confirms
from ...core.spec.cells import Cell
from ...core.spec.job import OutputField
from .claims import Claim
from .material import Material
from .second_reading import ValueInDoubt, can_refuse, read_again

FEWEST_ALIKE = 2
READ_AT_ONCE = 10

Where = tuple[int, ...] | str | None  # the columns that state a value, or `line` or `heading`; None for no value
Pattern = tuple[Where, ...]


async def proven_rows(material: Material, field: OutputField, entries: list[Found[Claim]]) -> dict[int, Cell]:
    """Cells for the entries that this can settle, by their index."""
    if not (field.fields and material.is_the_document):
        return {}
    attempt, document, lines = material.attempt, material.document, material.lines
    groups = await material.compute(partial(_by_pattern, material, field, entries))
    names = {f"{field.name} #{alike[0][0] + 1}": pattern for pattern, alike in groups.items()}

    def question(name: str) -> ValueInDoubt:
        at, line = groups[names[name]][0]
        above = lines.joined(material.headings.above(line))
        return ValueInDoubt(name, field, entries[at].value, f"{above[-3000:]}\n«{lines[line].text}»")

    questions = list(map(question, names))
    some = (questions[at : at + READ_AT_ONCE] for at in range(0, len(questions), READ_AT_ONCE))
    readings = await attempt.together(partial(read_again, attempt, attempt.spec.action, each) for each in some)
    agreed = [names[name] for reading in readings for name, verdict in reading.items() if verdict]
    is_trusted = any("heading" not in pattern for pattern in agreed) and await can_refuse(attempt)
    return {
        at: Cell(
            "proven" if is_trusted and "heading" not in pattern else "inferred",
            entries[at].value,
            quote_at(document, _place(material, lines[line].start, lines[line].end)),
        )
        for pattern in agreed
        for at, line in groups[pattern]
    }


def _by_pattern(
    material: Material, field: OutputField, entries: list[Found[Claim]]
) -> dict[Pattern, list[tuple[int, int]]]:
    """Each entry's index and line."""
    groups: dict[Pattern, list[tuple[int, int]]] = defaultdict(list)
    for at, entry in enumerate(entries):
        anchor = entry.anchor
        if anchor and anchor.is_row and anchor.line in entry.quoted and not entry.claim.is_plain:
            pattern = _pattern(material, field, entry, anchor.line)
            if pattern is not None:
                groups[pattern].append((at, anchor.line))
    return {pattern: alike for pattern, alike in groups.items() if len(alike) >= FEWEST_ALIKE}


def _place(material: Material, start: int, end: int) -> Location:
    return Location(start, end, material.document.page_at(start))


def _pattern(material: Material, field: OutputField, entry: Found[Claim], line: int) -> Pattern | None:
    """None if code cannot find one of its values."""
    lines, found = material.lines, list[Where]()
    cells = [_place(material, start, end) for start, end in cell_spans(lines[line])]

    def has(at: int, inner: OutputField) -> bool:
        place = _place(material, lines[at].start, lines[at].end)
        return inner.type == "string" and confirms(material.document, place, entry.value[inner.name], inner)

    for inner in field.fields or []:
        value = entry.value[inner.name]
        if value is None or value == "" or inner.evidence is False:
            found.append(None)
        elif inner.type == "list":
            return None
        elif columns := [n for n, cell in enumerate(cells) if confirms(material.document, cell, value, inner)]:
            found.append(tuple(columns))
        elif has(line, inner):
            found.append("line")
        elif any(has(at, inner) for at in material.headings.above(line)):
            found.append("heading")
        else:
            return None
    return tuple(found)
