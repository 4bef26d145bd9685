"""Which reader a file gets, and the way down into the files that it encloses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, Literal

from ...spec.errors import Unreadable
from ...spec.limits import FileLimits
from ...system.charsets import decode, unless_unicode
from ...system.parser_process import PICTURE_SUFFIXES, WORKBOOK_SUFFIXES, check_size, past_limit, suffix_of
from ...system.signatures import signature_of
from ..archives import enclosed_in_zip
from ..drafts import Draft, Enclosed, Part
from .hypertext import html_text
from .mail import is_mail, read_mail, read_mailbox, read_outlook, read_winmail
from .office import read_office
from .pdf import read_pdf
from .pictures import read_picture

Format = Literal[
    "text", "html", "pdf", "office", "picture", "mail", "mailbox", "outlook", "winmail", "zip", "unsupported"
]

_OFFICE = ".doc .docx .docm .dot .dotx .dotm .rtf .odt .ott .ppt .pptx .pptm .pps .ppsx .potx .odp .epub .xltx"
_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys([*_OFFICE.split(), *WORKBOOK_SUFFIXES], "office"),
    **dict.fromkeys([*PICTURE_SUFFIXES, ".emf", ".wmf"], "picture"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "mail"),
    **dict.fromkeys((".pages", ".gz", ".tar", ".7z", ".rar", ".heic", ".mp3", ".mp4", ".wav", ".pst"), "unsupported"),
    ".pdf": "pdf",
    ".mbox": "mailbox",
    ".msg": "outlook",
    ".zip": "zip",
}
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|table|head|body|meta)\b", re.IGNORECASE)
_OUTLOOK_STREAM = "__properties_version1.0".encode("utf-16-le")


def format_by_name(name: str) -> Format:
    return _BY_SUFFIX.get(suffix_of(name), "text")


def format_of(name: str, content: bytes) -> Format:
    """What a file holds outranks what it is called: many a `.doc` is RTF, and many an `.xls` a web page."""
    named = format_by_name(name)
    match signature_of(content):
        case "pdf":
            return "pdf"
        case "picture":
            return "picture"
        case "ole":
            return "outlook" if named != "office" and _OUTLOOK_STREAM in content else "office"
        case "zip" if named != "unsupported":
            return "zip" if named == "zip" else "office"
        case "rtf":
            return "office"
        case "winmail":
            return "winmail"
    if named in ("text", "office", "outlook") and is_mail(content, must_be_encoded=named == "text"):
        return "mail"
    return "html" if named == "office" and _HTML.match(content) else named


def _read(
    name: str, content: bytes, limits: FileLimits, encoding: str | None, notices: list[str]
) -> Iterator[Part | Enclosed]:
    check_size(name, len(content), limits)
    kind = format_of(name, content)
    match kind:
        case "text" | "html":
            text, guessed = decode(name, content, unless_unicode(encoding, content), is_html=kind == "html")
            notices += guessed
            return iter([Part(html_text(name, text, limits) if kind == "html" else text)])
        case "pdf":
            return read_pdf(name, content)
        case "office":
            return read_office(name, content, limits, notices)
        case "picture":
            return read_picture(name, content, limits)
        case "mail":
            return read_mail(name, content, limits)
        case "mailbox":
            return read_mailbox(content)
        case "outlook":
            return read_outlook(name, content, limits)
        case "winmail":
            return read_winmail(name, content, limits)
        case "zip":
            return enclosed_in_zip(name, content, limits, encoding, notices)
        case "unsupported":
            advice = "Save it as PDF, DOCX or text, or pack it as a ZIP."
            raise Unreadable("unsupported", f"{name}: {suffix_of(name)} files are not read. {advice}")


def _numbered(read: Iterator[Part | Enclosed]) -> Iterator[tuple[int, Part | Enclosed]]:
    """Each enclosed file with the number that a scan's path has for it."""
    usual, extra = count(), count(-1, -1)
    for found in read:
        yield (next(extra if found.is_extra else usual) if isinstance(found, Enclosed) else 0), found


class _Walk:
    def __init__(self, name: str, limits: FileLimits, encoding: str | None) -> None:
        self._name, self._limits, self._encoding = name, limits, encoding
        self._files = self._bytes = 0

    def draft(self, name: str, content: bytes, path: tuple[int, ...] = ()) -> Draft:
        draft = Draft([])
        for number, found in _numbered(_read(name, content, self._limits, self._encoding, draft.notices)):
            if isinstance(found, Part):
                draft.parts.append(replace(found, scan=replace(found.scan, path=path)) if found.scan else found)
                continue
            self._files, self._bytes = self._files + 1, self._bytes + len(found.content)
            self._check_totals()
            inner = self._enclosed(found, (*path, number))
            draft.parts.extend([Part(found.heading)] if found.heading else [])
            draft.parts.extend(replace(p, label=_within(found, p.label), starts_page=False) for p in inner.parts)
            draft.notices.extend(f"holds {found.label}, which {notice}" for notice in inner.notices)
        return draft

    def _check_totals(self) -> None:
        if self._files > self._limits.max_archive_files:
            raise past_limit(self._name, self._limits, "max_archive_files", "holds more than {} files")
        if self._bytes > self._limits.max_unpacked_bytes:
            raise past_limit(self._name, self._limits, "max_unpacked_bytes", "unpacks to more than {} bytes")

    def _enclosed(self, file: Enclosed, path: tuple[int, ...]) -> Draft:
        """A fault in an enclosed file makes that file unread, and the outer one is still read."""
        try:
            if len(path) > self._limits.max_archive_depth:
                raise past_limit(file.name, self._limits, "max_archive_depth", "lies more than {} files deep")
            return self.draft(file.name, file.content, path) if file.content else Draft([])
        except MemoryError:
            raise
        except Unreadable as error:
            self._check_totals()
            return Draft([Part(fault=str(error))])
        except Exception as error:
            return Draft([Part(fault=f"{file.name} is damaged ({type(error).__name__}).")])


def _within(file: Enclosed, label: str) -> str:
    return file.label if label in ("", "the picture") else f"{label} of {file.label}"


def read_whole(name: str, content: bytes, limits: FileLimits, encoding: str | None) -> Draft:
    return replace(_Walk(name, limits, encoding).draft(name, content), settings=[encoding] if encoding else [])


def read_stored(name: str, content: bytes, limits: FileLimits, encoding: str | None) -> dict[str, Any]:
    return read_whole(name, content, limits, encoding).stored()


def enclosed_in(name: str, content: bytes, limits: FileLimits) -> Iterator[tuple[int, Enclosed]]:
    """Each with its number in a path."""
    read = _numbered(_read(name, content, limits, None, []))
    return ((number, found) for number, found in read if isinstance(found, Enclosed))


def descend(name: str, content: bytes, limits: FileLimits, path: tuple[int, ...]) -> tuple[str, bytes]:
    """The name and content of the enclosed file that a scan's path leads to."""
    for number in path:
        file = next((found for at, found in enclosed_in(name, content, limits) if at == number), None)
        if file is None:
            raise Unreadable("no_such_page", f"{name} encloses no file with the number {number}.")
        name, content = file.name, file.content
    return name, content
