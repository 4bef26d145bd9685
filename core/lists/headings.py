"""What stands above a row and is needed to read it: its table's header, and the headings that it falls under."""

import re
from bisect import bisect_left
from collections import Counter

from .blocks import blocks_in
from .lines import Lines

ABOVE_THE_HEADER = 4  # lines, which often say whose table it is
KINDS_SHOWN = 3
LOOKED_BACK = 40  # headings
LONGEST_HEADING = 200

_MARKED = re.compile(r"(#{1,6}) \S")
_PAGE_NUMBER = re.compile(r"(?i)\b(?:page|seite|p[aá]gina) \d+(?: ?\S{1,3} ?\d+)?\W*$")


class Headings:
    def __init__(self, lines: Lines) -> None:
        self._lines, self.blocks = lines, blocks_in(lines)
        self._shapes = Counter(line.shape for line in lines)
        self._kinds = Counter((line.wording[:1], line.shape) for line in lines)
        self._headers = [at for at in range(len(lines)) if self._is_header(at)]
        self._lead_ins = [at for at in range(len(lines)) if self._leads_in(at)]
        self._labels = {at: labels for at in range(len(lines)) if (labels := self._labels_of(at)) is not None}
        self._labelled = list(self._labels)
        self._marked: list[int] = []
        self._outlines: list[list[int]] = []  # for each marked heading, itself under its parents
        for at, line in enumerate(lines):
            if _MARKED.match(line.text) and line.cells == 1 and len(line.text) <= LONGEST_HEADING:
                outline = self._outlines[-1] if self._outlines else []
                self._outlines.append([*(each for each in outline if self._level(each) < self._level(at)), at])
                self._marked.append(at)

    def above(self, at: int) -> list[int]:
        """In their order in the document."""
        marked, header = bisect_left(self._marked, at), bisect_left(self._headers, at)
        found = set(self._outlines[marked - 1] if marked else ())
        if header:
            found.update(self._around_header(self._headers[header - 1]))
        since = self._marked[marked - 1] if marked else -1
        found.update(self._last_of_each_kind(self._lead_ins, since, at))
        for values in self._last_of_each_kind(self._labelled, since, at):
            found.update((self._labels[values], values))
        return sorted(each for each in found if each < at)

    def _level(self, at: int) -> int:
        return len(self._lines[at].text) - len(self._lines[at].text.lstrip("#"))

    def _is_header(self, at: int) -> bool:
        lines, line = self._lines, self._lines[at]
        if line.cells < 2 or at + 2 >= len(lines):
            return False
        if lines[at + 1].is_rule:  # a reader draws one under whatever row comes first on a page
            has_values = "amount" in line.shape or "code" in line.shape
            return not line.figures or not (has_values or line.shape == lines[at + 2].shape or lines.repeats[at])
        return not line.figures and not lines.repeats[at] and (lines[at + 1].figures > 0 or lines[at + 2].figures > 0)

    def _stands_apart(self, at: int) -> bool:
        line = self._lines[at]
        return not (line.is_rule or self._lines.repeats[at] or line.names_a_total) and len(line.text) <= LONGEST_HEADING

    def _labels_of(self, at: int) -> int | None:
        """The line of labels over a single row of values, as of the account that a table belongs to."""
        lines = self._lines
        if not 0 < at < len(lines) - 1 or not lines[at].figures or lines[at].names_a_total:
            return None
        labels = at - 2 if lines[at - 1].is_rule and at > 1 else at - 1
        is_labelled = not lines[labels].figures and lines[labels].cells == lines[at].cells > 1
        return labels if is_labelled and not lines[at + 1].figures else None

    def _leads_in(self, at: int) -> bool:
        """Rows follow it, and it is not of their kind, nor so frequent that it could be a line of each record."""
        lines, line = self._lines, self._lines[at]
        row = next((lines[each] for each in range(at + 1, min(at + 3, len(lines))) if lines.is_row[each]), None)
        is_sentence = len(line.wording) > 10 and line.cells == 1
        if row is None or line.is_rule or line.names_a_total or is_sentence or len(line.text) > LONGEST_HEADING:
            return False
        if not (lines.is_row[at] or lines.repeats[at]):
            return not _PAGE_NUMBER.search(line.text)
        is_less = line.figures < row.figures or line.cells < row.cells
        starts_alike = line.shape[0] == row.shape[0] != "words"
        is_rarer = 4 * self._kinds[line.wording[:1], line.shape] <= 3 * self._shapes[row.shape]
        return is_less and is_rarer and line.figures <= 2 and not starts_alike

    def _around_header(self, header: int) -> list[int]:
        lines, found = self._lines, [header]
        if lines[header + 1].is_rule:
            found.append(header + 1)
        for at in range(header - 1, max(header - 1 - ABOVE_THE_HEADER, -1), -1):
            if lines[at].is_rule:
                continue
            if not self._stands_apart(at) or lines.is_after_a_blank(at + 1):
                break
            found.append(at)
        return found

    def _last_of_each_kind(self, among: list[int], since: int, until: int) -> list[int]:
        """So that "Unit 9" outlasts the headers of the pages that it runs over. A kind is known by its first word."""
        last: dict[tuple[str, ...], int] = {}
        end = bisect_left(among, until)
        for at in reversed(among[max(end - LOOKED_BACK, 0) : end]):
            if at < since or len(last) == KINDS_SHOWN:
                break
            last.setdefault(self._lines[self._labels.get(at, at)].wording[:1], at)
        return list(last.values())
