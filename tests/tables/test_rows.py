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


async def noticed(content, name="a.csv", **options):
    notices = []
    return await rows_of(content, name, notify=notices.append, **options), notices


@pytest.mark.parametrize(
    "content",
    [
        "Ash,10\nBirch,20\nSubtotal East,30\nCedar,5\nDamson,15\nSubtotal West,20\n",
        "Ash,10\nBirch,20\nEast Total,30\nCedar,5\nDamson,15\nWest Total,20\nGrand Total,50\n",
        "Ash,10\nBirch,20\nTotal,30\n\nCedar,5\nDamson,15\nTotal,20\n",
        "Ash,10\nAsh total,10\nBirch,20\nZwischensumme,20\nTotal East,30\nCedar,5\nDamson,15\nTotal:,50\n",
    ],
)
async def test_subtotals_are_left_out(content):
    rows, (notice,) = await noticed("tree,amount\n" + content)
    assert [row["amount"] for row in rows] == [10, 20, 5, 15]
    assert "has subtotals" in notice


async def test_a_subtotal_is_found_across_batches_and_by_rounded_amounts():
    group = "2024-01-31;East;0,33;7\n" * 1200
    rows = await rows_of("day;area;amount;mean\n" + (group + "Subtotal;East;396,40;7\n") * 2)
    assert rows == [{"day": "2024-01-31", "area": "East", "amount": 0.33, "mean": 7}] * 2400


async def test_a_row_that_is_only_named_like_a_total_is_data():
    rows, notices = await noticed("firm,amount\nAsh,5\nTotal Oils,5\nBirch,1\n")
    assert len(rows) == 3
    assert "line 3 that is named like a total" in notices[0]
    rows, notices = await noticed("firm,town,amount\nAsh,Ely,2\nBirch,Rye,3\nTotal Oils,Hull,5\n")
    assert (len(rows), notices) == (3, [])


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("Ann Quill,ann@example.com\nBo Reed,bo@example.com\n", "data"),
        ("INV-0017,open\nINV-0018,paid\n", "data"),
        ("Ann,2024-01-31\nBo,2024-02-03\n", "data"),
        ("Ann,Ely\nBo,Rye\nCy,Hull\n", "unknown"),
        ("ann,open\nbo,paid\ncy,open\n", "unknown"),
        ("The parcel came two days late\nNobody answered the phone all day\nThe lid was broken off\n", "unknown"),
        ("Full Name,Town\nAnn Quill,Ely\nBo Reed,Rye\n", "names"),
        ("Who,Reached\nAnn,ann@example.com\nBo,bo@example.com\n", "names"),
        ("What did you think of us?\nNobody answered the phone all day\nThe lid was broken off\n", "names"),
        ("fruit,taste\nApple,Sweet\nLime,Sour\n", "names"),
    ],
)
async def test_a_first_row_of_words_is_never_silently_lost(content, first):
    lines = content.count("\n")
    if first == "unknown":
        with pytest.raises(Unreadable, match=r"line 1: .* Set `header`"):
            await rows_of(content)
    else:
        assert len(await rows_of(content)) == (lines if first == "data" else lines - 1)
    assert [len(await rows_of(content, header=header)) for header in (False, True)] == [lines, lines - 1]


async def test_a_year_of_two_digits_is_never_silently_far_ahead():
    content = "name,born\nAnn,1/31/85\nBo,1/31/68\nCy,1/31/03\n"
    with pytest.raises(Unreadable, match=r"line 3, .* could be in 1968 or 2068. Set `earliest_year`"):
        await rows_of(content)
    assert [row["born"][:4] for row in await rows_of(content, earliest_year=1925)] == ["1985", "1968", "2003"]
    assert await rows_of("name,ends\nAnn,1/31/2068\n") == [{"name": "Ann", "ends": "2068-01-31"}]


@pytest.mark.parametrize("before", [2, 1500])
async def test_the_cell_that_leaves_a_column_text_is_named(before):
    _, (notice,) = await noticed("name,zip,size\n" + "Ann,90210,12\n" * before + "Bo,02134,about 351\n")
    assert f"'about 351' on line {before + 2}, which is no number. So the whole column 'size' is text" in notice


async def test_an_encoding_is_guessed_from_the_lines_that_show_it():
    content = "name,size\n" + f"{'Ann ' * 30},1\n" * 2000 + "Иванов Пётр,2\nДоговор аренды,3\n"
    assert (await rows_of(content.encode("cp1251")))[-1] == {"name": "Договор аренды", "size": 3}


async def test_serial_numbers_are_dates_only_under_the_name_of_one():
    rows = await rows_of("due_date,sales to date,date code\n45322,45322,20240131\nn/a,45323,20240201\n")
    assert [list(row.values()) for row in rows] == [["2024-01-31", 45322, 20240131], [None, 45323, 20240201]]
