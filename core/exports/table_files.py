"""Tables for people to open: no cell runs as a formula, nothing is cut, and the same rows give the same bytes."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from ..spec.tabular import TABLE_SUFFIXES, Rows, cell_text, markdown_lines
from ..tables.layout import unique_names
from ..tables.parquet import parquet_file
from .workbooks import Book, is_number

_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
# Where Excel expects semicolons it splits a comma-separated line at them, whatever the quotes.
_FORMULA_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=["\t]*[-=+@])')
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)*")


def write_table(name: str, columns: Sequence[str], rows: Rows) -> bytes:
    """The file for `name`'s extension. A `ValueError` says why the extension or the rows do not fit."""
    if not (lowered := name.lower()).endswith(TABLE_SUFFIXES):
        raise ValueError(f"{name} must end in one of {', '.join(TABLE_SUFFIXES)}.")
    content = _WRITERS["." + lowered.removesuffix(".gz").rpartition(".")[2]](columns, rows)
    return gzip.compress(content, 6, mtime=0) if lowered.endswith(".gz") else content


def _inert(value: Any) -> str:
    text = cell_text(value)
    if is_number(value) or _NEGATIVE_NUMBER.fullmatch(text):
        return text
    return ("'" if _FORMULA.match(text) else "") + _FORMULA_AFTER_SEMICOLON.sub("'", text)


def _delimited(separator: str, columns: Sequence[str], rows: Rows) -> bytes:
    file = io.BytesIO()
    # Excel takes a file without a byte-order mark to be in the local code page.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
    csv.writer(text, delimiter=separator).writerows(map(_inert, row) for row in chain([columns], rows))
    text.flush()
    return file.getvalue()


def _objects(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    names = columns if len(set(columns)) == len(columns) else unique_names(columns)
    for row in rows:
        yield json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str).encode(errors="replace")


def _json_lines(columns: Sequence[str], rows: Rows) -> bytes:
    file = io.BytesIO()
    file.writelines(line + b"\n" for line in _objects(columns, rows))
    return file.getvalue()


def _json_array(columns: Sequence[str], rows: Rows) -> bytes:
    return b"[\n%b]\n" % _json_lines(columns, rows).replace(b"}\n{", b"},\n{")


def _markdown(columns: Sequence[str], rows: Rows) -> bytes:
    return b"".join(f"{line}\n".encode(errors="replace") for line in markdown_lines(columns, rows))


def _workbook(columns: Sequence[str], rows: Rows) -> bytes:
    with Book() as book:
        sheet = book.add_sheet("Sheet1", columns, [min(max(len(title) + 2, 16), 60) for title in columns])
        for row in rows:
            sheet.add(row)
    return book.content


_WRITERS: dict[str, Callable[[Sequence[str], Rows], bytes]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".xlsx": _workbook,
    ".md": _markdown,
    ".jsonl": _json_lines,
    ".json": _json_array,
    ".parquet": parquet_file,
}
