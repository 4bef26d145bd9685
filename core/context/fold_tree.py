"""Any amount of text into one answer, through a tree of calls that each fit the window."""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from ..documents.split import split_text
from ..durable.attempt import Attempt
from ..models.requests import Request
from ..models.tokens import chars_for, weigh
from ..spec.errors import Deferred, Failure, TooLong
from ..spec.jsons import digest
from ..spec.shapes import Shape, record, text
from ..store.entries import Chosen
from .prompts import Prompt

LEVELS = 12
LARGEST_GROUP = 24_000  # models overlook more in a longer list, however large their window
SMALLEST_PIECE = 50
NOTES = Shape(record({"notes": text()}))

_TAKE_NOTES = (
    "The material is only one share of the whole, so do not answer the task yet. Write notes from which it can be "
    "answered once all shares are put together: keep what bears on it, merge what repeats and say how many items "
    'each point covers, and keep names, figures and quotes exact. Answer in JSON: {{"notes": at most {words} words}}.'
)
_FROM_NOTES = "The material is notes on consecutive shares of the whole. Their counts add up."


async def stream(pieces: Iterable[str]) -> AsyncIterator[str]:
    for piece in pieces:
        yield piece


class _Cuts:
    """Where a level's groups part. An earlier round's places are kept, so that a changed piece changes one group."""

    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self.made: list[str] = []
        self._earlier, self._seen, self._last = set(earlier), Counter[str](), ""

    def _sides(self, mark: str) -> list[str]:
        return [f"after {self._last}", f"before {mark}"]  # either is enough, since one piece may be the changed one

    def mark(self, piece: str) -> str:
        content = digest(piece)[:12]
        self._seen[content] += 1
        return f"{content}#{self._seen[content]}"

    def parts_before(self, mark: str, *, is_full: bool) -> bool:
        parts = bool(self._last) and (is_full or not self._earlier.isdisjoint(self._sides(mark)))
        self.made += self._sides(mark) if parts else []
        self._last = mark
        return parts


async def _groups(pieces: AsyncIterable[str], room: int, cuts: _Cuts, most: int) -> AsyncIterator[list[str]]:
    group: list[str] = []
    size = 0
    async for whole in pieces:
        spans = split_text(whole, chars_for(whole, room * 9 // 10)) if weigh(whole) > room else [(0, len(whole))]
        for piece in (whole[start:end] for start, end in spans):
            weight = weigh(piece) + 1
            if cuts.parts_before(cuts.mark(piece), is_full=size + weight > most):
                yield group
                group, size = [], 0
            group.append(piece)
            size += weight
    yield group


async def _notes(attempt: Attempt, prompt: Prompt, group: list[str], level: int, words: int) -> list[str]:
    messages = prompt.messages(
        answer=_TAKE_NOTES.format(words=words), material="\n".join(group), more=_FROM_NOTES if level else None
    )
    try:
        return [(await attempt.answer("fold", messages, NOTES))["notes"]]
    except TooLong:  # the window has turned out smaller
        size = sum(map(weigh, group))
        if size < SMALLEST_PIECE:
            raise
        room = size // 2 + len(group)
        halves = [half async for half in _groups(stream(group), room, _Cuts(), room)]
        return [note for half in halves for note in await _notes(attempt, prompt, half, level, words // 2)]


async def _level(
    attempt: Attempt, prompt: Prompt, pieces: AsyncIterable[str], room: int, level: int
) -> tuple[list[str], bool]:
    """The pieces themselves if they make one group, else notes on each group; and which of the two it is."""
    notes: list[str] = []
    wave: list[list[str]] = []
    deferred: list[Deferred] = []
    words = max(min(room // 8, 600), 30)

    async def take_notes() -> None:
        jobs = (partial(_notes, attempt, prompt, group, level, words) for group in wave)
        try:
            notes.extend(note for taken in await attempt.together(jobs) for note in taken)
        except Deferred as wait:  # the later waves go into the same batch
            deferred[:] = [wait]
        wave.clear()

    name = f"groups of {prompt.label} at level {level}"
    filed_under = digest(name, attempt.item.step, attempt.item.key, room)

    async def earlier_cuts() -> list[str]:
        found = await attempt.journal.earlier(filed_under)
        return found.value if isinstance(found, Chosen) else []

    earlier = await attempt.choose(name, earlier_cuts)
    cuts = _Cuts(earlier)
    async for group in _groups(pieces, room, cuts, room * 21 // 20 if earlier else room):  # a correction may be longer
        wave.append(group)
        if len(wave) > 4 * attempt.run.concurrency:
            await take_notes()
    whole = [piece for group in wave for piece in group]
    if not (notes or deferred) and (len(wave) == 1 or sum(weigh(piece) + 1 for piece in whole) <= room):
        return whole, True
    await take_notes()
    if deferred:
        raise deferred[0]
    if not attempt.journal.replay(filed_under):
        attempt.journal.put("cuts", filed_under, Chosen(cuts.made))
    return notes, False


async def _condense(attempt: Attempt, prompt: Prompt, pieces: AsyncIterable[str], room: int) -> tuple[str, str | None]:
    """The pieces within `room`: as they are or as notes, with a remark for the model if they are notes."""
    for level in range(LEVELS):
        found, fits = await _level(attempt, prompt, pieces, room, level)
        if fits:
            return "\n".join(found), _FROM_NOTES if level else None
        pieces = stream(found)
    raise Failure("logic", "no_convergence", "The model's notes do not get shorter. Write much shorter notes.")


async def _room_for_material(attempt: Attempt, prompt: Prompt, answer: str, shape: Shape) -> int:
    frame = Request("", prompt.messages(answer=answer + _TAKE_NOTES, material=" ", more=_FROM_NOTES), shape.schema)
    whole = await attempt.room()
    room = min((whole - frame.weight) * 85 // 100, LARGEST_GROUP)
    if room < SMALLEST_PIECE:
        raise TooLong(frame.weight, whole)
    return room


async def fold(
    attempt: Attempt, prompt: Prompt, pieces: AsyncIterable[str], shape: Shape, *, answer: str | None = None
) -> Any:
    answer = answer or shape.in_words
    room = await _room_for_material(attempt, prompt, answer, shape)
    remark = None
    while True:
        material, remarked = await _condense(attempt, prompt, pieces, room)
        remark = remark or remarked
        messages = prompt.messages(answer=answer, material=material or "(there are no items)", more=remark)
        try:
            return await attempt.answer("combine", messages, shape)
        except TooLong:
            room, pieces = min(room, weigh(material)) // 2, stream([material])
            if room < SMALLEST_PIECE:
                raise


async def fitted(attempt: Attempt, prompt: Prompt) -> Prompt:
    """For strategies whose prompts hold drafts as well: the material, folded if it takes over half the room."""
    room = await attempt.room() // 2
    if weigh(prompt.material) <= room:
        return prompt
    room = min(room, await _room_for_material(attempt, prompt, "", NOTES))
    material, _ = await _condense(attempt, prompt, stream([prompt.material]), room)
    return replace(prompt, material=material, label="notes on a longer text")
