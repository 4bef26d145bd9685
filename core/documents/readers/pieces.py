"""Text that knows only its place on a page, and the rows that it stands in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, in a PDF's own space."""

MAX_COLUMNS = 100
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*")
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")


@dataclass(slots=True)
class PlacedText:
    """Words on one line with no wide gap between them. `top` and `bottom` grow down the page."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    gaps: tuple[tuple[int, float, float], ...] = ()  # wider than a space: where in `text`, from where and to where

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def is_wordy(self) -> bool:
        return self.text.count(" ") >= 3 or len(_WIDE.findall(self.text)) >= 10

    @property
    def is_figure(self) -> bool:
        return _FIGURE.fullmatch(self.text) is not None

    def across(self, other: "PlacedText") -> float:
        """How far the two overlap from left to right."""
        return min(self.right, other.right) - max(self.left, other.left)

    def is_level_with(self, other: "PlacedText") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) > min(self.height, other.height) / 2

    def cut_at(self, gaps: Sequence[tuple[int, float, float]]) -> list["PlacedText"]:
        edges = pairwise([(0, 0, self.left), *gaps, (len(self.text), self.right, 0)])
        return [
            PlacedText(self.text[a:b].strip(), left, self.top, right, self.bottom)
            for (a, _, left), (b, right, _) in edges
        ]

    def joined(self, other: "PlacedText", joint: str = " ") -> "PlacedText":
        left, top = min(self.left, other.left), min(self.top, other.top)
        return PlacedText(
            self.text + joint + other.text, left, top, max(self.right, other.right), max(self.bottom, other.bottom)
        )


def rows_of(pieces: Sequence[PlacedText]) -> list[list[PlacedText]]:
    rows: list[list[PlacedText]] = []
    tallest = None
    for piece in sorted(pieces, key=lambda piece: piece.top):
        fits = tallest is not None and tallest.is_level_with(piece)
        if fits and not any(
            other.across(piece) > 0 and not other.is_level_with(piece) for other in rows[-1][-MAX_COLUMNS:]
        ):
            rows[-1].append(piece)
            tallest = piece if tallest is None or piece.height > tallest.height else tallest
        else:
            rows.append([piece])
            tallest = piece
    return [_with_boxes_joined(sorted(row, key=lambda piece: piece.left)) for row in rows]


def _with_boxes_joined(row: list[PlacedText]) -> list[PlacedText]:
    """What overlaps is one piece. Check boxes stand before their labels, unless the row ends with one."""
    joined = row[:1]
    for piece in row[1:]:
        last, gap = joined[-1], piece.left - joined[-1].right
        is_label = (piece if row[-1].text in "☒☐" else last).text in "☒☐"
        is_label = is_label and not (last.text[-1] in "☒☐" and piece.text in "☒☐")
        if (gap < 0 and piece.text not in "☒☐") or (is_label and gap < 2 * min(last.height, piece.height)):
            joined[-1] = last.joined(piece)
        else:
            joined.append(piece)
    return joined
