"""Values as the text of a table's cells, and the formats that a table can be saved in."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain
from typing import Any

Rows = Iterable[Sequence[Any]]

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".md", ".jsonl", ".json", ".parquet", ".csv.gz", ".tsv.gz", ".jsonl.gz")
LEGEND = "How a cell is marked"  # begins the last sheet of a review workbook, whose table is on the first
_MARKDOWN_SYNTAX = re.compile(r"[\\|`*\[\]<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Every column that any row has, in order of appearance. No rows give no text."""
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    return "\n".join(markdown_lines(columns, ([row.get(name) for name in columns] for row in rows))) if columns else ""


def cell_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list) and not any(isinstance(element, list | dict) for element in value):
        return "; ".join(map(cell_text, value))
    return json.dumps(value, ensure_ascii=False)


def markdown_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    def line(values: Sequence[Any]) -> str:
        cells = ("<br>".join(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", cell_text(value)).splitlines()) for value in values)
        return f"| {' | '.join(cells)} |"

    return map(line, chain([columns, ["---"] * len(columns)], rows))
