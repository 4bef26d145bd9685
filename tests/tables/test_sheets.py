import io
import struct
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from perdure.core.spec.limits import FileLimits
from perdure.core.tables.rows import row_batches
from support.papers import zipped


def rows_of(name, content, **options):
    return [row for batch in row_batches(name, content, FileLimits(), [], **options) for row in batch]


def formatted(number_format, *values):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("Notes")
        sheet = book.add_worksheet("Table")
        sheet.write_column(1, 1, ["name", *"ab"[: len(values)]])
        sheet.write(1, 2, "value")
        sheet.write_column(2, 2, values, book.add_format({"num_format": number_format}))
    return file.getvalue()


@pytest.mark.parametrize(
    ("number_format", "values", "shown"),
    [
        ("00000", [2134, 90210], ["02134", "90210"]),
        ('"INV-"0000', [17, 123456], ["INV-0017", "INV-123456"]),
        (r"[<=9999999]###\-####;\(###\)\ ###\-####", [5550100, 2025550100], ["555-0100", "(202) 555-0100"]),
        ('0000"-"00"-"00', [20240131], ["2024-01-31"]),
        (31, [45322], ["2024-01-31"]),  # a date format that is built in for East Asia
        ("#,##0.00", [2134, 5], [2134, 5]),
        ('0 "kg"', [2134, 5], [2134, 5]),
        ("# ##0", [2134, 5], [2134, 5]),
        (r"#\ ###\ ##0\ [$€-1]", [2134, 5], [2134, 5]),
    ],
)
def test_a_number_that_is_shown_as_a_code_or_a_date_is_read_as_shown(number_format, values, shown):
    assert [row["value"] for row in rows_of("a.xlsx", formatted(number_format, *values))] == shown


def test_codes_keep_their_zeros_in_the_other_formats_too():
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="{}" {}><text:p>{}</text:p></table:table-cell>'.format
    rows = [
        [("string", "", "name"), ("string", "", "zip")],
        [("string", "", "Ann"), ("float", 'office:value="2134"', "02134")],
    ]
    table = "".join(f"<table:table-row>{''.join(cell(*each) for each in row)}</table:table-row>" for row in rows)
    body = f'<office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet>'
    ods = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "styles.xml": '<number min-integer-digits="5"/>',
        "content.xml": f"<office:document-content {spaces}><office:body>{body}</office:body></office:document-content>",
    }
    xls = (Path(__file__).parent / "samples/fictional-zip-codes.xls").read_bytes()
    assert rows_of("a.ods", zipped(ods)) == rows_of("a.xls", xls) == [{"name": "Ann", "zip": "02134"}]


def test_and_in_a_binary_workbook():
    def record(kind, layout="", *values, texts=()):
        body = struct.pack("<" + layout, *values)
        body += b"".join(struct.pack("<I", len(text)) + text.encode("utf-16-le") for text in texts)
        return bytes([kind & 0x7F | 0x80, kind >> 7] if kind > 0x7F else [kind]) + bytes([len(body)]) + body

    def styles(kind, *format_ids):
        return [record(kind, "I", len(format_ids)), *(record(47, "HH12x", 0, each) for each in format_ids)]

    def row(number, name, *cells):
        return [record(0, "I13x", number), record(6, "II", 0, 0, texts=[name]), *cells]

    sheet = [record(129), record(148, "4I", 0, 2, 0, 2), record(145)]
    sheet += row(0, "name", record(6, "II", 1, 0, texts=["zip"]), record(6, "II", 2, 0, texts=["day"]))
    sheet += row(1, "Ann", record(2, "IIi", 1, 1, 2134 << 2 | 2), record(5, "IId", 2, 2, 45322))
    sheet += row(2, "Bo", record(5, "IId", 1, 1, 501), record(5, "IId", 2, 2, 45323))
    formats = [record(615, "I", 1), record(44, "H", 164, texts=["00000"]), *styles(626, 0), *styles(617, 0, 164, 14)]
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = f'<Relationships><Relationship Id="r1" Type="{kind}/{{}}" Target="{{}}"/></Relationships>'.format
    book = {
        "_rels/.rels": links("officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": links("worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": record(156, "II", 0, 1, texts=["r1", "S"]) + record(144) + record(132),
        "xl/styles.bin": b"".join(formats),
        "xl/worksheets/sheet1.bin": b"".join([*sheet, record(146)]),
    }
    assert rows_of("a.xlsb", zipped(book)) == [
        {"name": "Ann", "zip": "02134", "day": "2024-01-31"},
        {"name": "Bo", "zip": "00501", "day": "2024-02-01"},
    ]


def merged():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["order", "item", "year", "freight"], [1001, "Bolt", 2024, 150], [None, "Nut"], [None, "Pin"]]:
        book.active.append(row)
    for column in "ACD":
        book.active.merge_cells(f"{column}2:{column}4")
    book.save(file)
    return file.getvalue()


def test_a_merged_amount_counts_once_and_a_merged_key_holds_for_each_row():
    rows = rows_of("a.xlsx", merged())
    assert [(row["order"], row["year"], row["freight"]) for row in rows] == [
        (1001, 2024, 150),
        (1001, 2024, None),
        (1001, 2024, None),
    ]


def test_the_first_reader_gives_the_rows_that_stored_threads_have():
    def values(name, content):
        return [list(row.values())[-1] for row in rows_of(name, content, reader_version=1)]

    assert values("a.xlsx", merged()) == [150, 150, 150]
    assert values("a.xlsx", formatted("00000", 2134)) == [2134]
    assert values("a.csv", b"tree,amount\nAsh,1\nBirch,2\nSubtotal,3\n") == [1, 2, 3]
    assert values("a.csv", b"name,born\nAnn,1/31/68\n") == ["2068-01-31"]
    assert values("a.csv", b"Ann,Ely\nBo,Rye\nCy,Hull\n") == ["Rye", "Hull"]
