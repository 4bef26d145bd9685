import io
import json
from datetime import date

import openpyxl
import pytest

from perdure.core.spec.errors import Unreadable
from perdure.core.spec.limits import MB, FileLimits
from perdure.core.tables.rows import read_rows

CAPPED = FileLimits(parse_memory_bytes=256 * MB, max_rows=3000, max_columns=100)
HEADER = "id,shop,day,sales\n"
BODY = "007,Zoë,2024-01-31,1234.5\n012,Bo,2024-02-03,-20\n120,Cy,2024-11-05,\n"
CLEAN = HEADER + BODY
ROWS = [
    {"id": "007", "shop": "Zoë", "day": "2024-01-31", "sales": 1234.5},
    {"id": "012", "shop": "Bo", "day": "2024-02-03", "sales": -20.0},
    {"id": "120", "shop": "Cy", "day": "2024-11-05", "sales": None},
]
CELLS = [
    list(ROWS[0]),
    *([row["id"], row["shop"], date.fromisoformat(row["day"]), row["sales"]] for row in ROWS),
]
SAVED_AS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r").replace("ë", "e\u0308"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "German": CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €").replace("2024-01-31", "31.01.2024"),
    "declared separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Fictional sales\n\n" + CLEAN,
    "padded title": "Fictional sales,,,\n,,,\n" + CLEAN + ",,,\n",
    "export details": "Exported:,2024-12-01\nBy:,Ada\n" + CLEAN,
    "group row": "Where,,When,\n" + CLEAN,
    "units row": HEADER + ",,,EUR\n" + BODY,
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "total and note": CLEAN + "Total,,,1214.5\n\nAll figures are made up\n",
    "source": CLEAN + "Source: fiction\n",
    "repeated header": CLEAN.replace("120,", HEADER + "120,"),
}


async def rows_of(content, name="a.CSV", **options):
    content = content.encode() if isinstance(content, str) else content
    return [row async for row in read_rows(name, content, CAPPED, **options)]


def workbook(merge=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("way", SAVED_AS)
async def test_a_table_reads_the_same_however_it_was_saved(way):
    assert json.dumps(await rows_of(SAVED_AS[way])) == json.dumps(ROWS)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "12.0", "n/a", "#DIV/0!"], [1, 12, None, None]),
        (["1,234,567", "(20)", "30-", "−4", "1e+03"], [1234567, -20, -30, -4, 1000]),
        (["1 234,5", "2"], [1234.5, 2.0]),
        (["12.5%", "7%"], [0.125, 0.07]),
        (["TRUE", "false"], [True, False]),
        (["1/31/24", "2/3/24"], ["2024-01-31", "2024-02-03"]),
        (["03.02.2024", "04.02.2024"], ["2024-02-03", "2024-02-04"]),
        (["3 Feb 2024", "March 4, 2024", "05-Apr-24"], ["2024-02-03", "2024-03-04", "2024-04-05"]),
        (["2024/2/3 1:05 PM", "2024-02-04"], ["2024-02-03T13:05:00", "2024-02-04T00:00:00"]),
        (["2024-02-03T00:00:00Z"], ["2024-02-03T00:00:00+00:00"]),
        (["00123", "456"], None),
        (["1234567890123456789", "1"], None),
        (["+4930123456", "12E3"], None),
        (["$5", "€5"], None),
        (["NA", "NO"], None),
        (["1", "about 2"], None),
        (["3.11.12", "3.12.10"], None),
        (["2024-02-30"], None),
    ],
)
async def test_a_column_is_typed_as_a_whole_or_left_as_written(cells, values):
    rows = await rows_of("k;v\n" + "".join(f"x;{cell}\n" for cell in cells))
    assert json.dumps([row["v"] for row in rows]) == json.dumps(values or cells)


async def test_the_last_row_can_decide_a_type():
    rows = await rows_of("k;day;code\n" + "x;01/02/2024;1\n" * 2500 + "x;01/13/2024;A1\n")
    assert rows[0] == {"k": "x", "day": "2024-01-02", "code": "1"}


