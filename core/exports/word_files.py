"""Markdown as a Word document. The same text and pictures give the same bytes."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.image.exceptions import UnrecognizedImageError
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ..spec.extras import require_extra

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_ALIGNMENTS = {"text-align:right": WD_ALIGN_PARAGRAPH.RIGHT, "text-align:center": WD_ALIGN_PARAGRAPH.CENTER}
_WIDTH, _HEIGHT, _INDENT = Inches(6.3), Inches(8.5), Inches(0.25)
_MAX_COLUMNS = 63  # Word opens no wider table


def _parse(markdown: str) -> SyntaxTreeNode:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
    return SyntaxTreeNode(parser.parse(_NOT_XML.sub(" ", markdown)))


def _artifact(image: SyntaxTreeNode) -> str | None:
    source = str(image.attrs["src"])
    return None if re.match(r"\w+:|//", source) else unquote(source).removeprefix("./")


def pictures_in(markdown: str) -> list[str]:
    """The names of the artifacts that the text shows. A picture on the web stays a link, and is not fetched."""
    images = (node for node in _parse(markdown).walk() if node.type == "image") if "![" in markdown else ()
    return list(dict.fromkeys(filter(None, map(_artifact, images))))


def write_word(markdown: str, pictures: Mapping[str, bytes]) -> bytes:
    """Raises ValueError for what Word cannot hold."""
    writer = _WordWriter(pictures)
    writer.blocks(_parse(markdown))
    saved, undated = io.BytesIO(), io.BytesIO()
    writer.document.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()


class _WordWriter:
    def __init__(self, pictures: Mapping[str, bytes]) -> None:
        self.document, self._pictures = docx.Document(), pictures
        about, section = self.document.core_properties, self.document.sections[0]
        about.author = about.comments = ""
        section.left_margin = section.right_margin = Inches(1.1)
        self._styles = {style.name: style.style_id for style in self.document.styles}
        self._body: Any = self.document.element.body
        self._end = self._body.sectPr

    def _paragraph(self, style: str | None = None, depth: int = 0) -> Paragraph:
        # python-docx searches the whole body for its end, and all styles for a name, at every paragraph.
        element: Any = OxmlElement("w:p")
        self._end.addprevious(element)
        element.style = style and self._styles[style]
        paragraph = Paragraph(element, self.document)
        if depth:
            paragraph.paragraph_format.left_indent = _INDENT * depth
        return paragraph

    def blocks(self, parent: SyntaxTreeNode, style: str | None = None, depth: int = 0, skip: int = 0) -> None:
        for node in parent.children[skip:]:
            match node.type:
                case "heading":
                    self._inline(self._paragraph(f"Heading {node.tag[1]}"), node)
                case "paragraph":
                    self._inline(self._paragraph(style, depth), node)
                case "bullet_list" | "ordered_list":
                    self._list(node, depth + 1)
                case "blockquote":
                    self.blocks(node, "Quote", depth + 1)
                case "fence" | "code_block":
                    self._run(self._paragraph(None, depth + 1), node.content.rstrip("\n"), {"code_inline"})
                case "table":
                    self._table(node)
                case _:
                    self._paragraph()

    def _list(self, node: SyntaxTreeNode, depth: int) -> None:
        style, number = ("List Number" if node.type == "ordered_list" else "List Bullet"), None
        if node.type == "ordered_list":  # each list counts by itself
            numbering: Any = self.document.part.numbering_part.element
            usual = self.document.styles[style].element.pPr.numPr.numId.val
            number = numbering.add_num(numbering.num_having_numId(usual).abstractNumId.val)
            number.add_lvlOverride(ilvl=0).add_startOverride(int(node.attrs.get("start", 1)))
        for item in node.children:
            paragraph = self._paragraph(style, depth)
            paragraph.paragraph_format.first_line_indent = -_INDENT
            if number is not None:
                place = paragraph._p.get_or_add_pPr().get_or_add_numPr()  # pyright: ignore[reportAttributeAccessIssue]
                place.get_or_add_ilvl().val, place.get_or_add_numId().val = 0, number.numId
            if has_text := bool(item.children) and item.children[0].type == "paragraph":
                self._inline(paragraph, item.children[0])
            self.blocks(item, None, depth, skip=has_text)

    def _table(self, node: SyntaxTreeNode) -> None:
        rows = [row for part in node.children for row in part.children]
        width = len(rows[0].children)
        if width > _MAX_COLUMNS:
            raise ValueError(f"A table in Word has at most {_MAX_COLUMNS} columns, not {width}. Use write_table.")
        table = self.document.add_table(len(rows), width, "Table Grid")
        table._tbl.tr_lst[0].get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
        for row, element in zip(rows, table._tbl.tr_lst, strict=True):
            for cell, place in zip(row.children, element.tc_lst, strict=True):
                paragraph = _Cell(place, table).paragraphs[0]
                if alignment := _ALIGNMENTS.get(str(cell.attrs.get("style"))):
                    paragraph.alignment = alignment
                self._inline(paragraph, cell, {"strong"} if cell.type == "th" else set())
        self._paragraph()

    def _inline(self, paragraph: Paragraph, parent: SyntaxTreeNode, marks: set[str] | None = None) -> None:
        marks = marks or set()
        for node in parent.children:
            match node.type:
                case "text":
                    self._run(paragraph, _LINE_BREAK.sub("\n", node.content), marks)
                case "code_inline":
                    self._run(paragraph, node.content, marks | {node.type})
                case "softbreak" | "hardbreak":  # models put an address or a signature on lines of its own
                    self._run(paragraph, "\n", marks)
                case "image" if name := _artifact(node):
                    self._picture(paragraph, name, node.content)
                case "image" | "link":
                    self._link(paragraph, node, marks)
                case _:
                    self._inline(paragraph, node, marks | {node.type})

    def _run(self, paragraph: Paragraph, text: str, marks: set[str]) -> None:
        if not text:
            return
        run = paragraph.add_run(_NOT_XML.sub(" ", text))
        for mark, look in (("strong", "bold"), ("em", "italic"), ("s", "strike"), ("link", "underline")):
            if mark in marks:
                setattr(run.font, look, True)
        if "link" in marks:
            run.font.color.rgb = RGBColor(0x05, 0x63, 0xC1)
        if "code_inline" in marks:
            run.font.name, run.font.size = "Courier New", Pt(9.5)

    def _link(self, paragraph: Paragraph, node: SyntaxTreeNode, marks: set[str]) -> None:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if urlsplit(address).scheme not in ("http", "https", "mailto"):
            self._inline(paragraph, node, marks)
            return
        before = len(paragraph._p.get_or_add_pPr().getparent())
        self._inline(paragraph, node, marks | {"link"})
        if not node.children:
            self._run(paragraph, address, marks | {"link"})
        target = paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
        link = OxmlElement("w:hyperlink", {qn("r:id"): target})
        link.extend(paragraph._p[before:])
        paragraph._p.append(link)

    def _picture(self, paragraph: Paragraph, name: str, description: str) -> None:
        content = self._pictures[name]
        if name.lower().endswith(".svg"):
            content = _rasterised(name, content)
        try:
            shape = paragraph.add_run().add_picture(io.BytesIO(content))
        except UnrecognizedImageError:
            raise ValueError(f"'{name}' is no picture. Show a chart that write_chart saved.") from None
        scale = min(1, _WIDTH / shape.width, _HEIGHT / shape.height)
        shape.width, shape.height = round(shape.width * scale), round(shape.height * scale)  # pyright: ignore[reportAttributeAccessIssue]
        shape._inline.docPr.set("descr", _NOT_XML.sub(" ", description))


def _rasterised(name: str, svg: bytes) -> bytes:
    require_extra("An SVG picture in a Word file", "charts")
    import matplotlib
    import resvg_py

    text = svg.decode(errors="replace")
    # The renderer would put any picture on this machine that the drawing names into the document.
    if re.search(r"<(?:[\w.-]+:)?(?:image|feImage)\b|<!ENTITY", text):
        raise ValueError(f"'{name}' takes in other files, so it cannot go into a document.")
    fonts = [str(Path(matplotlib.get_data_path(), "fonts", "ttf"))]
    return resvg_py.svg_to_bytes(text, background="white", width=1350, dpi=96, font_dirs=fonts)
