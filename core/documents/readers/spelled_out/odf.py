"""OpenDocument: raised marks, hidden text and sheets, comments, form fields, and page headers and footers."""

import re

from ..notation import check_box, comment, opening, raised, symbol
from .package import Element, Package, Spelled, attribute, put_text

_POINTS = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1}


def spell_out(content: bytes) -> Spelled:
    package = Package(content)
    body, styles = package.edit("content.xml"), package.parse("styles.xml")
    looks = {attribute(style, "name"): style for root in (styles, body) for style in root.iter("{*}style")}
    notes = [(note, note.getparent()) for note in body.iter("{*}annotation")]
    for unseen in list(body.iter("{*}annotation", "{*}page-number")):
        put_text(unseen, "")
    for span in list(body.iter("{*}span", "{*}table")):
        look = looks.get(attribute(span, "style-name"))
        if look is not None:
            _spell_span(span, look)
    boxes = {attribute(box, "id"): box for box in body.iter("{*}checkbox", "{*}radio")}
    for field in list(body.iter("{*}fieldmark", "{*}control")):
        box = boxes.get(attribute(field, "control"))
        if box is not None:
            is_ticked = attribute(box, "current-state") == "checked" or attribute(box, "current-selected") == "true"
            put_text(field, f" {check_box(is_ticked)} {attribute(box, 'label') or ''} ")
        elif shown := _field_value(field):
            put_text(field, shown)
    spelled = Spelled(package.saved())
    for picture in body.iter("{*}image"):
        width, height = (_points(attribute(picture.getparent(), side)) for side in ("width", "height"))
        if width and height:
            spelled.note_picture(attribute(picture, "href") or "", (width, height))
    if body.find("{*}body/{*}text") is not None:
        for kind, shown in (("header", spelled.before), ("footer", spelled.after)):
            margins = styles.iter(f"{{*}}{kind}", f"{{*}}{kind}-first", f"{{*}}{kind}-left")
            shown += dict.fromkeys(filter(None, (_line(line) for margin in margins for line in margin.iter("{*}p"))))
    for note, place in notes:
        if any(above is body for above in place.iterancestors()):  # not hidden
            text = " ".join(map(_line, note.iter("{*}p")))
            spelled.after.append(comment(text, note.findtext("{*}creator"), opening("".join(place.itertext()))))
    return spelled


def _points(length: str | None) -> float | None:
    found = re.fullmatch(r"(\d+(?:\.\d*)?)(in|cm|mm|pt)", length or "")
    return float(found[1]) * _POINTS[found[2]] if found else None


def _spell_span(span: Element, look: Element) -> None:
    letters = look.find("{*}text-properties")
    position, font = attribute(letters, "text-position") or "0", attribute(letters, "font-name") or ""
    if attribute(letters, "display") == "none" or attribute(look.find("{*}table-properties"), "display") == "false":
        put_text(span, "")
    elif span.text and position[0] not in "-0" and not position.startswith("sub"):
        span.text = raised(span.text)
    elif span.text:
        span.text = "".join(symbol(font, char) or char if "\uf000" <= char <= "\uf0ff" else char for char in span.text)


def _field_value(field: Element) -> str | None:
    kind = attribute(field, "type") or ""
    pairs = [(attribute(param, "name"), attribute(param, "value")) for param in field]
    if kind.endswith("FORMCHECKBOX"):
        return f" {check_box(('Checkbox_Checked', 'true') in pairs)} "
    entries = {str(at): value for at, value in enumerate(v for name, v in pairs if name == "Dropdown_ListEntry")}
    chosen = entries.get(dict(pairs).get("Dropdown_Selected") or "0")
    return f" {chosen}" if chosen else None


def _line(paragraph: Element) -> str:
    for gap in list(paragraph.iter("{*}tab", "{*}s", "{*}line-break", "{*}page-number", "{*}page-count")):
        put_text(gap, " ")
    return " ".join("".join(paragraph.itertext()).split())
