"""DOCX: raised marks, hidden text, old form fields, symbols, page headers and footers, comments and embedded files."""

import re

from ...drafts import Enclosed
from ..notation import check_box, comment, opening, raised, symbol
from .package import Element, Package, Spelled, attribute, words_in

_STORIES = ("word/document.xml", "word/footnotes.xml", "word/endnotes.xml")
_PAGE_FIELD = re.compile(r"\s*(PAGE|NUMPAGES|SECTIONPAGES)\b")


def spell_out(content: bytes) -> Spelled:
    package = Package(content)
    styles = package.parse("word/styles.xml") if b"superscript" in package.read("word/styles.xml") else ()
    raising = {attribute(style, "styleId") for style in styles if _is_raised(style.find("{*}rPr"))}
    for story in set(_STORIES) & set(package.names):
        _spell_runs(package.edit(story), raising)
    spelled = Spelled(b"")
    body, parts = package.edit(_STORIES[0]), package.related("word", "document.xml")
    spelled.note_drawings(body, parts)
    for kind, shown in (("header", spelled.before), ("footer", spelled.after)):
        margins = (
            package.parse(parts.get(attribute(link, "id") or "", "")) for link in body.iter(f"{{*}}{kind}Reference")
        )
        shown += dict.fromkeys(line for margin in margins for line in _lines(margin, raising))
    places = {
        attribute(mark, "id"): next(mark.iterancestors("{*}p"), mark) for mark in body.iter("{*}commentReference")
    }
    for note in package.parse("word/comments.xml") if places else ():
        place = places.get(attribute(note, "id"))
        if place is not None:
            spelled.after.append(comment(words_in(note), attribute(note, "author"), opening(words_in(place))))
    for name in sorted(name for name in package.names if name.startswith("word/embeddings/")):
        if any(parts.get(attribute(link, "id") or "") == name for link in body.iter("{*}OLEObject")):
            file = name.rpartition("/")[2]
            spelled.enclosed.append(Enclosed(file, package.read(name), f"embedded file {file}", f"## Embedded: {file}"))
    spelled.content = package.saved()
    return spelled


def _is_on(switch: Element) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _is_raised(properties: Element) -> bool:
    if properties is None:
        return False
    lift = attribute(properties.find("{*}position"), "val") or ""
    return attribute(properties.find("{*}vertAlign"), "val") == "superscript" or (lift.isdecimal() and int(lift) >= 5)


def _spell_runs(story: Element, raising: set[str | None]) -> None:
    for run in list(story.iter("{*}r")):
        properties = run.find("{*}rPr")
        if properties is not None and _is_on(properties.find("{*}vanish")):
            run[:] = [child for child in run if not child.tag.endswith(("}t", "}sym"))]
        elif properties is not None:
            style, font = (
                attribute(properties.find("{*}rStyle"), "val"),
                attribute(properties.find("{*}rFonts"), "ascii"),
            )
            for text in run.iterfind("{*}t"):
                if _is_raised(properties) or (style and style in raising):
                    text.text = raised(text.text or "")
                elif font and font.startswith(("Wingdings", "Symbol")):
                    text.text = "".join(symbol(font, char) or char for char in text.text or "")
    for sign in list(story.iter("{*}sym", "{*}noBreakHyphen", "{*}ptab")):
        code = attribute(sign, "char")
        shown = "-" if sign.tag.endswith("Hyphen") else " "
        if code and re.fullmatch(r"[0-9A-Fa-f]{1,4}", code):
            shown = symbol(attribute(sign, "font") or "", chr(int(code, 16))) or " "
        sign.getparent().replace(sign, _text(sign, shown))
    for field in list(story.iter("{*}ffData")):
        if shown := _field_value(field):
            run = field.getparent().getparent()
            added = run.makeelement(run.tag)
            run.addprevious(added)
            added.append(_text(run, shown))


def _text(beside: Element, text: str) -> Element:
    element = beside.makeelement(
        beside.tag.rpartition("}")[0] + "}t", {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
    )
    element.text = text
    return element


def _field_value(field: Element) -> str | None:
    box = field.find("{*}checkBox")
    if box is not None:
        state = box.find("{*}checked")
        return f" {check_box(_is_on(box.find('{*}default') if state is None else state))} "
    choice = field.find("{*}ddList")
    if choice is not None:
        entries = [attribute(entry, "val") for entry in choice.iterfind("{*}listEntry")]
        chosen = int(attribute(choice.find("{*}result"), "val") or attribute(choice.find("{*}default"), "val") or 0)
        return entries[chosen] if 0 <= chosen < len(entries) else None
    return None


def _lines(margin: Element, raising: set[str | None]) -> list[str]:
    """Without those that only count the pages."""
    _spell_runs(margin, raising)
    lines = []
    for paragraph in margin.iter("{*}p"):
        own = (
            each for each in paragraph.iter("{*}t", "{*}tab", "{*}br") if next(each.iterancestors("{*}p")) is paragraph
        )
        line = " ".join("".join(each.text or " " for each in own).split())
        fields = [code.text or "" for code in paragraph.iter("{*}instrText")]
        fields += [attribute(code, "instr") or "" for code in paragraph.iter("{*}fldSimple")]
        if line and not (
            any(map(_PAGE_FIELD.match, fields)) and re.fullmatch(r"[^\d]{0,8}\d+([^\d]{1,6}\d+)?\W*", line)
        ):
            lines.append(line)
    return lines
