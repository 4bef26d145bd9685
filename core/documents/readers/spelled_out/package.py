"""What the edits share: their result, and the XML parts of a ZIP package."""

import io
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from typing import Any

from ...drafts import Enclosed, Size

SLIDE_BREAK = "\ue9a1"  # a private character, before a slide's title of ours
_EMU = 12_700  # Office's units of length in a point
Element = Any  # lxml has no types of its own


@dataclass
class Spelled:
    content: bytes
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    stand_ins: dict[int, str] = field(default_factory=dict)  # for `str.translate`, where a file had no room for more
    enclosed: list[Enclosed] = field(default_factory=list)
    picture_sizes: dict[str, Size] = field(default_factory=dict)  # by part, where it is shown largest

    def note_picture(self, part: str, size: Size) -> None:
        self.picture_sizes[part] = max(size, self.picture_sizes.get(part, size))

    def note_drawings(self, root: Element, parts: dict[str, str]) -> None:
        """The pictures of a Word story or a slide, with the `parts` that it refers to."""
        for blip in root.iter("{*}blip"):
            frames = blip.iterancestors("{*}pic", "{*}inline", "{*}anchor")
            extents = (extent for frame in frames for extent in frame.xpath("*[@cx] | */*/*[@cx]"))
            extent, part = next(extents, None), parts.get(attribute(blip, "embed") or "")
            if part and extent is not None and (extent.get("cx") + extent.get("cy", "-")).isdecimal():
                self.note_picture(part, (int(extent.get("cx")) / _EMU, int(extent.get("cy")) / _EMU))


class Package:
    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._opened: dict[str, Element] = {}
        self.names = dict.fromkeys(self._zip.namelist())  # in order, and each once

    def read(self, name: str) -> bytes:
        return self._zip.read(name) if name in self.names else b""

    def parse(self, name: str) -> Element:
        from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True, remove_comments=True)
        try:
            return etree.fromstring(self.read(name) or b"<missing/>", parser)
        except etree.XMLSyntaxError as error:
            if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
                raise MemoryError from None
            if "Excessive depth" in str(error):
                raise RecursionError from None
            raise

    def edit(self, name: str) -> Element:
        if name not in self._opened:
            self._opened[name] = self.parse(name)
        return self._opened[name]

    def related(self, folder: str, part: str) -> dict[str, str]:
        """The names of the parts that one refers to, by the ids that it uses for them."""
        targets = {link.get("Id"): link.get("Target", "") for link in self.parse(f"{folder}/_rels/{part}.rels")}
        return {key: posixpath.normpath(posixpath.join(folder, to)).lstrip("/") for key, to in targets.items()}

    def comments_of(self, name: str) -> list[Element]:
        """The parts that hold the comments on a slide or a sheet."""
        linked = self.related(*posixpath.split(name)).values()
        return [self.parse(part) for part in linked if re.search(r"/(modernC|c)omment[^/]*\.xml$", part)]

    def saved(self) -> bytes:
        from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as package:
            for name in self.names:
                is_edited = name in self._opened
                package.writestr(
                    name, etree.tostring(self._opened[name], encoding="utf-8") if is_edited else self.read(name)
                )
        return file.getvalue()


def attribute(element: Element, name: str) -> str | None:
    """By its local name, in whichever namespace."""
    if element is None:
        return None
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), None)


def words_in(element: Element) -> str:
    """Of Office's XML, where text stands in `t` elements, and paragraphs are `p`."""
    return "".join(" " if each.tag.endswith("}p") else each.text or "" for each in element.iter("{*}p", "{*}t"))


def put_text(element: Element, text: str) -> None:
    """In place of an element that stands within text."""
    parent, before = element.getparent(), element.getprevious()
    if before is None:
        parent.text = (parent.text or "") + text + (element.tail or "")
    else:
        before.tail = (before.tail or "") + text + (element.tail or "")
    parent.remove(element)
