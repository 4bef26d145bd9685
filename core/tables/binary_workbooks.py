"""The number formats of an XLSB file's cells, which calamine does not give. The records are those of [MS-XLSB]."""

import posixpath
import struct
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_ROW, _PACKED_NUMBER, _NUMBER, _FORMULA_NUMBER = 0, 2, 5, 9
_FORMAT, _STYLE, _CELL_STYLES = 44, 47, 617
_PROPERTIES, _SHEET = 153, 156


def styles_of(package: zipfile.ZipFile) -> list[tuple[int, str | None]]:
    """For each cell style, its format's id and, unless that is built in, its code."""
    codes: dict[int, str] = {}
    format_ids: list[int] = []
    for kind, body in _records(package.read("xl/styles.bin")):
        if kind == _FORMAT:
            codes[_whole(body[:2])] = _text(body, 2)[0]
        elif kind == _CELL_STYLES:
            format_ids = []  # those before were named styles
        elif kind == _STYLE:
            format_ids.append(_whole(body[2:4]))
    return [(format_id, codes.get(format_id)) for format_id in format_ids]


def counts_from_1904(package: zipfile.ZipFile) -> bool:
    return any(kind == _PROPERTIES and body[0] & 1 for kind, body in _records(package.read("xl/workbook.bin")))


def numbers_of(package: zipfile.ZipFile, title: str) -> Iterator[tuple[int, int, int, float]]:
    """The row, column, style and value of each number in a sheet."""
    row = 0
    for kind, body in _records(package.read(_part_of(package, title))):
        if kind == _ROW:
            row = _whole(body[:4])
        elif kind == _PACKED_NUMBER:
            yield row, _whole(body[:4]), _whole(body[4:7]), _unpacked(body[8:12])
        elif kind in (_NUMBER, _FORMULA_NUMBER):
            yield row, _whole(body[:4]), _whole(body[4:7]), struct.unpack_from("<d", body, 8)[0]


def _part_of(package: zipfile.ZipFile, title: str) -> str:
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.bin.rels"))
    targets = {each.get("Id"): each.get("Target", "") for each in links}
    parts: dict[str, str] = {}
    for kind, body in _records(package.read("xl/workbook.bin")):
        if kind == _SHEET:
            link, end = _text(body, 8)
            parts[_text(body, end)[0]] = targets.get(link, "")
    return posixpath.normpath(posixpath.join("xl", parts[title])).lstrip("/")


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(part):
        kind, at = _seven_bits_at_a_time(part, at)
        size, at = _seven_bits_at_a_time(part, at)
        yield kind, part[at : at + size]
        at += size


def _seven_bits_at_a_time(part: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for place, byte in enumerate(part[at : at + 4]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    return number, len(part)


def _whole(content: bytes) -> int:
    return int.from_bytes(content, "little")


def _text(body: bytes, at: int) -> tuple[str, int]:
    """And where it ends."""
    end = at + 4 + 2 * _whole(body[at : at + 4])
    return body[at + 4 : end].decode("utf-16-le", "replace"), end


def _unpacked(content: bytes) -> float:
    """30 bits of an integer or of the start of a float, one bit that says which, and one that divides by 100."""
    bits = int.from_bytes(content, "little", signed=True)
    value = float(bits >> 2) if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return value / 100 if bits & 1 else value
