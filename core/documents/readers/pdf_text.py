"""What stands where on a page of a PDF: its characters as pieces, and what was filled in on top of them."""

import ctypes
import math
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from .notation import check_box, comment, raised, symbol
from .pieces import Bounds, PlacedText
from .right_to_left import Glyph, in_seen_order

if TYPE_CHECKING:
    from pypdfium2 import PdfPage, PdfTextPage

ASKEW = 4  # beside the quarter turns 0 to 3
# Gaps, as shares of a line's height.
_WORD_GAP, _WIDE_GAP, _FIGURE_GAP, _CELL_GAP = 0.2, 0.45, 0.7, 1.3
_LINE_END_HYPHENS = (0x02, 0xFFFE)  # PDFium's stand-ins
_UNSEEN = 2 | 32  # an annotation's flags Hidden and NoView
_LIGATURES = {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"}


def upright(bounds: Bounds, turns: int) -> Bounds:
    """Left, top, right and bottom, for a reader who has turned the page to suit the text."""
    left, bottom, right, top = bounds
    if turns == 1:
        return -top, -right, -bottom, -left
    if turns == 2:
        return -right, bottom, -left, top
    return (bottom, left, top, right) if turns == 3 else (left, -top, right, -bottom)


def pieces_of(text: "PdfTextPage", rules: list[Bounds]) -> dict[int, list[PlacedText]]:
    """By the direction that they run in, in the order of drawing. `rules` are thin lines, which part cells."""
    found: dict[int, list[PlacedText]] = defaultdict(list)
    borders = {turns: _borders(rules, turns) for turns in range(4)}
    strokes = sorted(
        (-(bottom + top) / 2, left, right) for left, bottom, right, top in rules if right - left > top - bottom
    )
    for turns, word, spaced, is_raised in _words(text, strokes):
        pieces = found[turns]
        last = pieces[-1] if pieces else None
        if last is None or not (turns == ASKEW or is_raised or last.is_level_with(word)):
            pieces.append(word)
            continue
        gap = max(word.left - last.right, last.left - word.right) / (min(last.height, word.height) or 1)
        between_figures = last.text[-1].isdigit() and (word.text[0].isdigit() or word.text[0] in "(-$€£")
        is_apart = gap > (_FIGURE_GAP if between_figures else _CELL_GAP) and not is_raised
        if turns != ASKEW and (is_apart or (gap > _WORD_GAP and _is_ruled(borders[turns], last, word))):
            pieces.append(word)
        else:
            if word.left > last.right and (gap > _WIDE_GAP or last.text.endswith(("__", ".."))):
                last.gaps += ((len(last.text), last.right, word.left),)
            last.text += " " + word.text if spaced or (gap > _WORD_GAP and between_figures) else word.text
            last.left, last.right = min(last.left, word.left), max(last.right, word.right)
            if word.height > last.height and not is_raised:
                last.top, last.bottom = word.top, word.bottom
    return found


def _borders(rules: list[Bounds], turns: int) -> list[Bounds]:
    """The rules that run down the page, from left to right."""
    turned = (upright(rule, turns) for rule in rules)
    return sorted((left, top, right, bottom) for left, top, right, bottom in turned if right - left < bottom - top)


def _is_ruled(borders: list[Bounds], one: PlacedText, other: PlacedText) -> bool:
    between = borders[bisect_left(borders, (one.right - 1,)) : bisect_left(borders, (other.left,))]
    return any(top < one.middle < bottom for _, top, _, bottom in between)


def _glyphs(text: "PdfTextPage") -> Iterator[Glyph]:
    from pypdfium2 import raw

    handle, box = text.raw, raw.FS_RECTF()
    get_code, get_box = raw.FPDFText_GetUnicode, raw.FPDFText_GetLooseCharBox
    for index in range(text.count_chars()):
        code = get_code(handle, index)
        get_box(handle, index, box)
        yield Glyph(index, code if code <= 0x10FFFF else 0xFFFD, (box.left, box.bottom, box.right, box.top))


def _words(
    text: "PdfTextPage", strokes: list[tuple[float, float, float]]
) -> Iterator[tuple[int, PlacedText, bool, bool]]:
    """Runs of characters that touch: their direction, their place, whether a space leads, and whether they are raised.

    `strokes` are level lines, each with its depth, left and right. One through a character strikes it out.
    """
    from pypdfium2 import raw

    handle = text.raw
    word: PlacedText | None = None
    turns, spaced, leads, is_raised = 0, False, False, False
    is_struck, through = False, strokes[:0]
    baseline, size = 0.0, 0.0  # of the last text that was not raised

    def finished(word: PlacedText) -> tuple[int, PlacedText, bool, bool]:
        word.text = f"~~{word.text}~~" if is_struck else raised(word.text) if is_raised else word.text
        return turns, word, leads, is_raised

    for index, code, bounds in in_seen_order(text, _glyphs(text)):
        if code in (0x20, 0x0A, 0x0D, 0x09, 0xA0):
            spaced = True
            continue
        char = chr(code) if 0x20 < code < 0x7F else _character(handle, index, code)
        left, top, right, bottom = upright(bounds, turns)
        if word and not spaced:
            slack = (word.bottom - word.top) * _WORD_GAP
            is_level = abs(bottom - word.bottom) < slack / 2 and abs(top - word.top) < slack
            is_below = code >= 0x2E80 and abs(left - word.left) < slack and abs(top - word.bottom) < 2 * slack
            is_level = is_level and not (through and is_struck != _is_crossed(through, left, right))
            if is_below or (is_level and left - word.right < slack and word.left - right < slack):
                word.text += char
                word.left, word.right = min(word.left, left), max(word.right, right)
                word.top, word.bottom = (top, bottom) if is_below else (word.top, word.bottom)
                continue
        if word:
            yield finished(word)
        quarters = raw.FPDFText_GetCharAngle(handle, index) / (math.pi / 2)
        turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.25 else ASKEW
        left, top, right, bottom = upright(bounds, turns)
        height, rise = bottom - top, baseline - bottom
        first, last = (bisect_left(strokes, (top + share * height,)) for share in (0.4, 0.68))
        through = strokes[first:last] if turns == 0 else []
        is_struck = _is_crossed(through, left, right)
        was_raised, gap = is_raised, left - word.right if word else 0
        follows = word is not None and -0.3 * size < gap < 0.5 * size
        is_raised = (
            follows and 0.2 * size < rise < 0.8 * size and (height < 0.9 * size or (not spaced and rise > 0.28 * size))
        )
        if not is_raised:
            baseline, size = bottom, height
        word, leads, spaced = PlacedText(char, left, top, right, bottom), spaced, False
        if leads and (is_raised or was_raised) and gap < 0.15 * size:  # PDFium sees a space where the size changes
            leads = raw.FPDFText_IsGenerated(handle, index - 1) != 1
    if word:
        yield finished(word)


def _is_crossed(strokes: list[tuple[float, float, float]], left: float, right: float) -> bool:
    return any(start < (left + right) / 2 < end for _, start, end in strokes)


def _character(handle: object, index: int, code: int) -> str:
    from pypdfium2 import raw

    if code in _LINE_END_HYPHENS:
        return "-"
    if 0xF000 <= code <= 0xF0FF or 0xA0 < code <= 0xFF:
        font = ctypes.create_string_buffer(200)
        raw.FPDFText_GetFontInfo(handle, index, font, len(font), None)
        name = font.value.decode(errors="replace")
        sign = symbol(name, chr(code)) if code > 0xFF or "ingdings" in name else None
        if sign:
            return sign
    if 0xFB1D <= code <= 0xFDFB or 0xFE70 <= code <= 0xFEFC:  # a shape of Hebrew or Arabic letters, seen from the left
        return unicodedata.normalize("NFKC", chr(code))[::-1]
    return _LIGATURES.get(code) or (chr(code) if code > 0x20 else "\ufffd")


def filled_in(page: "PdfPage") -> Iterator[tuple[str, Bounds]]:
    """The values of form fields, and notes that were typed onto the page."""
    from pypdfium2 import raw

    form, box = page.pdf.formenv, raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            hidden = raw.FPDFAnnot_GetFlags(note) & _UNSEEN
            kind, shown = None if hidden else raw.FPDFAnnot_GetSubtype(note), ""
            if kind == raw.FPDF_ANNOT_FREETEXT:
                shown = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            elif kind == raw.FPDF_ANNOT_WIDGET:
                shown = _field_value(form, note)
            if shown.strip() and raw.FPDFAnnot_GetRect(note, box):
                (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
                yield " ".join(shown.split()), (left, bottom, right, top)
        finally:
            raw.FPDFPage_CloseAnnot(note)


def comments_on(page: "PdfPage") -> Iterator[str]:
    """Sticky notes, and what was written to a highlight or another mark."""
    from pypdfium2 import raw

    others = raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            if raw.FPDFAnnot_GetSubtype(note) not in others and not raw.FPDFAnnot_GetFlags(note) & _UNSEEN:
                text, author = (_string(raw.FPDFAnnot_GetStringValue, note, key) for key in (b"Contents", b"T"))
                yield comment(text, author)
        finally:
            raw.FPDFPage_CloseAnnot(note)


def _field_value(form: object, field: object) -> str:
    from pypdfium2 import raw

    kind = raw.FPDFAnnot_GetFormFieldType(form, field) if form else -1
    state = _string(raw.FPDFAnnot_GetStringValue, field, b"AS")
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON) or (kind < 0 and state):
        return check_box(state != "Off" if state else bool(raw.FPDFAnnot_IsChecked(form, field)))
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        if chosen := [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, field, at)]:
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, field, at) for at in chosen)
    if kind < 0:  # a field that the file's form does not list
        return _string(raw.FPDFAnnot_GetStringValue, field, b"V")
    if (
        kind == raw.FPDF_FORMFIELD_TEXTFIELD
        and raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    ):
        return ""
    has_text = kind not in (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE)
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, field) if has_text else ""


def _string(get: Callable[..., int], *args: object) -> str:
    from pypdfium2 import raw

    size = get(*args, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*args, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return re.sub("\0+$", "", buffer.raw.decode("utf-16-le", errors="replace"))
