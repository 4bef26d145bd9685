"""A file's text in parts, as the readers give it and as it is kept: what was read, what was not, and what needs OCR."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..spec.jsons import Row, digest

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of a page as it is shown."""

Size = tuple[float, float]
"""Width and height, in points."""

NEEDS_OCR = "It is a picture, and there is no OCR. Install `perdure[ocr]`, or set PERDURE_OCR_MODEL."


@dataclass(frozen=True)
class Scan:
    """Where in a file a picture of text is."""

    page: int = 1
    box: Box | None = None
    path: tuple[int, ...] = ()  # which enclosed file, at each depth

    @property
    def id(self) -> str:
        return digest(self.page, self.box, self.path)

    @classmethod
    def of(cls, stored: Row) -> "Scan":
        return cls(stored["page"], stored["box"] and tuple(stored["box"]), tuple(stored["path"]))


@dataclass(frozen=True)
class Recognised:
    """What OCR made of a scan."""

    text: str
    fault: str | None = None  # why some or all of it was not read
    lasting: bool = True  # False if another try may go better


@dataclass(frozen=True)
class Part:
    text: str = ""
    label: str = ""  # what a person would call it, such as `page 2`
    starts_page: bool = False
    fault: str | None = None  # why the model is not given it, or not all of it
    scan: Scan | None = None  # still to be recognised; meanwhile `text` holds any stamp on it
    by_ocr: bool = False
    ocr_failed: bool = False  # and another try may go better

    @property
    def gap(self) -> str | None:
        return NEEDS_OCR if self.scan else self.fault

    def stored(self) -> dict[str, Any]:
        fields = vars(self) | {"scan": self.scan and vars(self.scan)}
        return {"unread" if name == "fault" else name: value for name, value in fields.items() if value}

    @classmethod
    def of(cls, stored: Row) -> "Part":
        fields = {"fault" if name == "unread" else name: value for name, value in stored.items()}
        fields["scan"] = Scan.of(stored["scan"]) if "scan" in stored else None
        return cls(**fields)

    def recognised(self, result: Recognised) -> "Part":
        text = result.text or self.text
        if result.text and not result.fault and "".join(result.text.split()) == "".join(self.text.split()):
            result = replace(result, fault="OCR found only the stamp on it.")
        return replace(
            self, text=text, scan=None, fault=result.fault, by_ocr=bool(result.text), ocr_failed=not result.lasting
        )


@dataclass(frozen=True)
class Enclosed:
    """A file within a file: an attachment, a member or a picture."""

    name: str
    content: bytes
    label: str
    heading: str | None = None
    is_extra: bool = False
    """The first reader passed it over. It is counted apart, from -1 down, since stored scans name files by number."""


@dataclass(frozen=True)
class Draft:
    parts: list[Part]
    notices: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # what else than the file decided the text: encoding and OCR

    @property
    def scans(self) -> list[Scan]:
        return [part.scan for part in self.parts if part.scan]

    def recognised(self, engine: str, results: Mapping[str, Recognised]) -> "Draft":
        parts = [part.recognised(results[part.scan.id]) if part.scan else part for part in self.parts]
        return Draft(parts, self.notices, [*self.settings, engine])

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"parts": [part.stored() for part in self.parts]}

    @classmethod
    def of(cls, stored: Row) -> "Draft":
        return cls(list(map(Part.of, stored["parts"])), stored["notices"], stored["settings"])
