"""The text of a document, as a model is given it."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from ..spec.errors import Unreadable
from ..spec.jsons import Row, clean, digest
from ..spec.limits import FileLimits
from ..system.parser_process import check_size, parse_in_child
from .drafts import NEEDS_OCR, Draft, Part
from .readers.formats import format_of, read_stored, read_whole

AWAIT_OCR = ("no_text_layer", "ocr_failed")  # the codes of files that OCR may yet read
_SMALL_TEXT_BYTES = 256 * 1024
_PART_BREAK = "\n\n"


@dataclass(frozen=True)
class DocumentText:
    text: str
    page_starts: tuple[int, ...] = ()
    """The offset in `text` at which each page begins. Empty where the format has no pages."""
    unread: tuple[Row, ...] = ()
    """`{part, reason, awaits_ocr}` for what is not in `text`. A line in square brackets stands in its place."""
    ocr: tuple[tuple[int, int], ...] = ()
    """The spans of `text` that were recognised in pictures."""
    notices: tuple[str, ...] = ()
    variant: str | None = None
    """Tells this text from one of the same file with more or less in it. A better reader alone does not change it."""

    def rests_on_ocr(self, start: int, end: int) -> bool:
        return any(start < last and first < end for first, last in self.ocr)

    def page_at(self, offset: int) -> int | None:
        return bisect_right(self.page_starts, offset) or None


def is_quick(name: str, content: bytes) -> bool:
    """Whether reading the file costs less than looking its text up."""
    return len(content) <= _SMALL_TEXT_BYTES and format_of(name, content) == "text"


async def draft_of(name: str, content: bytes, limits: FileLimits, encoding: str | None = None) -> Draft:
    check_size(name, len(content), limits)
    if is_quick(name, content):
        return await asyncio.to_thread(read_whole, name, content, limits, encoding)
    return Draft.of(clean(await parse_in_child(read_stored, name, content, limits, encoding)))


async def read_document(name: str, content: bytes, limits: FileLimits, encoding: str | None = None) -> DocumentText:
    """Without OCR, and without keeping the text."""
    return document_of(name, await draft_of(name, content, limits, encoding))


def document_of(name: str, draft: Draft) -> DocumentText:
    """Never an empty text: a file that gives none is `Unreadable`."""
    if not any(part.text and not part.text.isspace() and (part.by_ocr or not part.gap) for part in draft.parts):
        raise _nothing_read(name, draft)
    texts: list[str] = []
    starts, ocr = [], []
    for part, text, at in _laid_out(draft):
        if part.starts_page:
            starts.append(at)
        if part.by_ocr:
            ocr.append((at, at + len(part.text)))
        if text or part.starts_page:
            texts.append(text)
    unread = tuple(
        {"part": part.label, "reason": part.gap, "awaits_ocr": bool(part.scan or part.ocr_failed)}
        for part in draft.parts
        if part.gap
    )
    notices = tuple(f"{name} {notice}" for notice in draft.notices)
    lacks = [part.label for part in draft.parts if part.gap]
    variant = digest(draft.settings, lacks) if draft.settings or lacks else None
    return DocumentText(_PART_BREAK.join(texts), tuple(starts), unread, tuple(ocr), notices, variant)


def _laid_out(draft: Draft) -> Iterator[tuple[Part, str, int]]:
    """Each part with what stands for it in the document, and where."""
    at = 0
    for part in draft.parts:
        text = "\n".join(filter(None, [part.text, _in_its_place(part)]))
        yield part, text, at
        if text or part.starts_page:
            at += len(text) + len(_PART_BREAK)


def part_at(draft: Draft, offset: int) -> tuple[Part, int] | None:
    """The part that has this offset of the document's text, and where it starts."""
    return next(((part, at) for part, _, at in _laid_out(draft) if at <= offset < at + len(part.text)), None)


def _in_its_place(part: Part) -> str | None:
    """For the model, which must not take what it was given for the whole."""
    if not part.gap:
        return None
    verdict = "is a picture, and was not read" if part.scan else "was not read in full" if part.text else "was not read"
    return f"[{part.label[:1].upper()}{part.label[1:]} {verdict}.]"


def _nothing_read(name: str, draft: Draft) -> Unreadable:
    if draft.scans:
        return Unreadable("no_text_layer", f"{name} has no text layer. {NEEDS_OCR}")
    if part := next((part for part in draft.parts if part.ocr_failed), None):
        return Unreadable("ocr_failed", f"{name} gives no text. {part.fault}")
    if part := next((part for part in draft.parts if part.gap), None):
        return Unreadable("empty", f"{name} gives no text. {part.label.capitalize()}: {part.gap}")
    return Unreadable("empty", f"{name} holds no text.")
