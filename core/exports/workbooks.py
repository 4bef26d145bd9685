"""Writing Excel sheets: typed cells, of which none runs as a formula and none is cut."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import IO, Any, Self

from ..spec.tabular import cell_text

_ROWS, _COLUMNS, _CELL_UNITS, _DIGITS = 1_048_576, 16_384, 32_767, 15
_FIRST_DAY = date(1900, 3, 1)  # Excel has no earlier dates, and is a day off in its first two months
_INSTEAD = "Write a .csv or .jsonl file instead."


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


class Book:
    """The same rows give the same bytes. A `ValueError` says what a sheet cannot hold."""

    def __init__(self, file: IO[bytes], **style: Any) -> None:
        from xlsxwriter import Workbook

        self._style = style
        self.workbook = Workbook(file, {"constant_memory": True})
        self.workbook.set_properties({"created": datetime(2000, 1, 1)})  # else it is now
        self._formats: dict[tuple[str | None, bool], Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workbook.close()

    def add_sheet(self, name: str, columns: Sequence[str], widths: Sequence[int]) -> "Sheet":
        if len(columns) > _COLUMNS:
            raise ValueError(f"A sheet holds {_COLUMNS:,} columns. {_INSTEAD}")
        return Sheet(self, name, columns, widths)

    def format(self, colour: str | None, *, is_date: bool = False) -> Any:
        if (colour, is_date) not in self._formats:
            style = self._style | ({"bg_color": colour} if colour else {})
            style |= {"num_format": "yyyy-mm-dd"} if is_date else {}
            self._formats[colour, is_date] = self.workbook.add_format(style) if style else None
        return self._formats[colour, is_date]


class Sheet:
    def __init__(self, book: Book, name: str, columns: Sequence[str], widths: Sequence[int]) -> None:
        self._book, self._columns, self._line = book, columns, 0
        self._sheet, bold = book.workbook.add_worksheet(name), book.workbook.add_format({"bold": True})
        self._sheet.freeze_panes(1, 0)
        for at, (title, width) in enumerate(zip(columns, widths, strict=True)):
            self._sheet.set_column(at, at, width)
            self._write_text(at, title, bold)

    def add(self, row: Sequence[Any], colours: Sequence[str | None] = ()) -> None:
        self._line += 1
        if self._line == _ROWS:
            raise ValueError(f"A sheet holds {_ROWS:,} rows. {_INSTEAD}")
        for at, value in enumerate(row):
            colour = colours[at] if colours else None
            if isinstance(value, bool):
                self._sheet.write_boolean(self._line, at, value, self._book.format(colour))
            elif is_number(value) and (isinstance(value, float) or abs(value) < 10**_DIGITS):
                self._sheet.write_number(self._line, at, value, self._book.format(colour))
            elif type(value) is date and value >= _FIRST_DAY:
                self._sheet.write_datetime(
                    self._line, at, datetime.combine(value, time()), self._book.format(colour, is_date=True)
                )
            elif text := cell_text(value):
                self._write_text(at, text, self._book.format(colour))
            elif colour:
                self._sheet.write_blank(self._line, at, None, self._book.format(colour))

    def add_filters(self) -> None:
        self._sheet.autofilter(0, 0, self._line, len(self._columns) - 1)

    def _write_text(self, at: int, text: str, style: Any) -> None:
        text = text.encode(errors="replace").decode()
        if len(text.encode("utf-16-le")) > 2 * _CELL_UNITS:
            raise ValueError(
                f"Row {self._line}, column {self._columns[at][:80]!r} is longer than the {_CELL_UNITS:,} "
                f"characters that a cell holds. {_INSTEAD}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            text += " "  # xlsxwriter would take it for its own rich-text XML and write it unescaped
        self._sheet.write_string(self._line, at, text, style)
