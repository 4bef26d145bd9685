"""A PDF page by page: its text, and what on it is only a picture of text."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...system.parser_process import tidy
from ..drafts import Box, Enclosed, Part, Scan
from .notation import check_box
from .page_layout import page_text
from .page_tables import PageTables
from .pdf_text import ASKEW, comments_on, filled_in, pieces_of, upright
from .pictures import is_shown_large, open_pdf
from .pieces import Bounds, PlacedText
from .right_to_left import as_read

if TYPE_CHECKING:
    from pypdfium2 import PdfObject, PdfPage

_LARGE_PICTURE = 0.12  # of the page
_MARGIN = 0.1  # of the page, where stamps and page numbers go
_STAMP_CHARS = 200
_OUTLINED_SHAPES = 200  # so many shapes without text are letters drawn as outlines
_GARBLED = re.compile("[\ufffd\ue000-\uefff\x80-\x9f]")
_MAX_BOXES = 400


def read_pdf(name: str, content: bytes) -> Iterator[Part | Enclosed]:
    from pypdfium2 import raw

    tables = PageTables()
    with open_pdf(name, content) as pdf:
        for index in range(len(pdf)):
            page = pdf[index]
            tables.turn_page()
            yield from _page_parts(page, index + 1, tables)
            yield from (Part(tidy(text)) for text in comments_on(page) if text)
            page.close()
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            yield Part(label="the form", fault="It is an XFA form, which only Adobe's programs show. Print it to PDF.")
        for index in range(pdf.count_attachments()):
            attached = pdf.get_attachment(index)
            file = " ".join(attached.get_name().split())[-200:]
            try:
                data = bytes(attached.get_data())
            except RuntimeError:
                yield Part(label=f"attachment {file}", fault="Its content is missing from the PDF.")
            else:
                yield Enclosed(file, data, f"attachment {file}", f"## Attachment: {file}")


@dataclass
class _Drawing:
    """What a page holds besides visible text."""

    pictures: list[Bounds] = field(default_factory=list)
    shapes: list[Bounds] = field(default_factory=list)
    frames: list[Bounds] = field(default_factory=list)  # small squares that are drawn as a line
    invisible_texts: int = 0
    texts: int = 0

    @classmethod
    def of(cls, page: "PdfPage") -> "_Drawing":
        from pypdfium2 import raw

        drawing = cls()
        for found in page.get_objects():
            kind = found.type  # pyright: ignore[reportAttributeAccessIssue]
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                drawing.texts += 1
                drawing.invisible_texts += raw.FPDFTextObj_GetTextRenderMode(found) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                drawing.pictures.append(_on_page(found))
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                bounds = _on_page(found)
                drawing.shapes.append(bounds)
                if _is_frame(found, bounds):
                    drawing.frames.append(bounds)
        return drawing

    @property
    def rules(self) -> list[Bounds]:
        return [shape for shape in self.shapes if min(shape[2] - shape[0], shape[3] - shape[1]) <= 3]

    def check_boxes(self, taken: list[Bounds]) -> Iterator[tuple[str, Bounds]]:
        """As on a form that was printed to PDF. A frame with text or a field in it needs no sign of ours."""
        for frame in self.frames if len(self.frames) <= _MAX_BOXES else ():
            if not any(_shared(frame, other) > 0.3 * _area(frame) for other in taken):
                taken.append(frame)
                marks = (shape for shape in self.shapes if shape not in self.frames and _area(shape) < 2 * _area(frame))
                yield check_box(any(_shared(frame, mark) > 0.15 * _area(frame) for mark in marks)), frame


def _on_page(found: "PdfObject") -> Bounds:
    bounds = found.get_bounds()
    while found.container is not None:
        found = found.container
        bounds = found.get_matrix().on_rect(*bounds)
    return bounds


def _is_frame(shape: "PdfObject", bounds: Bounds) -> bool:
    from pypdfium2 import raw

    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    if not (6 <= width <= 20 and abs(width - height) < 1 and raw.FPDFPath_CountSegments(shape) == 5):
        return False
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(shape, fill, stroke)
    colour = [ctypes.c_uint() for _ in range(4)]
    raw.FPDFPageObj_GetFillColor(shape, *colour)
    return bool(stroke.value) and (not fill.value or all(part.value > 240 for part in colour[:3]))


def _area(bounds: Bounds) -> float:
    return max(bounds[2] - bounds[0], 0) * max(bounds[3] - bounds[1], 0)


def _common(one: Bounds, other: Bounds) -> Bounds:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def _shared(one: Bounds, other: Bounds) -> float:
    return _area(_common(one, other))


def _bounds_of(piece: PlacedText, turns: int) -> Bounds:
    """`upright` is a mirror, so it is its own way back."""
    return upright((piece.left, piece.top, piece.right, piece.bottom), turns)


def _page_text(page: "PdfPage", drawing: _Drawing, tables: PageTables) -> tuple[str, list[tuple[str, Bounds]]]:
    """In reading order, and each of its pieces with its place."""
    sheet, directions = page.get_bbox(), pieces_of(page.get_textpage(), drawing.rules)
    for turns, pieces in directions.items():
        pieces[:] = [piece for piece in pieces if _is_on(sheet, _bounds_of(piece, turns))]
    placed = [
        (piece.text, _bounds_of(piece, turns))
        for turns, pieces in directions.items()
        if turns != ASKEW
        for piece in pieces
    ]
    added = list(filled_in(page))
    if placed and drawing.frames:
        words = [_bounds_of(part, 0) for piece in directions.get(0, ()) for part in piece.cut_at(piece.gaps)]
        added += drawing.check_boxes(words + [bounds for _, bounds in added])
    order = sorted(directions, key=lambda turns: (turns == ASKEW, -sum(len(p.text) for p in directions[turns]))) or [0]
    on_top = [PlacedText(text, *upright(bounds, order[0])) for text, bounds in added]
    texts = [page_text(*as_read(directions[turns], on_top if turns == order[0] else []), tables) for turns in order]
    # PDFium gives a character beyond 16 bits as its two halves.
    text = tidy("\n".join(filter(None, texts)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")).strip()
    return text.replace("~~ ~~", " "), placed


def _page_parts(page: "PdfPage", number: int, tables: PageTables) -> Iterator[Part]:
    """Its text, and what of it needs OCR: the whole page, or figures on it."""
    drawing, sheet = _Drawing.of(page), page.get_bbox()
    text, placed = _page_text(page, drawing, tables)
    label = f"page {number}"
    in_body = _in_body(placed, sheet, sheet)
    is_stamp = sum(map(len, in_body)) < _STAMP_CHARS and len(in_body) <= 3
    was_recognised = 2 * drawing.invisible_texts > drawing.texts and bool(drawing.pictures and text)
    pictures = [] if was_recognised else _pictures_of_text(drawing.pictures, placed, sheet)
    is_scan = is_stamp and sum(map(_area, pictures)) > _area(sheet) / 2
    is_drawn = not in_body and len(drawing.shapes) - len(drawing.rules) >= _OUTLINED_SHAPES
    if 4 * len(_GARBLED.findall(text)) > len(text):  # a font that does not say which letters it has
        yield Part("", label, starts_page=True, scan=Scan(number))
    elif is_scan or is_drawn or (not text and drawing.pictures):
        yield Part(text, label, starts_page=True, scan=Scan(number))
    else:
        yield Part(text, label, starts_page=True, by_ocr=was_recognised)
        for count, picture in enumerate(pictures, 1):
            which = f"figure {count}" if len(pictures) > 1 else "the figure"
            yield Part(label=f"{which} on {label}", scan=Scan(number, _as_shown(picture, sheet, page.get_rotation())))


def _is_on(sheet: Bounds, bounds: Bounds) -> bool:
    left, bottom, right, top = _common(sheet, bounds)
    return left <= right and bottom <= top


def _body(sheet: Bounds) -> Bounds:
    across, down = _MARGIN * (sheet[2] - sheet[0]), _MARGIN * (sheet[3] - sheet[1])
    return sheet[0] + across, sheet[1] + down, sheet[2] - across, sheet[3] - down


def _in_body(placed: list[tuple[str, Bounds]], within: Bounds, sheet: Bounds) -> list[str]:
    body = _common(within, _body(sheet))
    return [text for text, bounds in placed if _shared(bounds, body) > 0]


def _body_chars(placed: list[tuple[str, Bounds]], within: Bounds, sheet: Bounds) -> int:
    return sum(map(len, _in_body(placed, within, sheet)))


def _pictures_of_text(pictures: list[Bounds], placed: list[tuple[str, Bounds]], sheet: Bounds) -> list[Bounds]:
    """The large ones that are no background to text. A scanner's strips or layers are one picture."""
    joined: list[Bounds] = []
    for left, bottom, right, top in (_common(picture, sheet) for picture in pictures):
        if joined and _shared(joined[-1], (left - 1, bottom - 1, right + 1, top + 1)) > 0:
            last = joined[-1]
            joined[-1] = min(last[0], left), min(last[1], bottom), max(last[2], right), max(last[3], top)
        else:
            joined.append((left, bottom, right, top))
    large = (picture for picture in joined if _is_large(picture, sheet))
    return [picture for picture in dict.fromkeys(large) if _body_chars(placed, picture, sheet) < _STAMP_CHARS]


def _is_large(picture: Bounds, sheet: Bounds) -> bool:
    """More than a logo, a signature, or a letterhead in the margin."""
    left, bottom, right, top = picture
    in_body = 2 * _shared(picture, _body(sheet)) > _area(picture)
    return _area(picture) >= _LARGE_PICTURE * _area(sheet) > 0 or (
        in_body and is_shown_large(right - left, top - bottom)
    )


def _as_shown(bounds: Bounds, sheet: Bounds, rotation: int) -> Box:
    turns = -rotation // 90 % 4
    (left, top, right, bottom), whole = upright(bounds, turns), upright(sheet, turns)
    width, height = whole[2] - whole[0], whole[3] - whole[1]
    shares = (
        (left - whole[0]) / width,
        (top - whole[1]) / height,
        (right - whole[0]) / width,
        (bottom - whole[1]) / height,
    )
    return round(shares[0], 4), round(shares[1], 4), round(shares[2], 4), round(shares[3], 4)
