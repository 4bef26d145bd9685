"""Whether the lists of a piece fit one reply.

Often nothing tells whether a list takes every row of a table or a few. Then, of the requests that could overflow, a
step sends one first, and the others go by how much it gave.
"""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...core.durable.attempt import Attempt
from ...core.durable.caller import Caller
from ...core.durable.deadline import clock_stopped
from ...core.durable.run_payer import gateway_for
from ...core.models.model import REASONING_TOKENS
from ...core.models.requests import Message, Request
from ...core.models.tokens import weigh
from ...core.spec.errors import Failure
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, digest, show
from ...core.spec.shapes import Shape
from ...core.store.entries import Chosen
from .material import Material, Piece

FITS_ANY_REPLY = 400

_EVERY_ROW = re.compile(r"(?i)\b(?:every|each|all)(?: of)?(?: the| its)? (?:row|line|entr|record|item|transaction)")
_ONLY_SOME = re.compile(
    r"(?i)\d|\b(?:only|that|which|whose|where|when|if|for|with|without|over|above|under|below|than|between|before"
    r"|after|since|by|to|except|but|not|no)\b"
)


class Overflow(Exception):
    """The answer does not fit. It is to be asked for in parts, which weigh at most `most` by these `weights`."""

    def __init__(self, weights: list[int], most: int) -> None:
        self.weights, self.most = weights, most


async def reply_room(attempt: Attempt) -> int:
    """The weight of the longest answer, as first seen by this attempt."""
    model = await gateway_for(attempt.run).open(attempt.model)

    async def measure() -> int:
        tokens = model.output_room()
        return (tokens // 2 if model.output_cap >= REASONING_TOKENS else tokens) * 7 // 8  # thought needs room too

    async with attempt.run.lock(f"room {id(attempt)}"):
        lasting = [attempt.model, model.stated_window, attempt.item.step, attempt.item.key]
        return await attempt.choose("reply room", measure, lasting=lasting)


@dataclass
class _SeenSizes:
    """What a step's earlier answers have shown. They are journalled for the step, so they outlast the worker."""

    keeper: Caller

    @classmethod
    async def of(cls, material: Material) -> "_SeenSizes":
        return cls(await Caller.for_node(material.attempt.run, "lists", _subject(material)))

    def largest(self, kind: str) -> float | None:
        """The most that an answer has weighed, as a share of what all `rows`, or all `lines`, would."""
        return max(self.all_of(kind), default=None)

    def all_of(self, kind: str) -> list[float]:
        return [each[kind] for each in self.keeper.journal.choices if kind in each]

    async def add(self, kind: str, size: float) -> None:
        self.keeper.journal.put("list size", digest("list size", kind, size), Chosen({kind: size}))
        await self.keeper.run.lease.flush(self.keeper.item)


def takes_every_row(material: Material, field: OutputField) -> bool:
    """As far as the step says so. With several lists, its action may mean another one."""
    action, own = material.attempt.spec.action, field.description or ""
    is_said = _EVERY_ROW.search(f"{action} {own}" if len(material.lists) == 1 else own) is not None
    return bool(field.adds_up) or (is_said and not _ONLY_SOME.search(f"{action} {own}"))


def _subject(material: Material) -> str:
    attempt = material.attempt
    names = [field.name for field in material.lists]
    return digest(attempt.item.step, attempt.spec.action, attempt.model, names)


async def answer_if_it_fits(
    material: Material, piece: Piece, purpose: str, messages: list[Message], shape: Shape, tries: int
) -> Row:
    """Raises `Overflow` otherwise."""
    attempt = material.attempt

    def weights() -> tuple[int, int]:
        """Of the answer, if each row of a table gives an entry, and if each line does."""
        span = material.lines.within(piece.start, piece.end)
        return sum(material.row_weights[span.start : span.stop]), sum(material.line_weights[span.start : span.stop])

    of_rows, of_lines = await material.compute(weights) if material.lists else (0, 0)
    room = await reply_room(attempt) if of_lines > FITS_ANY_REPLY else None
    if room is None or (of_lines < room // 2 and not material.is_table):  # no cut-off would be for its lists' length
        return await attempt.answer(purpose, messages, shape, tries=tries)
    most = room * 9 // 10
    by_rows, by_lines = Overflow(material.row_weights, most), Overflow(material.line_weights, min(most, of_lines // 2))

    async def ask() -> Row:
        try:
            return await attempt.answer(purpose, messages, shape, tries=tries, can_split=True)
        except Failure as failure:
            if failure.code != "cut_off":
                raise
        if of_lines > room:
            await (await _SeenSizes.of(material)).add("rows" if of_rows > room else "lines", 1)
        raise by_rows if of_rows > room else by_lines

    is_a_part = material.is_table and piece != material.whole and of_rows <= room and attempt.tier != "batch"
    if (of_lines <= room and not is_a_part) or await _was_asked(attempt, Request(purpose, messages, shape.as_object)):
        return await ask()
    if is_a_part:
        return await _first_part_alone(material, ask, of_rows, by_lines)
    if of_rows <= room:  # it overflows only if lines that are no rows give entries too
        if not material.is_table and (await _SeenSizes.of(material)).largest("lines"):
            raise by_lines
        return await ask()
    # In a batch, a reply that is cut off would cost a day.
    if material.is_table and (attempt.tier == "batch" or any(takes_every_row(material, f) for f in material.lists)):
        raise by_rows
    async with _alone_in_step(material) as seen:
        share = seen.largest("rows")
        if share is None:  # nothing tells yet how many of the rows a list takes
            answer = await ask()
            await seen.add("rows", weigh(show(answer)) / of_rows)
            return answer
    if share * of_rows > room:
        raise by_rows
    return await ask()


@asynccontextmanager
async def _alone_in_step(material: Material) -> AsyncIterator[_SeenSizes]:
    """One request of the step at a time."""
    turn = material.attempt.run.lock(f"lists {_subject(material)}")
    with clock_stopped():
        await turn.acquire()
    try:
        yield await _SeenSizes.of(material)
    finally:
        turn.release()


async def _first_part_alone(
    material: Material, ask: Callable[[], Awaitable[Row]], weight: int, halves: Overflow
) -> Row:
    """Entries may be far longer than their rows, and then every part would be cut off at once."""
    async with _alone_in_step(material) as seen:
        if any(3 * weight > cut_off for cut_off in seen.all_of("cut-off part")):
            raise halves
        if not seen.all_of("whole part"):
            try:
                answer = await ask()
            except Overflow:
                await seen.add("cut-off part", weight)
                raise
            await seen.add("whole part", weight)
            return answer
    return await ask()


async def _was_asked(attempt: Attempt, request: Request) -> bool:
    """What has been paid for is used, whatever has been learned since."""
    return bool(attempt.journal.lines.get(attempt.hash_of(request))) or await attempt.has_answer(request)
