import csv
import io
import json
import zipfile
from itertools import repeat

import openpyxl
import pytest

from perdure.core.spec.tabular import markdown_table
from support.table_files import table_bytes

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "{=1+1}", "<r><t>x</t></r>"]
VALUES = ["名前", -5, 1.5, True, None, ["a", 2], {"é": [1]}, 10**18]
COLUMNS = list("abcdefgh")


def sheet_of(content):
    return openpyxl.load_workbook(io.BytesIO(content)).active


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.TSV", "\t")])
def test_delimited_cells_are_inert_and_marked_as_utf8(name, separator):
    text = table_bytes(name, ["=head"], [VALUES, FORMULAS[:6], ["x;=1+1"]]).decode()
    assert text[0] == "\ufeff"
    assert list(csv.reader(io.StringIO(text[1:]), delimiter=separator)) == [
        ["'=head"],
        ["名前", "-5", "1.5", "true", "", "a; 2", '{"é": [1]}', str(10**18)],
        [f"'{formula}" for formula in FORMULAS[:6]],
        ["x;'=1+1"],
    ]


def test_a_workbook_keeps_types_and_holds_no_formula():
    header, formulas, values = sheet_of(table_bytes("a.xlsx", FORMULAS, [FORMULAS, VALUES]))
    for row in (header, formulas):
        assert [(cell.value.strip(), cell.data_type) for cell in row] == [(text.strip(), "s") for text in FORMULAS]
    assert [cell.value for cell in values] == ["名前", -5, 1.5, True, None, "a; 2", '{"é": [1]}', str(10**18)]


def test_a_workbook_holds_no_time_of_writing():
    archive = zipfile.ZipFile(io.BytesIO(table_bytes("a.xlsx", COLUMNS, [VALUES])))
    assert {member.date_time[0] for member in archive.infolist()} == {1980}
    assert archive.read("docProps/core.xml").count(b"2000-01-01T00:00:00Z") == 2


@pytest.mark.parametrize(
    ("columns", "rows"),
    [(["a"], [["x" * 32_768]]), (["a"], [["😀" * 20_000]]), (["a"] * 16_385, []), (["a"], repeat([], 1_048_576))],
)
def test_what_a_sheet_cannot_hold_is_refused(columns, rows):
    with pytest.raises(ValueError, match=r"Write a \.csv"):
        table_bytes("a.xlsx", columns, rows)


def test_json_lines_keep_every_value():
    assert json.loads(table_bytes("a.jsonl", COLUMNS, [VALUES])) == dict(zip(COLUMNS, VALUES, strict=True))


def test_text_cannot_leave_its_markdown_cell():
    table = markdown_table([{"a_b": "x|y\nz"}, {"c": "<b>[d](e)"}])
    assert table == "| a_b | c |\n| --- | --- |\n| x\\|y<br>z |  |\n|  | \\<b>\\[d\\](e) |"
    assert table_bytes("a.md", ["a"], [[1]]) == b"| a |\n| --- |\n| 1 |\n"


def test_an_unknown_extension_is_refused():
    with pytest.raises(ValueError, match=r"\.xlsx"):
        table_bytes("a.pdf", ["a"], [])
