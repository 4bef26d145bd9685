"""Records that take several lines each, as claims and forms do. They show by labels that come round in step."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from .lines import Line, Lines

FEWEST_BLOCKS = 3
LONGEST_BLOCK = 60  # lines
LABELS_COMPARED = 24
ABOVE_ITS_LABEL = 3  # lines with which a block may begin, such as a name


class Blocks:
    def __init__(self, spans: list[range]) -> None:
        self.spans, self._starts = spans, [span.start for span in spans]

    def around(self, at: int) -> range | None:
        before = bisect_right(self._starts, at)
        return self.spans[before - 1] if before and at in self.spans[before - 1] else None


def blocks_in(lines: Lines) -> Blocks:
    places: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for at, line in enumerate(lines):
        if line.wording[:1] not in ((), ("#",)):
            places[_label(line)].append(at)
    recurring = sorted((each for each in places.values() if len(each) >= FEWEST_BLOCKS), key=len, reverse=True)
    recurring = recurring[:LABELS_COMPARED]
    groups = ([other for other in recurring if _is_in_step(other, each)] for each in recurring)
    group = max((each for each in groups if len(each) > 1), key=lambda each: sum(map(len, each)), default=None)
    if group is None:
        return Blocks([])
    usual = median_low(map(len, group))  # a label that the letterhead has too comes first, and starts nothing
    starts = _from_the_top(lines, min(each for each in group if len(each) == usual))
    length = median_low(after - at for at, after in pairwise(starts))
    if length > LONGEST_BLOCK or 4 * len(group) < length:  # as with the headers and footers of pages
        return Blocks([])
    goes_on = {after for at, after in pairwise(starts) if _says_continued(lines[after], lines[at])}
    starts = [at for at in starts if at not in goes_on]
    ends = [*starts[1:], min(starts[-1] + length, len(lines))]
    return Blocks([range(at, min(end, at + LONGEST_BLOCK)) for at, end in zip(starts, ends, strict=True)])


def naming_line(lines: Lines, block: range) -> int:
    """The one that stands for the block, as in a gap."""
    return next((at for at in block if lines[at].codes), block.start)


def _label(line: Line) -> tuple[object, ...]:
    """A marked heading is known by its level."""
    first = line.text.split()[0]
    return (first,) if not first.strip("#") else (line.wording[0], line.is_listed)


def _is_in_step(places: Sequence[int], starts: Sequence[int]) -> bool:
    """Whether there is nearly always just one of them from each start to the next."""
    if 5 * abs(len(places) - len(starts)) > len(starts):
        return False
    between = Counter(bisect_right(starts, at) for at in places)
    return 10 * sum(between[each] == 1 for each in range(1, len(starts))) >= 9 * (len(starts) - 1)


def _from_the_top(lines: Lines, labelled: list[int]) -> list[int]:
    """Where blank lines part the blocks, each starts after one."""
    for up in range(min(ABOVE_ITS_LABEL, labelled[0]) + 1):
        if 5 * sum(lines.is_after_a_blank(at - up) for at in labelled[1:]) >= 4 * (len(labelled) - 1):
            return [at - up for at in labelled]
    return labelled


def _says_continued(line: Line, before: Line) -> bool:
    """As a record's first line does, when it is printed again on the next page."""
    return bool(line.codes) and line.codes == before.codes and len(line.wording) > len(before.wording)
