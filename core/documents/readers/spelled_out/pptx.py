"""PPTX: where each slide begins, which are hidden, raised marks and comments."""

import posixpath

from ..notation import comment, raised
from .package import SLIDE_BREAK, Package, Spelled, words_in

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def spell_out(content: bytes) -> Spelled:
    package = Package(content)
    parts, spelled = package.related("ppt", "presentation.xml"), Spelled(b"")
    for number, entry in enumerate(package.parse("ppt/presentation.xml").iterfind("{*}sldIdLst/{*}sldId"), 1):
        name = parts.get(entry.get(_LINK), "")
        slide = package.edit(name)
        spelled.note_drawings(slide, package.related(*posixpath.split(name)))
        for note in (note for part in package.comments_of(name) for note in part):
            spelled.after.append(comment(note.findtext("{*}text") or words_in(note), place=f"slide {number}"))
        for run in slide.iter("{*}r"):
            properties, text = run.find("{*}rPr"), run.find("{*}t")
            if properties is not None and text is not None and properties.get("baseline", "0")[:1] not in "-0":
                text.text = raised(text.text or "")
        shapes = slide.find("{*}cSld/{*}spTree")
        if shapes is not None:
            own = shapes.tag.removesuffix("spTree")
            inner = shapes.makeelement(f"{own}sp")
            shapes.insert(0, inner)
            for tag in (f"{own}txBody", f"{_DRAWING}p", f"{_DRAWING}r", f"{_DRAWING}t"):
                inner.append(inner.makeelement(tag))
                inner = inner[0]
            inner.text = f"{SLIDE_BREAK}Slide {number}" + (", hidden" if slide.get("show") in ("0", "false") else "")
    spelled.content = package.saved()
    return spelled
