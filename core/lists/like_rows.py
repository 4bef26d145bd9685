"""The lines that are like the rows that gave entries, without the totals, headers and footers among them."""

from collections import Counter

from .lines import FEWEST_ROWS, Line, Lines, Shape, are_alike

SHAPES_COMPARED = 30


def lines_like(lines: Lines, given: set[int], further: set[int]) -> set[int]:
    """The other lines of the shapes that gave entries, and those among them whose shape is nearly the same."""
    rows = _GivenRows(lines, given, further)
    same: set[int] = set()
    near: list[int] = []
    for at, line in enumerate(lines):
        if at in given or not rows.could_be_one(at) or rows.is_something_else(at):
            continue
        if rows.has_a_telling_shape(line) or (line.shape in rows.shapes and line.is_listed and not line.figures):
            same.add(at)
        elif rows.is_laid_out_alike(line) and rows.has_a_near_shape(line):
            near.append(at)
    return same | _adjoining(lines, near, given | same | further)


class _GivenRows:
    """What they have in common."""

    def __init__(self, lines: Lines, given: set[int], further: set[int]) -> None:
        self._lines, self._given, self._further, self._first = lines, given, further, min(given)
        rows = [lines[at] for at in sorted(given)]
        self.shapes, self._as_further = Counter(row.shape for row in rows), Counter(lines[at].shape for at in further)
        self._usual = [shape for shape, _ in self.shapes.most_common(SHAPES_COMPARED)]
        self._wordings, self._own_wordings = Counter(line.wording for line in lines), {row.wording for row in rows}
        self._labels = Counter(line.wording[:1] for line in lines)
        self._own_labels = {("#",), *(row.wording[:1] for row in rows)}
        self._shortest, self._longest = min(len(row.wording) for row in rows), max(len(row.wording) for row in rows)
        self._are_totals = 2 * sum(row.names_a_total for row in rows) > len(rows)
        self._are_structured = all(row.is_structured for row in rows)
        self._have_cells, self._have_figures = all(row.cells > 1 for row in rows), any(row.figures for row in rows)
        self._are_indented = any(row.text[0].isspace() for row in rows)

    def could_be_one(self, at: int) -> bool:
        line, is_between = self._lines[at], {at - 1, at + 1} <= self._given
        is_prose = self._are_structured and not (line.is_structured or is_between)
        return not (line.is_rule or is_prose) and len(line.wording) <= 2 * self._longest + 4

    def is_something_else(self, at: int) -> bool:
        line = self._lines[at]
        is_telling, starts_with_words = self.has_a_telling_shape(line), line.shape[:1] == ("words",)
        if at + 1 == self._first and not line.figures and line.cells == 1 and len(line.wording) < self._shortest:
            return True  # the list's title
        if at in self._further and self.shapes[line.shape] <= 4 * self._as_further[line.shape]:
            return True
        if line.names_a_total and not self._are_totals and (starts_with_words or not is_telling):
            return True
        is_usual = is_telling and (not starts_with_words or 5 * self.shapes[line.shape] >= len(self._given))
        return not is_usual and (self._is_furniture(line) or _heads_a_table(self._lines, at))

    def _is_furniture(self, line: Line) -> bool:
        """As the headers and footers of pages are, and the labelled further lines of records."""
        label = line.wording[:1]
        fewest = max(3, len(self._given) / 10) if line.shape in self.shapes else 3
        is_labelled = self._labels[label] >= fewest and label not in self._own_labels
        return is_labelled or (self._wordings[line.wording] >= 3 and line.wording not in self._own_wordings)

    def has_a_telling_shape(self, line: Line) -> bool:
        """So that its words do not matter."""
        return line.shape in self.shapes and len(line.shape) >= 3 and line.figures >= 2

    def has_a_near_shape(self, line: Line) -> bool:
        def is_near(shape: Shape) -> bool:
            return line.shape[-1:] == shape[-1:] == ("amount",) or are_alike(line.shape, shape)

        return line.shape in self.shapes or (bool(line.figures or line.is_listed) and any(map(is_near, self._usual)))

    def is_laid_out_alike(self, line: Line) -> bool:
        if self._have_cells:
            return line.cells > 1 and (self._have_figures or not line.figures)
        return self._are_indented or not line.text[0].isspace()


def _heads_a_table(lines: Lines, at: int) -> bool:
    return not lines[at].figures and at + 1 < len(lines) and lines[at + 1].is_rule


def _adjoining(lines: Lines, candidates: list[int], rows: set[int]) -> set[int]:
    """Those that stand next to a row, or in a run of their own kind. One that stands alone is some other line."""
    shapes = {lines[at].shape for at in rows}
    runs: list[list[int]] = []
    for at in candidates:
        if runs and at - runs[-1][-1] <= (2 if lines[at].shape in shapes else 1):
            runs[-1].append(at)
        else:
            runs.append([at])

    def belongs(run: list[int]) -> bool:
        same = [at for at in run if lines[at].shape in shapes]
        is_long = sum(lines[at].is_structured for at in same) >= 3 or len(same) >= FEWEST_ROWS
        is_inside = bool(same) and not rows.isdisjoint((run[0] - 2, run[-1] + 2)) and lines[run[0]].figures > 0
        return is_long or is_inside or run[0] - 1 in rows or run[-1] + 1 in rows

    return {at for run in runs if belongs(run) for at in run}
