"""The text of a document, as a model is given it."""

import asyncio
import io
import re
import sys
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from .grids import workbook_text
from .parsing import (
    WORKBOOK_SUFFIXES,
    check_office_file,
    check_size,
    decode,
    locked,
    parse_in_child,
    past_limit,
    suffix_of,
    tidy,
)

_SMALL_TEXT_BYTES = 256 * 1024
_PAGE_BREAK = "\n\n"
# Formats that may decode as text, but whose text is markup or noise.
_UNSUPPORTED = frozenset(
    {".doc", ".rtf", ".odt", ".pages", ".ppt", ".pptx", ".odp", ".epub", ".msg", ".zip", ".gz", ".tar", ".7z"}
    | {".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".mp3", ".mp4", ".wav"}
)
# HTML lets these go unclosed, and the parser then nests each in the one before.
_END_TAG_OPTIONAL = frozenset({"p", "li", "dt", "dd", "tr", "td", "th", "option"})


@dataclass(frozen=True)
class Document:
    text: str
    page_starts: tuple[int, ...] = ()
    """The offset in `text` at which each page begins. Empty where the format has no pages."""

    def page_at(self, offset: int) -> int | None:
        return bisect_right(self.page_starts, offset) or None


async def read_document(name: str, content: bytes, limits: FileLimits) -> Document:
    """Never an empty text: a file that gives none is `Unreadable`."""
    check_size(name, content, limits)
    suffix = suffix_of(name)
    if suffix == ".pdf" or content.startswith(b"%PDF-"):
        pages: list[str] = await parse_in_child(_pdf_pages, name, content, limits)
        starts = accumulate((len(page) + len(_PAGE_BREAK) for page in pages[:-1]), initial=0)
        return Document(_PAGE_BREAK.join(pages), tuple(starts))
    if suffix in _UNSUPPORTED:
        raise Unreadable("unsupported", f"{name}: {suffix} files are not read. Save it as PDF, DOCX, HTML or text.")
    if suffix not in _PARSERS and len(content) <= _SMALL_TEXT_BYTES:
        text = await asyncio.to_thread(decode, name, content)
    else:
        text = await parse_in_child(_PARSERS.get(suffix, _plain_text), name, content, limits)
    if not text or text.isspace():
        raise Unreadable("empty", f"{name} holds no text. If it holds pictures of text, run OCR on it first.")
    return Document(text)


def _plain_text(name: str, content: bytes, _: FileLimits) -> str:
    return decode(name, content)


def _pdf_pages(name: str, content: bytes, _: FileLimits) -> list[str]:
    import pypdfium2 as pdfium
    from pypdfium2 import raw

    try:
        pdf = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked(name) from None
        raise
    pages: list[str] = []
    has_text = False
    with pdf:
        if has_form := pdf.get_formtype() != raw.FORMTYPE_NONE:
            pdf.init_forms()
        for index in range(len(pdf)):
            page = pdf[index]
            if has_form:  # what was typed into a form joins the text only when flattened and loaded again
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
                page.close()
                page = pdf[index]
            # PDFium puts a control character in place of a hyphen that ends a line.
            text = re.sub("[\x02\ufffe]\n?", "-\n", tidy(page.get_textpage().get_text_bounded())).strip()
            has_text = has_text or bool(text)
            if not text and any(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])):
                text = f"[Page {index + 1} is a picture, and was not read.]"
            pages.append(text)
            page.close()
    if not has_text:
        raise Unreadable("no_text_layer", f"{name} has no text layer, as with a scan. Run OCR on it first.")
    return pages


def _docx_text(name: str, content: bytes, limits: FileLimits) -> str:
    import mammoth
    from mammoth.images import img_element

    check_office_file(name, content, limits)
    try:
        html = mammoth.convert_to_html(
            io.BytesIO(content), convert_image=img_element(lambda _: {}), include_embedded_style_map=False
        )
    except RecursionError:
        raise Unreadable("too_large", f"{name} is nested too deeply to read. Save it as PDF.") from None
    return _markdown(name, html.value, limits)


def _html_text(name: str, content: bytes, limits: FileLimits) -> str:
    return _markdown(name, decode(name, content, is_html=True), limits)


def _markdown(name: str, html: str, limits: FileLimits) -> str:
    """Headings, lists, tables and links stay. Emphasis and escapes go, so that a quote reads as on the page."""
    from bs4 import BeautifulSoup, Tag
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    depths = {id(soup): 0}
    for tag in soup.descendants:
        if isinstance(tag, Tag):
            depths[id(tag)] = depths[id(tag.parent)] + (tag.name not in _END_TAG_OPTIONAL)
            if depths[id(tag)] > limits.max_nesting:
                raise past_limit(name, limits, "max_nesting", "is nested more than {} deep")
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["img", "b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    usual_depth = sys.getrecursionlimit()
    sys.setrecursionlimit(usual_depth + 3 * len(depths))
    try:
        return tidy(converter.convert_soup(soup)).strip()
    finally:
        sys.setrecursionlimit(usual_depth)


_PARSERS: dict[str, Callable[[str, bytes, FileLimits], str]] = {
    ".docx": _docx_text,
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html_text),
    **dict.fromkeys(WORKBOOK_SUFFIXES, workbook_text),
}
