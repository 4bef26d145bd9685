"""The text that a `call` takes its fields from, and the model's answers for pieces of it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ...core.context.prompts import Prompt
from ...core.documents.text import DocumentText
from ...core.durable.attempt import Attempt
from ...core.lists.excerpts import answer_weights
from ...core.lists.headings import Headings
from ...core.lists.lines import Lines
from ...core.models.tokens import weigh
from ...core.proof.moved_quotes import quote_at
from ...core.proof.quotes import Location
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row

T = TypeVar("T")

QUICK = 20_000  # characters; work on a longer text would hold up the worker's other items


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    above: Sequence[int] = ()  # the lines of its headings
    below: Sequence[int] = ()  # the lines that may complete its last record


@dataclass(frozen=True)
class PieceAnswer:
    piece: Piece
    answer: Row
    quoted: Sequence[OutputField]  # the fields that it gives as values with quotes


class Material:
    def __init__(self, attempt: Attempt, prompt: Prompt, fields: list[OutputField]) -> None:
        self.attempt, self.prompt, self.fields, self.text = attempt, prompt, fields, prompt.material
        self.whole = Piece(0, len(self.text))
        self.lists = [field for field in fields if field.type == "list" and attempt.has_item]

    async def compute(self, work: Callable[[], T]) -> T:
        is_quick = max(len(self.text), len(self.document.text)) <= QUICK
        return work() if is_quick else await asyncio.to_thread(work)

    @cached_property
    def document(self) -> DocumentText:
        """In which quotes are sought."""
        return self.attempt.quotable if self.attempt.spec.quotes else DocumentText(self.text)

    @cached_property
    def is_the_document(self) -> bool:
        """If not, `show` has cut it, and its positions are not those of the quotes."""
        return self.document.text == self.text

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    @cached_property
    def headings(self) -> Headings:
        return Headings(self.lines)

    @cached_property
    def is_table(self) -> bool:
        """Then it is cut between rows, and an entry is placed by its values. Prose needs quotes for that."""
        return bool(self.lists) and self.lines.is_mostly_table

    @cached_property
    def row_weights(self) -> list[int]:
        """What each line adds to the answer, if every row is an entry."""
        wants_quote = self.attempt.spec.wants_quote
        return answer_weights(self.lines, [(each, wants_quote(each)) for each in self.lists], weigh, rows_only=True)

    @cached_property
    def line_weights(self) -> list[int]:
        """Likewise, if every line is."""
        lists = [(each, self.attempt.spec.wants_quote(each) or not self.is_table) for each in self.lists]
        return answer_weights(self.lines, lists, weigh, rows_only=False)

    def shown(self, piece: Piece) -> set[int]:
        return {*piece.above, *self.lines.within(piece.start, piece.end), *piece.below}

    def quote_range(self, piece: Piece) -> tuple[int, int | None]:
        if not self.is_the_document or piece == self.whole:
            return 0, None
        return piece.start, self.lines[piece.below[-1]].end if piece.below else piece.end

    @cached_property
    def _offset(self) -> int:
        return self.attempt.quotable.text.find(self.text)

    def passage(self, at: int) -> Row:
        """A line, with its place in the item's document if it stands there."""
        line, document = self.lines[at], self.attempt.quotable
        if self._offset < 0:
            return {"quote": line.text}
        start = self._offset + line.start
        return quote_at(document, Location(start, self._offset + line.end, document.page_at(start)))
