"""Holding a model's values against the right ones, however those are spelled."""

import contextlib
import json
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from ..spec.job import OutputField
from ..spec.jsons import Row, show
from ..spec.tabular import cell_text
from ..tables.spellings import parse_date, parse_number

Verdict = Literal["right", "wrong", "missed", "invented", "rightly_empty"]

NOT_SCORED = "?"
_SPELLINGS = {True: ("true", "yes", "y", "1", "x"), False: ("false", "no", "n", "0")}


def plain(text: object) -> str:
    """Without letter case, spaces and punctuation, but for the marks that belong to a figure."""
    folded = unicodedata.normalize("NFKC", cell_text(text)).casefold()

    def counts(at: int, char: str) -> bool:
        if char.isalnum() or unicodedata.category(char)[0] in "MS" or char in "%#":
            return True
        return char in "-.,/" and folded[at + 1 : at + 2].isdigit()

    return "".join(char for at, char in enumerate(folded) if counts(at, char))


def _is_empty(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def verdict_on(value: object, gold: object, field: OutputField) -> Verdict:
    """For a field that is no list, a list of gold values means that any of them is right."""
    fair = gold if isinstance(gold, list) and gold and field.type != "list" else [gold]
    if _is_empty(value):
        return "rightly_empty" if any(map(_is_empty, fair)) else "missed"
    if any(_is_same(value, each, field) for each in fair if not _is_empty(each)):
        return "right"
    return "invented" if _is_empty(fair[0]) else "wrong"


def _is_same(value: object, gold: object, field: OutputField) -> bool:
    if isinstance(value, bool):
        return plain(gold) in _SPELLINGS[value]
    if isinstance(value, int | float):
        numbers = [parse_number(gold.strip(), mark) for mark in (".", ",")] if isinstance(gold, str) else [gold]
        number = next((each for each in numbers if isinstance(each, int | float)), None)
        return number is not None and math.isclose(value, number, rel_tol=1e-12)
    if isinstance(value, list):
        return _entries(value, field) == _entries(gold, field) or plain(value) == plain(gold)
    if field.type == "date" and isinstance(gold, str):
        days = {day.date().isoformat() for order in ("dmy", "mdy") if (day := parse_date(gold.strip(), order))}
        return days == {value}
    return plain(value) == plain(gold)


def _entries(listed: object, field: OutputField) -> list[Any]:
    """In any order. In a table's cell they stand as they are exported: as JSON, or between semicolons."""
    if isinstance(listed, str):
        with contextlib.suppress(ValueError, RecursionError):
            listed = json.loads(listed) if listed.lstrip().startswith("[") else listed
    entries = listed if isinstance(listed, list) else cell_text(listed).replace("\n", ";").split(";")
    names = [part.name for part in field.fields or []]
    return sorted(
        [plain(entry.get(name)) for name in names] if names and isinstance(entry, dict) else [plain(entry)]
        for entry in entries
        if not _is_empty(entry)
    )


def name_of(value: object) -> str:
    """As two tables are matched by it."""
    return " ".join(unicodedata.normalize("NFC", show(value)).casefold().replace("\\", "/").split())


def file_name_of(value: object) -> str:
    return name_of(value).rpartition("/")[2]


SPELLINGS_OF_NAMES = (name_of, file_name_of)


def best_match(gold: Sequence[Row], columns: Iterable[str], handles: dict[str, list[Any]]) -> dict[int, int]:
    """The item for each gold row, by the gold column and the items' key or column that pair the most rows one to one.

    Among equals the first counts.
    """

    def places(values: Iterable[Any], spell: Any) -> dict[str, int]:
        found: dict[str, int | None] = {}
        for at, name in ((at, spell(value)) for at, value in enumerate(values) if not _is_empty(value)):
            found[name] = None if name in found else at
        return {name: at for name, at in found.items() if at is not None}

    best: dict[int, int] = {}
    for spell in SPELLINGS_OF_NAMES:
        own = {handle: places(values, spell) for handle, values in handles.items()}
        for column in columns:
            theirs = places((row.get(column) for row in gold), spell)
            for handle, ours in own.items():
                # Any column of small numbers would match the positions that number the rows.
                if handle == "key" or plain(handle) == plain(column):
                    pairs = {at: ours[name] for name, at in theirs.items() if name in ours}
                    best = max(best, pairs, key=len)
    return best
