"""What an input says about how its table is to be read."""

from dataclasses import dataclass

from ..system.parser_process import READER_VERSION
from .spellings import DateOrder, DecimalMark


@dataclass(frozen=True)
class TableOptions:
    sheet: str | None = None
    header: bool | None = None
    date_order: DateOrder | None = None
    earliest_year: int | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    reader_version: int = READER_VERSION

    @property
    def is_first_reader(self) -> bool:
        """A thread that began with it must get the same rows for ever, or it would pay for them and act again."""
        return self.reader_version == 1