@pytest.mark.parametrize(
    ("cell", "option", "setting", "value", "proof"),
    [("01/02/2024", "date_order", "dmy", "2024-02-01", "13/02/2024"), ("1.234", "decimal", ",", 1234, "0,5")],
)
async def test_doubt_is_settled_by_an_option_or_another_column(cell, option, setting, value, proof):
    with pytest.raises(Unreadable, match=f"line 3, column 'v': '{cell}' .* `{option}`"):
        await rows_of(f"k;v\nx;\nx;{cell}\n")
    assert (await rows_of(f"k;v\nx;{cell}\n", **{option: setting}))[0]["v"] == value
    assert (await rows_of(f"k;v\n{proof};{cell}\n"))[0]["v"] == value


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('a,b\n1.234,"1,234"\n', [{"a": 1.234, "b": 1234}]),
        ("note\nSlow, but fine\nGood, mostly\n", [{"note": "Slow, but fine"}, {"note": "Good, mostly"}]),
        ("price\n1,5\n2,5\n", [{"price": 1.5}, {"price": 2.5}]),
        ("Fictional notes\n\nnote\nGood\n", [{"note": "Good"}]),
        ("Exported:,2024-01-01\n\na,b\nx,1\n", [{"a": "x", "b": 1}]),
        ("x,5\ny,7\n", [{"column_1": "x", "column_2": 5}, {"column_1": "y", "column_2": 7}]),
        ("shop,2023,2024\nx,5,7\n", [{"shop": "x", "2023": 5, "2024": 7}]),
        (",a\n0,x\n1,y\n", [{"column_1": 0, "a": "x"}, {"column_1": 1, "a": "y"}]),
        ("a,A,a\nx,y,z\n", [{"a": "x", "A_2": "y", "a_3": "z"}]),
        ("a,b\nx,y\nz\n", [{"a": "x", "b": "y"}, {"a": "z", "b": None}]),
        ('a\tb\n"Big" deal\ty\n', [{"a": '"Big" deal', "b": "y"}]),
        ("a\tb\tc\nx\t\tz\n", [{"a": "x", "b": None, "c": "z"}]),
        ('a,b\nx,"one\r\n""two"""\n', [{"a": "x", "b": 'one\n"two"'}]),
    ],
)
async def test_no_row_is_lost_to_a_guess_about_layout(content, rows):
    assert await rows_of(content) == rows


async def test_sheets():
    titled = [["Fictional sales"], [], *([None, *row] for row in CELLS)]
    assert await rows_of(workbook(Notes=[["Read me"]], Sales=titled), "a.xlsx") == ROWS
    both = workbook(Old=CELLS[:2], New=CELLS)
    assert await rows_of(both, "a.xlsx", sheet="new") == ROWS
    for sheet in (None, "Newer"):
        with pytest.raises(Unreadable, match=r"Set `sheet` to one of .*'Old', 'New'"):
            await rows_of(both, "a.xlsx", sheet=sheet)


async def test_a_cell_merged_downwards_fills_its_rows():
    cells = [[], [None, "area", "share"], [None, "North", 1.234], [None, None, 0.1 + 0.2]]
    rows = await rows_of(workbook(merge="B3:B4", Sales=cells), "a.xlsx")
    assert rows == [{"area": "North", "share": 1.234}, {"area": "North", "share": 0.3}]


async def test_lines():
    assert await rows_of("one, two\r\n \n007\n", "a.txt") == [{"text": "one, two"}, {"text": "007"}]
    assert await rows_of('{"a": [1], "b": NaN}\n\n{"c": "1"}', "a.jsonl") == [{"a": [1], "b": None}, {"c": "1"}]


@pytest.mark.parametrize(
    ("name", "content", "code", "cause"),
    [
        ("a.csv", HEADER, "empty", "no rows"),
        ("a.csv", CLEAN + "1,2,3,4,5\n", "corrupt", "line 5: 5 cells under 4"),
        ("a.csv", CLEAN + '1,"open\n2,x\n', "corrupt", "line 5: a quotation mark"),
        ("a.csv", CLEAN + "Total,,,99\n", "ambiguous", "line 5 is named as a total"),
        ("a.csv", "a,b,c\nx,y,z\n" + "x,1,5\n" * 3, "ambiguous", "lines 1 and 2"),
        ("a.csv", "Who,,How much\nname,town,sum\n" + "x,y,5\n" * 3, "ambiguous", "lines 1 and 2"),
        ("a.csv", "a,b\n" + "x,1\n" * 3001, "too_large", "max_rows"),
        ("a.csv", "a," * 101 + "\n", "too_large", "max_columns"),
        ("a.txt", "x\n" * 3001, "too_large", "max_rows"),
        ("a.jsonl", "{}\n{oops}", "corrupt", "line 2"),
        ("a.jsonl", "{}\n[1]", "corrupt", "line 2"),
        ("a.jsonl", '{"a":' * 201 + "1" + "}" * 201, "too_large", "max_nesting"),
        ("a.jsonl", "[" * 100_000, "too_large", "max_nesting"),
        ("a.pdf", "x", "unsupported", ".csv"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_refusal_comes_before_the_first_row(name, content, code, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        await anext(read_rows(name, content.encode(), CAPPED))
    assert refusal.value.code == code


@pytest.mark.parametrize("corner", ["XFD1048576", "AX1000000"])
async def test_a_small_workbook_that_spans_too_many_cells_is_refused(corner):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active[corner] = "corner"
    book.save(file)
    with pytest.raises(Unreadable) as refusal:
        await rows_of(file.getvalue(), "a.xlsx")
    assert refusal.value.code == "too_large"
