"""XLSX: the comments on the cells of visible sheets."""

from ....system.signatures import signature_of
from ..notation import comment
from .package import Package, Spelled, attribute, words_in


def spell_out(content: bytes) -> Spelled:
    spelled = Spelled(content)
    if signature_of(content) == "zip":
        package = Package(content)
        parts = package.related("xl", "workbook.xml")
        for sheet in package.parse("xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
            if sheet.get("state", "visible") == "visible":
                for part in package.comments_of(parts.get(attribute(sheet, "id") or "", "")):
                    places = ((note, f"{sheet.get('name')}!{note.get('ref')}") for note in part.iter("{*}comment"))
                    spelled.after += [comment(words_in(note), place=place) for note, place in places]
    return spelled
