"""Finds comments where their words are not read, so that they can be named: in PPT, XLS, XLSB and huge workbooks."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator

from ...system.signatures import signature_of
from ..drafts import Part

_SLIDE_COMMENT = b"\x0f\x00\xe0\x2e"  # the head of a Comment10Container of [MS-PPT]
_CELL_NOTE = 0x001C  # a record of [MS-XLS]


def left_comments(content: bytes, *, is_package_read: bool) -> Iterator[Part]:
    signature = signature_of(content)
    if signature == "ole" and _in_streams(content):
        yield Part(label="the comments", fault="Save the file as XLSX or PPTX.")
    elif signature == "zip":
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            kinds = set(re.findall(r"(?m)^xl/.*comments?\d*\.(xml|bin)$", "\n".join(package.namelist())))
        if "bin" in kinds or (kinds and not is_package_read):
            yield Part(label="the comments", fault="Save the sheets that have them as an XLSX file of their own.")


def _in_streams(content: bytes) -> bool:
    from olefile import OleFileIO

    with OleFileIO(io.BytesIO(content)) as ole:
        if ole.exists("PowerPoint Document"):
            return _SLIDE_COMMENT in ole.openstream("PowerPoint Document").read()
        return ole.exists("Workbook") and _CELL_NOTE in _record_types(ole.openstream("Workbook").read())


def _record_types(stream: bytes) -> Iterator[int]:
    at = 0
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        yield kind
        at += 4 + length
