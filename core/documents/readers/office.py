"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB files, as Markdown without emphasis or escapes.

anydoc parses them. What it would miss or misread is first made plain text in the file itself, by `spelled_out/`.
Only its document model is used, which has no way to its hosted OCR.
"""

import mimetypes
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...spec.errors import Unreadable
from ...spec.limits import FileLimits
from ...system.parser_process import WORKBOOK_SUFFIXES, check_office_file, locked, suffix_of, tidy
from ..drafts import Enclosed, Part
from .left_comments import left_comments
from .notation import check_box, numeral, repeated_below, table, table_in_cell
from .pictures import if_it_may_hold_text
from .spelled_out import doc, docx, odf, pptx, rtf, xlsx
from .spelled_out.package import SLIDE_BREAK, Spelled
from .workbooks import Workbook

if TYPE_CHECKING:
    from anydoc import Block, Document, Inline, List, Table

_SPELLERS = {"docx": docx.spell_out, "pptx": pptx.spell_out, "rtf": rtf.spell_out, "doc": doc.spell_out}
_SPELLERS |= dict.fromkeys(("odt", "odp", "ods"), odf.spell_out) | {"xlsx": xlsx.spell_out}


def read_office(name: str, content: bytes, limits: FileLimits, notices: list[str]) -> Iterator[Part | Enclosed]:
    import anydoc

    check_office_file(name, content, limits)
    kind = anydoc.format_from_bytes(content) or anydoc.format_from_extension(suffix_of(name))
    if kind is None or kind in ("pdf", "csv"):
        raise Unreadable("unsupported", f"{name} is in no format that is read. Save it as PDF, DOCX or text.")
    workbook = (
        Workbook(name, content, limits) if kind in ("xlsx", "ods") or suffix_of(name) in WORKBOOK_SUFFIXES else None
    )
    if workbook and workbook.is_huge:
        notices.append("is so large that its values are read without their formats, such as percent and currency.")
        yield from workbook.plain_sheets()
        yield from workbook.gaps()
        yield from left_comments(content, is_package_read=False)
        return
    try:
        spelled = _SPELLERS[kind](content) if kind in _SPELLERS else Spelled(content)
        document = anydoc.to_document(spelled.content, kind)
    except anydoc.EncryptedError:
        raise locked(name) from None
    except (anydoc.ResourceLimitError, RecursionError):
        raise Unreadable(
            "too_large", f"{name} is too large or too deeply nested. Split it, or save it as PDF."
        ) from None
    title = workbook.only_title if workbook else None
    yield from _BlockWriter(document, spelled, is_slides=kind in ("pptx", "odp", "ppt")).parts(title)
    yield from workbook.gaps() if workbook else ()
    yield from left_comments(content, is_package_read=True) if kind in ("ppt", "xlsx") else ()


class _BlockWriter:
    def __init__(self, document: "Document", spelled: Spelled, *, is_slides: bool) -> None:
        self._document, self._spelled, self._is_slides = document, spelled, is_slides
        self._assets = document.assets
        self._notes = {note.id: number for number, note in enumerate(document.notes, 1)}
        self._pictures: list[int] = []  # met in the block that is being written
        self._seen: set[int] = set()

    def parts(self, title: str | None) -> Iterator[Part | Enclosed]:
        blocks, shown = self._document.blocks, 0
        if title and blocks and blocks[0].kind != "heading":
            yield Part(f"## {title}")
        yield from (Part(tidy(text)) for text in self._spelled.before)
        for block in blocks:
            text = self._finished(self._block(block, in_cell=False))
            if SLIDE_BREAK in text:
                yield Part(f"[{text.partition(SLIDE_BREAK)[2]}]", starts_page=True)
            elif text:
                yield Part(f"Notes:\n{text}" if self._is_slides and block.kind == "block_quote" else text)
            for asset in (self._assets[number] for number in self._pictures):
                name = f"figure{mimetypes.guess_extension(asset.media_type) or '.png'}"
                size = self._spelled.picture_sizes.get(asset.origin_part.lstrip("/"))
                for picture in if_it_may_hold_text(Enclosed(name, asset.data, f"figure {shown + 1}"), size):
                    shown += 1
                    yield picture
            self._pictures.clear()
        for note in self._document.notes:
            yield Part(self._finished(f"[^{self._notes[note.id]}]: {self._blocks(note.blocks, in_cell=False).strip()}"))
        yield from (Part(tidy(text)) for text in self._spelled.after)
        yield from self._spelled.enclosed

    def _finished(self, text: str) -> str:
        return tidy(text.translate(self._spelled.stand_ins)).replace("\xad", "").strip()

    def _blocks(self, blocks: Sequence["Block"], *, in_cell: bool, joint: str = "\n\n") -> str:
        return joint.join(filter(None, (self._block(block, in_cell=in_cell) for block in blocks)))

    def _block(self, block: "Block", *, in_cell: bool) -> str:
        kind = block.kind
        if kind in ("heading", "paragraph"):
            text = re.sub(r"[ \t]+", " ", self._inlines(block.content or ())).strip()
            return f"{'#' * (block.level or 1)} {text}" if kind == "heading" and text and not in_cell else text
        if kind == "list" and block.list:
            return "\n".join(self._items(block.list, in_cell=in_cell))
        if kind == "table" and block.table:
            return self._table(block.table, in_cell=in_cell)
        if kind == "block_quote":
            quoted = self._blocks(block.blocks or (), in_cell=in_cell)
            return quoted if in_cell or self._is_slides else re.sub("(?m)^", "> ", quoted)
        return block.text or ""

    def _items(self, items: "List", *, in_cell: bool) -> Iterator[str]:
        style = items.marker
        for number, item in enumerate(items.items, items.start):
            marker = item.marker_label or ("-" if style == "bullet" else f"{numeral(number, style)}.")
            if text := self._blocks(item.blocks, in_cell=in_cell, joint="\n"):
                yield f"{marker} " + text.replace("\n", "\n  ")

    def _table(self, grid: "Table", *, in_cell: bool) -> str:
        slots = grid.grid
        if not in_cell and len(slots) == 1 and len(slots[0]) == 1 and slots[0][0].cell:  # only a frame
            return self._blocks(slots[0][0].cell.blocks, in_cell=False)
        rows: list[list[str]] = []
        for line in slots:
            row: list[str] = []
            rows.append(row)
            for column, slot in enumerate(line):
                if cell := slot.cell:
                    row.append(self._blocks(cell.blocks, in_cell=True, joint=" "))
                else:
                    row.append(repeated_below(rows[slot.origin_row or 0][column]) if slot.origin_col == column else "")
        rows = [row for row in rows if any(row)]
        return table_in_cell(rows) if in_cell else table(rows)

    def _inlines(self, inlines: Sequence["Inline"]) -> str:
        return "".join(map(self._inline, inlines)).replace("~~~~", "")

    def _inline(self, inline: "Inline") -> str:
        match inline.kind:
            case "text" | "math":
                text, style = inline.text or "", inline.style
                return (
                    f"~~{text}~~"
                    if style and style.strike and text.translate(self._spelled.stand_ins).strip()
                    else text
                )
            case "link":
                text, target = self._inlines(inline.content or ()), inline.target
                is_shown = target and target.kind == "external" and text and not target.value.startswith("data:")
                return f"[{text}]({target.value})" if target and is_shown and target.value != text else text
            case "note_ref":
                return f"[^{self._notes.get(inline.note_id or '', '?')}]"
            case "line_break":
                return "\n"
            case "checkbox":
                return f"{check_box(bool(inline.checked))} "
            case "image":
                asset = inline.source.asset_id if inline.source else None
                if asset is not None and asset not in self._seen:
                    self._seen.add(asset)
                    self._pictures.append(asset)
        return ""
