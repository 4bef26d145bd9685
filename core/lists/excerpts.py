"""The pieces of a table that a model is shown: parts whose answers fit a reply, and the lines that it has missed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from ..spec.job import OutputField
from .headings import Headings
from .lines import Line, Lines

RUNS_ON = 8  # lines that a record may have after its first
RUNS_UP = 3  # and before the one that was missed
_PER_VALUE, _PER_QUOTE = 3, 9  # the tokens of JSON's own marks

Weigh = Callable[[str], int]


@dataclass(frozen=True)
class RowRun:
    above: Sequence[int]  # the lines of its headings
    own: range
    below: Sequence[int]  # the lines that may complete its last record


@dataclass(frozen=True)
class Excerpt:
    own: Sequence[int]  # the lines that it is to give entries for
    shown: Sequence[int]  # those among all that is needed to read them


def answer_weights(lines: Lines, lists: list[tuple[OutputField, bool]], weigh: Weigh, *, rows_only: bool) -> list[int]:
    """For each line, about the most that it adds to an answer. Each list comes with whether it has quotes."""
    weights = [0] * len(lines)
    for field, is_quoted in lists:
        names = [inner.name for inner in field.fields or []]
        frame = sum(weigh(name) + _PER_VALUE for name in names or [""]) + (_PER_QUOTE if is_quoted else 0)
        for at, line in enumerate(lines):
            if line.is_rule or (rows_only and not (lines.is_row[at] or (lines.repeats[at] and lines.is_mostly_table))):
                continue
            share = min(1.5 * max(line.cells, line.figures) / len(names), 1) if names else 1  # of one entry
            if lines.is_row[at] and line.figures > 1 and line.shape == lines[at - 1].shape == lines[at - 2].shape:
                share = 1  # in a run of rows each is an entry, however many of its columns come from elsewhere
            values = weigh(" ".join(line.text.replace("|", " ").split()))
            weights[at] += int(frame * share) + values + (weigh(line.text) if is_quoted else 0)
    return weights


def parts_of(
    lines: Lines, headings: Headings, span: Sequence[int], weights: list[int], most: int, most_chars: int
) -> list[RowRun]:
    """Each gives an answer that weighs at most `most`, and shows about `most_chars` at most."""
    parts: list[RowRun] = []
    first = span[0]
    while first <= span[-1]:
        above = fitting(lines, headings.above(first)[::-1], most_chars // 4)[::-1]
        room = most_chars * 7 // 8 - sum(len(lines[at].text) for at in above)
        end, weight = first + 1, weights[first]
        while end <= span[-1] and weight + weights[end] <= most and lines[end].end - lines[first].start <= room:
            weight += weights[end]
            end += 1
        block = headings.blocks.around(end) if end <= span[-1] else None
        if block and block.start > first:
            end = block.start
        below = fitting(lines, list(_rest_of_record(lines, end - 1)), most_chars // 8)
        below = [] if block and block.start == end and lines.is_after_a_blank(end) else below
        parts.append(RowRun(above, range(first, end), below))
        first = end
    return parts


def fitting(lines: Lines, chosen: list[int], chars: int) -> list[int]:
    """The first that are chosen come first."""
    kept = []
    for at in chosen:
        if len(lines[at].text) <= chars:
            kept.append(at)
            chars -= len(lines[at].text)
    return kept


def _rest_of_record(lines: Lines, last: int) -> Iterator[int]:
    """The lines after `last` that may belong to a record that has begun by then, also over the turn of a page.

    Where a kind of line comes round again, the next record has begun.
    """
    seen = {_kind(lines[last])}
    for at in range(last + 1, min(last + 1 + 2 * RUNS_ON, len(lines))):
        if lines.is_row[at] or lines.repeats[at]:
            if _kind(lines[at]) in seen:
                return
            seen.add(_kind(lines[at]))
        yield at


def _kind(line: Line) -> tuple[str, ...]:
    return line.shape if line.is_structured else line.wording[:1]


def around_missed(
    lines: Lines, headings: Headings, missed: Sequence[int], given: Collection[int], weights: list[int], most: int,
    most_chars: int,
) -> list[Excerpt]:  # fmt: skip
    """The missed lines with their headings and the rest of their records, and without the lines that gave entries."""
    excerpts: list[Excerpt] = []
    own: list[int] = []
    shown: set[int] = set()
    weight = chars = 0
    ends = {*given, *missed}
    for at in missed:
        record = [at, *_until(range(at + 1, min(at + 1 + RUNS_ON, len(lines))), ends)]
        before = _until(range(at - 1, max(at - 1 - RUNS_UP, -1), -1), ends)
        block = headings.blocks.around(at)
        if block and ends.isdisjoint({*block} - {at}):
            record, before = list(range(at, block.stop)), range(at - 1, block.start - 1, -1)
        beside = fitting(lines, [*record[1:], *headings.above(at)[::-1], *before], most_chars // 2)
        needed = {at, *beside}
        more = sum(weights[each] for each in record)
        if own and (weight + more > most or chars + _chars(lines, needed - shown) > most_chars):
            excerpts.append(Excerpt(own, sorted(shown)))
            own, shown, weight, chars = [], set(), 0, 0
        own.append(at)
        weight, chars = weight + more, chars + _chars(lines, needed - shown)
        shown |= needed
    return [*excerpts, Excerpt(own, sorted(shown))] if own else excerpts


def _until(candidates: range, ends: Collection[int]) -> range:
    return candidates[: next((count for count, at in enumerate(candidates) if at in ends), None)]


def _chars(lines: Lines, chosen: Collection[int]) -> int:
    return sum(len(lines[at].text) + 8 for at in chosen)  # with room for a mark
