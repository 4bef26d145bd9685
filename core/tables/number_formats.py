"""Numbers that a workbook's format shows as something else: a code such as `02134`, or a date.

Calamine gives values without formats, and knows only the date formats of Western spreadsheets.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from xml.etree import ElementTree

from ..system.signatures import signature_of
from . import binary_workbooks

ShownCell = tuple[int, int, str]  # its row and its column, from 0

_EASTERN_DATES = {*range(27, 37), *range(50, 59), *range(71, 82)}  # built in for East Asia and Thailand
_DATE = "a date"
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|([0#])|(.)')
_UP_TO = re.compile(r"\[<=(\d+)\]")
_LAST_SERIAL = 2_958_465  # 9999-12-31
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"


def shown_cells(content: bytes, title: str) -> Iterator[ShownCell]:
    if signature_of(content) == "ole":
        yield from _in_xls(content, title)
    elif signature_of(content) == "zip":
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            parts = set(package.namelist())
            if parts >= {"xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"}:
                yield from _in_xlsx(package, title)
            elif parts >= {"xl/styles.bin", "xl/workbook.bin", "xl/_rels/workbook.bin.rels"}:
                yield from _in_xlsb(package, title)
            elif "content.xml" in parts:
                yield from _in_ods(package, title)


def _as_code(number: int, number_format: str) -> str | None:
    """None unless the format pads with zeros, or puts signs between the digits, as for a telephone."""
    first, *others = number_format.split(";")
    bound = _UP_TO.match(first)
    section = others[0] if bound and others and number > int(bound[1]) else first
    tokens = _TOKEN.findall(section)
    if any(sign not in " -()/+" for _, _, _, sign in tokens):
        return None
    pattern = "".join("".join(token) for token in tokens)
    if not re.search("00|[0#][-/][0#]", pattern):  # a space or an apostrophe between digits sets thousands apart
        return None
    digits, shown, places = list(str(number)), "", sum(bool(place) for _, _, place, _ in tokens)
    for quoted, escaped, place, sign in reversed(tokens):
        places -= bool(place)
        if not place:
            shown = quoted + escaped + sign + shown
        elif digits:
            shown = (digits.pop() if places else "".join(digits)) + shown
        elif place == "0":
            shown = "0" + shown
    return shown.strip()


def _telling(format_id: int, number_format: str | None) -> str | None:
    """The format, if it is one of those that matter here."""
    if number_format:
        return number_format if _as_code(1, number_format) else None
    return _DATE if format_id in _EASTERN_DATES else None


def _shown(value: float, number_format: str, *, from_1904: bool) -> str | None:
    if number_format != _DATE:
        return _as_code(int(value), number_format) if value >= 0 and value.is_integer() else None
    if not 0 <= value <= _LAST_SERIAL - 1462:
        return None
    moment = (datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)) + timedelta(seconds=round(value * 86400))
    return (moment.time() if value < 1 else moment.date() if value.is_integer() else moment).isoformat()


def _in_xlsx(package: zipfile.ZipFile, title: str) -> Iterator[ShownCell]:
    styles = ElementTree.fromstring(package.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    format_ids = (style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    by_style = {b"%d" % at: _telling(int(format_id), codes.get(format_id)) for at, format_id in enumerate(format_ids)}
    formats = {style: number_format for style, number_format in by_style.items() if number_format}
    if not formats:
        return
    book = ElementTree.fromstring(package.read("xl/workbook.xml"))
    from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
    sheet = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    # A pattern, since parsing a million rows a second time would double the time.
    styled = re.compile(
        rb'<(?:\w+:)?c(?=[^<>]* s="(%b)")(?![^<>]* t="[^n])(?=[^<>]* r="([A-Z]+)(\d+)")[^<>]*(?<!/)>\s*'
        rb"(?:<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*<[^<>]*>)\s*)?<(?:\w+:)?v>([-+.\dEe]+)<" % b"|".join(formats)
    )
    for cell in styled.finditer(package.read(posixpath.normpath(posixpath.join("xl", target)).lstrip("/"))):
        style, letters, row, value = cell.groups()
        if text := _shown(float(value), formats[style], from_1904=from_1904):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            yield int(row) - 1, column - 1, text


def _in_xlsb(package: zipfile.ZipFile, title: str) -> Iterator[ShownCell]:
    formats = dict(enumerate(_telling(*style) for style in binary_workbooks.styles_of(package)))
    if not any(formats.values()):
        return
    from_1904 = binary_workbooks.counts_from_1904(package)
    for row, column, style, value in binary_workbooks.numbers_of(package, title):
        number_format = formats.get(style)
        text = number_format and _shown(value, number_format, from_1904=from_1904)
        if text:
            yield row, column, text


def _in_xls(content: bytes, title: str) -> Iterator[ShownCell]:
    import xlrd
    from xlrd.biffh import XLRDError
    from xlrd.compdoc import CompDocError

    with suppress(XLRDError, CompDocError):  # it is stricter than calamine about what other programs write
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
        codes = {format_id: each.format_str for format_id, each in book.format_map.items()}
        formats = [_telling(style.format_key, codes.get(style.format_key)) for style in book.xf_list]
        for row, cells in enumerate(book.sheet_by_name(title).get_rows() if any(formats) else ()):
            for column, cell in enumerate(cells):
                number_format = formats[cell.xf_index or 0] if isinstance(cell.value, float) else None
                text = number_format and _shown(float(cell.value), number_format, from_1904=book.datemode == 1)
                if text:
                    yield row, column, text


def _in_ods(package: zipfile.ZipFile, title: str) -> Iterator[ShownCell]:
    """It keeps what each cell shows beside its value."""
    body = package.read("content.xml")
    styles = package.read("styles.xml") if "styles.xml" in package.namelist() else b""
    if not any(re.search(rb'min-integer-digits="(?:[2-9]|\d\d)|embedded-text', part) for part in (styles, body)):
        return
    row, is_wanted = 0, False
    for event, element in ElementTree.iterparse(io.BytesIO(body), ("start", "end")):
        if event == "start" and element.tag == _ODF % ("table", "table"):
            row, is_wanted = 0, element.get(_ODF % ("table", "name")) == title
        elif event == "end" and element.tag == _ODF % ("table", "table-row"):
            rows = range(row, row + int(element.get(_ODF % ("table", "number-rows-repeated"), 1)))
            for column, text in _codes_in_row(element) if is_wanted else ():
                yield from ((at, column, text) for at in rows)
            row = rows.stop
            element.clear()


def _codes_in_row(row: ElementTree.Element) -> Iterator[tuple[int, str]]:
    start = 0
    for cell in row:
        columns = range(start, start + int(cell.get(_ODF % ("table", "number-columns-repeated"), 1)))
        text = "".join(word for line in cell.iterfind("{*}p") for word in line.itertext())
        is_code = re.fullmatch(r"[^\d.,]*0\d[\d ()/-]*|[\d ()]*\d-\d[\d -]*", text)
        if is_code and cell.get(_ODF % ("office", "value-type")) == "float":
            yield from ((column, text) for column in columns)
        start = columns.stop
