"""Word 97 to 2003: deleted and hidden text, raised marks, form fields, text boxes, and page headers and footers.

Its text cannot grow in place. So a character is overwritten by one that the document does not use, which stands in for
what is to be shown. The structures are those of [MS-DOC].
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..notation import check_box, comment, raised, symbol
from .package import Spelled

_DELETED, _HIDDEN, _POSITION, _SYMBOL, _DATA_AT = 0x0800, 0x083C, 0x2A48, 0x6A09, 0x6A03
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_PAGE = 512
_CONTROL = re.compile("[\0-\x1f]")
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]|\x15")


@dataclass(frozen=True)
class _Piece:
    """A stretch of the text, in the main stream."""

    start: int
    end: int
    width: int  # of a character, in bytes

    @property
    def encoding(self) -> str:
        return "cp1252" if self.width == 1 else "utf-16-le"


def spell_out(content: bytes) -> Spelled:
    from olefile import OleFileIO

    damage = OSError, struct.error, IndexError, ValueError  # the parser proper will say what is wrong
    file = io.BytesIO(content)
    with suppress(*damage), OleFileIO(file, write_mode=True) as ole:
        main = bytearray(ole.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<H6xH", main, 2)
        if version < 0xC0 or flags & 0x100:  # older than Word 97, or encrypted
            return Spelled(content)
        tables = ole.openstream("1Table" if flags & 0x200 else "0Table").read()
        document = _Document(main, tables, ole.openstream("Data").read() if ole.exists("Data") else b"")
        document.spell_runs()
        ole.write_stream("WordDocument", bytes(main))
        return Spelled(file.getvalue(), *document.margins_and_boxes(), document.stand_ins)
    return Spelled(content)


class _Document:
    def __init__(self, main: bytearray, tables: bytes, data: bytes) -> None:
        self._main, self._tables, self._data = main, tables, data
        self._pieces = list(self._read_pieces())
        used = set(self._text())
        self._unused = [
            char for char in map(chr, range(0xFF, 0xBF, -1)) if char not in used and char.swapcase() not in used
        ]
        self._chosen: dict[str, str] = {}

    @property
    def stand_ins(self) -> dict[int, str]:
        return {ord(char): shown for shown, char in self._chosen.items()}

    def _table(self, index: int) -> bytes:
        start, size = struct.unpack_from("<II", self._main, 154 + 8 * index)
        return self._tables[start : start + size]

    def _read_pieces(self) -> Iterator[_Piece]:
        table, at = self._table(33), 0
        while table[at] == 1:
            at += 3 + struct.unpack_from("<H", table, at + 1)[0]
        count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
        places = struct.unpack_from(f"<{count + 1}I", table, at + 5)
        for index in range(count):
            (offset,) = struct.unpack_from("<I", table, at + 5 + 4 * (count + 1) + 8 * index + 2)
            start, width = ((offset & 0x3FFFFFFF) // 2, 1) if offset & 0x40000000 else (offset, 2)
            yield _Piece(start, start + width * (places[index + 1] - places[index]), width)

    def _chars(self, piece: _Piece, start: int, end: int) -> str:
        """One for each place, so the halves of a character beyond 16 bits stay two."""
        stretch = self._main[start:end]
        return (
            stretch.decode("cp1252", "replace")
            if piece.width == 1
            else "".join(map(chr, memoryview(stretch).cast("H")))
        )

    def _text(self) -> str:
        return "".join(self._chars(piece, piece.start, piece.end) for piece in self._pieces)

    def _runs(self) -> Iterator[tuple[int, int, dict[int, bytes]]]:
        table = self._table(12)
        count = (len(table) - 4) // 8
        for number in struct.unpack_from(f"<{count}I", table, 4 * (count + 1)):
            page = bytes(self._main[number * _PAGE : (number + 1) * _PAGE])
            runs = page[-1]
            places = struct.unpack_from(f"<{runs + 1}I", page)
            for index, half in enumerate(page[4 * (runs + 1) : 4 * (runs + 1) + runs]):
                if half:
                    yield (
                        places[index],
                        places[index + 1],
                        _properties(page[2 * half + 1 : 2 * half + 1 + page[2 * half]]),
                    )

    def spell_runs(self) -> None:
        for start, end, properties in self._runs():
            if properties.keys() & {_DELETED, _HIDDEN, _POSITION, _SYMBOL, _DATA_AT}:
                for piece in self._pieces:
                    first, last = max(start, piece.start), min(end, piece.end)
                    if first < last:
                        self._spell(piece, first, self._chars(piece, first, last), properties)

    def _spell(self, piece: _Piece, start: int, text: str, properties: dict[int, bytes]) -> None:
        is_unseen = any(properties.get(switch, b"\0")[0] & 1 for switch in (_DELETED, _HIDDEN))
        if _DATA_AT in properties and "\x01" in text:
            field = self._main.rfind("\x13".encode(piece.encoding), max(piece.start, start - 60), start + piece.width)
            value = self._field_value(int.from_bytes(properties[_DATA_AT], "little"))
            close = self._main.find("\x15".encode(piece.encoding), start, start + 4 * piece.width)
            if value and 0 <= field < close:
                for at in range(field, close + 1, piece.width):
                    self._put(piece, at, value if at == field else "")
            return
        for index, char in enumerate(text):
            shown = char
            if char >= " " and is_unseen:
                shown = ""
            elif _SYMBOL in properties and char == "(":
                shown = symbol("Wingdings", chr(properties[_SYMBOL][2])) or char
            elif properties.get(_POSITION) == b"\1" and any(map(str.isdigit, text)):
                shown = raised(char + "0")[0]
            if shown != char:
                self._put(piece, start + index * piece.width, shown)

    def _put(self, piece: _Piece, at: int, shown: str) -> None:
        if shown not in self._chosen and self._unused:
            self._chosen[shown] = self._unused.pop()
        if char := self._chosen.get(shown):
            self._main[at : at + piece.width] = char.encode(piece.encoding)

    def _field_value(self, at: int) -> str | None:
        """Of a check box or a list to choose from."""
        at += 68
        if self._data[at : at + 4] != b"\xff" * 4:
            return None
        bits, name_chars = struct.unpack_from("<H4xH", self._data, at + 4)
        kind, chosen = bits & 3, bits >> 2 & 31
        at += 14 + 2 * name_chars
        chosen = struct.unpack_from("<H", self._data, at)[0] if chosen == 25 else chosen
        if kind != 2:
            return f" {check_box(chosen == 1)} " if kind == 1 else None
        at += 2
        for _ in range(5):  # its format, two help texts and two macros
            at += 4 + 2 * struct.unpack_from("<H", self._data, at)[0]
        at += 6
        for _ in range(chosen):
            at += 2 + 2 * struct.unpack_from("<H", self._data, at)[0]
        return self._data[at + 2 : at + 2 + 2 * struct.unpack_from("<H", self._data, at)[0]].decode(
            "utf-16-le", "replace"
        )

    def margins_and_boxes(self) -> tuple[list[str], list[str]]:
        """The stories that follow the body and its notes: page headers and footers, then text boxes and comments."""
        body, notes, margins, _, comments, endnotes, boxes, margin_boxes = struct.unpack_from("<8I", self._main, 76)
        text = self._text()[body + notes :]
        boxes_at = margins + comments + endnotes
        in_margins = self._lines(text[:margins])
        in_boxes = self._lines(text[boxes_at : boxes_at + boxes])
        in_margin_boxes = self._lines(text[boxes_at + boxes : boxes_at + boxes + margin_boxes])
        remarks = self._shown(text[margins : margins + comments]).split("\x05")
        after = dict.fromkeys([*in_boxes, *_without_page_numbers(in_margin_boxes)])
        return _without_page_numbers(in_margins), [*after, *(comment(_CONTROL.sub(" ", each)) for each in remarks)]

    def _shown(self, story: str) -> str:
        return _FIELD_CODE.sub("", story).translate(self.stand_ins)

    def _lines(self, story: str) -> list[str]:
        """Each once."""
        lines = (" ".join(_CONTROL.sub(" ", line).split()) for line in self._shown(story).split("\r"))
        return list(dict.fromkeys(filter(None, lines)))


def _without_page_numbers(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.isdigit()]


def _properties(listed: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 2 < len(listed):
        code = int.from_bytes(listed[at : at + 2], "little")
        size = _OPERAND_BYTES[code >> 13] or listed[at + 2] + 1
        found[code] = listed[at + 2 : at + 2 + size].ljust(size, b"\0")
        at += 2 + size
    return found
