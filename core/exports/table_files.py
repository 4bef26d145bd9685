"""Tables for people to open: no cell runs as a formula, nothing is cut, and the same rows give the same bytes."""

import codecs
import csv
import json
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO

from ..spec.tabular import TABLE_SUFFIXES, Rows, cell_text, markdown_lines
from ..tables.layout import unique_names
from ..tables.parquet import write_parquet
from .workbooks import Book, is_number

_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
# Where Excel expects semicolons it splits a comma-separated line at them, whatever the quotes.
_FORMULA_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=["\t]*[-=+@])')
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)*")


def write_table(name: str, columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    """In the format of `name`'s extension. A `ValueError` says why the extension or the rows do not fit."""
    lowered = name.lower()
    if not lowered.endswith(TABLE_SUFFIXES):
        raise ValueError(f"{name} must end in one of {', '.join(TABLE_SUFFIXES)}.")
    write = _WRITERS["." + lowered.removesuffix(".gz").rpartition(".")[2]]
    if lowered.endswith(".gz"):
        with tempfile.TemporaryFile() as plain:
            write(columns, rows, plain)
            _compress(plain, file)
    else:
        write(columns, rows, file)


def _compress(plain: IO[bytes], file: IO[bytes]) -> None:
    """The bytes of `gzip.compress`, whose header `GzipFile` does not write on every version of Python."""
    packer = zlib.compressobj(6, wbits=31)
    plain.seek(0)
    while piece := plain.read(1 << 20):
        file.write(packer.compress(piece))
    file.write(packer.flush())


def _inert(value: object) -> str:
    text = cell_text(value)
    if is_number(value) or _NEGATIVE_NUMBER.fullmatch(text):
        return text
    return ("'" if _FORMULA.match(text) else "") + _FORMULA_AFTER_SEMICOLON.sub("'", text)


def _delimited(separator: str, columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    # Excel takes a file without a byte-order mark to be in the local code page.
    text = codecs.getwriter("utf-8-sig")(file, "replace")
    csv.writer(text, delimiter=separator).writerows(map(_inert, row) for row in chain([columns], rows))


def _objects(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    names = columns if len(set(columns)) == len(columns) else unique_names(columns)
    for row in rows:
        yield json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str).encode(errors="replace")


def _json_lines(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    file.writelines(line + b"\n" for line in _objects(columns, rows))


def _json_array(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    file.write(b"[")
    for at, line in enumerate(_objects(columns, rows)):
        file.write((b",\n" if at else b"\n") + line)
    file.write(b"\n]\n")


def _markdown(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    file.writelines(f"{line}\n".encode(errors="replace") for line in markdown_lines(columns, rows))


def _workbook(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    with Book(file) as book:
        sheet = book.add_sheet("Sheet1", columns, [min(max(len(title) + 2, 16), 60) for title in columns])
        for row in rows:
            sheet.add(row)


_WRITERS: dict[str, Callable[[Sequence[str], Rows, IO[bytes]], None]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".xlsx": _workbook,
    ".md": _markdown,
    ".jsonl": _json_lines,
    ".json": _json_array,
    ".parquet": write_parquet,
}
