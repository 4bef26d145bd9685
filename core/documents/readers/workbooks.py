"""What a workbook holds beyond the cells that it shows."""

import io
import re
import zipfile
from collections.abc import Iterator

from ...spec.limits import MB, FileLimits
from ...system.signatures import signature_of
from ...tables.sheets import (
    UNSAVED_FORMULAS,
    hidden_sheets,
    open_workbook,
    shown_grids,
    unsaved_formulas,
    worksheet_parts,
)
from ..drafts import Part
from .notation import table

_HUGE_BYTES = 20 * MB  # unpacked. With formats, a cell takes some 2 KB of memory to read.
_HIDDEN_CELLS = re.compile(
    rb'<(?:\w+:)?(?:col\b[^>]*\bhidden="(?:1|true)"|row\b[^>]*\bhidden="(?:1|true)"[^>/]*><(?:\w+:)?c )'
)


class Workbook:
    def __init__(self, name: str, content: bytes, limits: FileLimits) -> None:
        self._name, self._content = name, content
        self._book = open_workbook(name, content, limits)
        self._hidden = hidden_sheets(self._book)

    @property
    def is_huge(self) -> bool:
        if signature_of(self._content) != "zip":
            return 4 * len(self._content) > _HUGE_BYTES
        with zipfile.ZipFile(io.BytesIO(self._content)) as package:
            return sum(part.file_size for part in package.infolist() if "media/" not in part.filename) > _HUGE_BYTES

    @property
    def only_title(self) -> str | None:
        shown = [title for title in self._book.sheet_names if title not in self._hidden]
        return shown[0] if len(shown) == 1 else None

    def plain_sheets(self) -> Iterator[Part]:
        for title, grid in shown_grids(self._name, self._content, self._book):
            yield Part(f"## {title}\n\n{table([list(map(str, row.cells)) for row in grid])}")

    def gaps(self) -> Iterator[Part]:
        for title in self._hidden:
            yield Part(label=f"hidden sheet '{title}'", fault="It is hidden. Unhide it to have it read.")
        if count := unsaved_formulas(self._content):
            yield Part(label="the result of some formulas", fault=f"The workbook {UNSAVED_FORMULAS.format(count)}")
        if not self.is_huge and any(map(_HIDDEN_CELLS.search, worksheet_parts(self._content))):
            yield Part(label="the content of hidden rows or columns", fault="Unhide them, or clear the filter.")
