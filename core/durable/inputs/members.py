"""A member of a group that is shown the rows or files themselves."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...spec.jsons import Row
from .file_texts import names_text


@dataclass(frozen=True, slots=True)
class Member:
    position: int
    key: str
    row: Any  # of the input
    blob: str | None
    result: Any = None
    has_result: bool = False  # the groups are made from a step, whose result may be null

    @property
    def stored(self) -> Row:
        return {"position": self.position, "value": self.row, "blob": self.blob}

    def scope(self, text: str | None) -> Row:
        """What expressions see of it. A file has its `text` once that is read."""
        row = self.row if text is None else self.row | {"text": text}
        return {"key": self.key, "item": self.result if self.has_result else row, "input": row}

    def is_text_named_in(self, paths: Iterable[tuple[str, ...]]) -> bool:
        return names_text(paths, follows=self.has_result)
