"""Tables for people to open: no cell runs as a formula, nothing is cut, and the same rows give the same bytes."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

from ..spec.tabular import TABLE_SUFFIXES, Rows, cell_text, markdown_lines
from .layout import unique_names
from .parsing import suffix_of

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CELL_UNITS, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
# Where Excel expects semicolons it splits a comma-separated line at them, whatever the quotes.
_FORMULA_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=["\t]*[-=+@])')
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)*")


def write_table(name: str, columns: Sequence[str], rows: Rows) -> bytes:
    """The file for `name`'s extension. A `ValueError` says why the extension or the rows do not fit."""
    if (writer := _WRITERS.get(suffix_of(name))) is None:
        raise ValueError(f"{name} must end in one of {', '.join(TABLE_SUFFIXES)}.")
    return writer(columns, rows)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _inert(value: Any) -> str:
    text = cell_text(value)
    if _is_number(value) or _NEGATIVE_NUMBER.fullmatch(text):
        return text
    return ("'" if _FORMULA.match(text) else "") + _FORMULA_AFTER_SEMICOLON.sub("'", text)


def _delimited(separator: str, columns: Sequence[str], rows: Rows) -> bytes:
    file = io.BytesIO()
    # Excel takes a file without a byte-order mark to be in the local code page.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
    csv.writer(text, delimiter=separator).writerows(map(_inert, row) for row in chain([columns], rows))
    text.flush()
    return file.getvalue()


def _json_lines(columns: Sequence[str], rows: Rows) -> bytes:
    names = columns if len(set(columns)) == len(columns) else unique_names(columns)
    lines = (json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
    return b"".join(line.encode(errors="replace") for line in lines)


def _markdown(columns: Sequence[str], rows: Rows) -> bytes:
    return b"".join(f"{line}\n".encode(errors="replace") for line in markdown_lines(columns, rows))


def _workbook(columns: Sequence[str], rows: Rows) -> bytes:
    from xlsxwriter import Workbook

    if len(columns) > _EXCEL_COLUMNS:
        raise ValueError(f"A sheet holds {_EXCEL_COLUMNS:,} columns. Write a .csv or .jsonl file instead.")
    file = io.BytesIO()
    with Workbook(file, {"constant_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2000, 1, 1)})  # else it is now
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for at, title in enumerate(columns):
            sheet.set_column(at, at, min(max(len(title) + 2, 16), 60))
        for line, row in enumerate(chain[Sequence[Any]]([columns], rows)):
            if line == _EXCEL_ROWS:
                raise ValueError(f"A sheet holds {_EXCEL_ROWS:,} rows. Write a .csv or .jsonl file instead.")
            for at, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(line, at, value)
                elif _is_number(value) and (isinstance(value, float) or abs(value) < 10**_EXCEL_DIGITS):
                    sheet.write_number(line, at, value)
                elif text := cell_text(value).encode(errors="replace").decode():
                    if len(text.encode("utf-16-le")) > 2 * _EXCEL_CELL_UNITS:
                        raise ValueError(
                            f"Row {line}, column {columns[at][:80]!r} is longer than the {_EXCEL_CELL_UNITS:,} "
                            "characters that a cell holds. Write a .csv or .jsonl file instead."
                        )
                    if text.startswith("<r>") and text.endswith("</r>"):
                        text += " "  # xlsxwriter would take it for its own rich-text XML and write it unescaped
                    sheet.write_string(line, at, text, None if line else bold)
    return file.getvalue()


_WRITERS: dict[str, Callable[[Sequence[str], Rows], bytes]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".xlsx": _workbook,
    ".md": _markdown,
    ".jsonl": _json_lines,
}
