import io
import re
import zipfile
from pathlib import Path

import docx as word
import openpyxl
import pytest
import xlsxwriter
from openpyxl.comments import Comment

from perdure.core.documents.readers import workbooks
from perdure.core.spec.limits import FileLimits
from perdure.core.tables.rows import read_rows
from support.papers import picture, read, zipped

SAMPLES = Path(__file__).with_name("samples")


def sample(name):
    return read(name, (SAMPLES / name).read_bytes())


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["docx", "doc", "rtf", "odt"])
def test_a_contract_reads_as_it_looks_however_it_was_saved(suffix):
    text = sample(f"terms.{suffix}").text
    for shown in (
        "Ref KV-2291",
        "Footer FT-77",
        "The fee is $4,500⁴ on the 15th and ~~struck words~~\n",
        "Term 24 months",
        "Billed: Yearly",
        "1. One\n2. Two",
        "| North | Hinges | 12.50 | 4 |\n| North | Tiles |  | 6 |",
    ):
        assert shown in text
    if suffix != "rtf":  # LibreOffice drops a box's state as it saves RTF
        assert "☒ Renews ☐ Lapses" in text
    assert re.search(r"\n\[Comment.*: Too high]$", text)
    assert text.count("Too high") == 1


def test_an_rtf_check_box_and_text_box_are_read():
    box = r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres%d\ffdefres1}}}{\fldrslt}}"
    frame = r"{\shp{\*\shpinst{\shptxt In a frame}}}"
    text = read("a.doc", (r"{\rtf1 " + box % 25 + "Yes" + box % 0 + "No" + frame + "}").encode()).text
    assert text.split() == ["☒", "Yes", "☐", "No", "In", "a", "frame"]


@pytest.mark.parametrize("shown", [("租金", "押金"), ("1.50", "150"), ("-5", "5")])
def test_rtf_text_boxes_that_differ_are_all_read(shown):
    written = ["".join(char if char.isascii() else rf"\u{ord(char)}?" for char in text) for text in shown]
    frames = "".join(r"{\shp{\*\shpinst{\shptxt " + text + "}}}" for text in [*written, written[0]])
    assert read("a.rtf", (r"{\rtf1 Terms" + frames + "}").encode()).text.split() == ["Terms", *shown]


def test_a_figure_alone_in_a_text_box_of_a_doc_is_no_page_number():
    words, figure = (text.encode("utf-16-le") for text in ("In a text box", "8125         "))
    assert "8125" in read("terms.doc", (SAMPLES / "terms.doc").read_bytes().replace(words, figure)).text


def test_a_nested_table_keeps_its_rows_and_a_large_picture_is_named():
    document = word.Document()
    outer = document.add_table(1, 2)
    outer.cell(0, 0).text = "Rates"
    for row, values in zip(outer.cell(0, 1).add_table(2, 2).rows, [("Day", "20"), ("Night", "35")], strict=True):
        row.cells[0].text, row.cells[1].text = values
    document.add_picture(io.BytesIO(picture("Total 980")))
    found = read("a.docx", saved(document))
    assert found.text.startswith("| Rates | Day / 20; Night / 35 |")
    assert [gap["part"] for gap in found.unread] == ["figure 1"]


def test_comments_follow_the_text_and_name_their_place():
    document = word.Document()
    document.add_comment(document.add_paragraph("The rent is ").add_run("900"), text="Make it 950", author="Ada")
    assert (
        read("a.docx", saved(document)).text == "The rent is 900\n\n[Comment by Ada on “The rent is 900”: Make it 950]"
    )

    book = openpyxl.Workbook()
    for sheet, remark in ((book.active, "Disputed"), (book.create_sheet("Old"), "Outdated")):
        sheet["A1"], sheet["A1"].comment = 900, Comment(remark, "Ada")
    book["Old"].sheet_state = "hidden"
    text = read("a.xlsx", saved(book)).text
    assert "[Comment on Sheet!A1: Disputed]" in text
    assert "Outdated" not in text


@pytest.mark.parametrize("suffix", ["xls", "ppt"])
def test_comments_that_are_not_read_are_named(suffix):
    with zipfile.ZipFile(SAMPLES / "rents.zip") as samples:
        plain, commented = (read(name, samples.read(name)) for name in (f"plain.{suffix}", f"rents.{suffix}"))
    assert "900" in plain.text
    assert not plain.unread
    assert [gap["part"] for gap in commented.unread] == ["the comments"]


def test_a_huge_workbook_names_its_comments(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A1"].comment = 900, Comment("Disputed", "Ada")
    assert not read("a.xlsx", saved(book)).unread
    monkeypatch.setattr(workbooks, "_HUGE_BYTES", 0)
    assert [gap["part"] for gap in read("a.xlsx", saved(book)).unread] == ["the comments"]


def test_slides_are_pages_with_their_notes():
    deck = sample("deck.pptx")
    second = deck.text[deck.page_starts[1] :]
    assert second == "[Slide 2, hidden]\n\n## Fictional plan 2\n\n- Revenue 4,500²\n\nNotes:\nSay this 2"


def workbook():
    book = openpyxl.Workbook()
    for row in (["rate", "fee", "twice"], [0.075, 1200, "=B2*2"], ["old", 1, 2]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["B2"].number_format = "0.0%", '"$"#,##0'
    book.active.row_dimensions[3].hidden = True
    book.create_sheet("Draft").append(["secret"])
    book["Draft"].sheet_state = "hidden"
    return saved(book)


def test_a_workbook_reads_as_shown_and_names_what_is_not():
    document = read("a.xlsx", workbook())
    assert "| 7.5% | $1,200 |  |" in document.text
    assert "secret" not in document.text
    parts = ["hidden sheet 'Draft'", "the result of some formulas", "the content of hidden rows or columns"]
    assert [gap["part"] for gap in document.unread] == parts


def test_a_huge_workbook_is_read_without_formats_and_says_so(monkeypatch):
    monkeypatch.setattr(workbooks, "_HUGE_BYTES", 10)
    document = read("a.xlsx", workbook())
    assert "| 0.075 | 1200 |" in document.text
    assert "secret" not in document.text
    assert "without their formats" in document.notices[0]


async def test_a_table_says_that_its_formulas_were_never_calculated():
    with xlsxwriter.Workbook(zeros := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["total", "=2*3"])
    for content in (workbook(), zeros.getvalue()):
        notices = []
        assert [row async for row in read_rows("a.xlsx", content, FileLimits(), notify=notices.append)]
        assert "a.xlsx has formulas with no saved value (1)" in notices[0]


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<table><tr><td rowspan=2>East<td>Nuts<td rowspan=2>30<tr><td>Bolts</table>", "| East | Bolts |  |"),
        ("<table><tr><td colspan=2>Sum</td><td>3</td></tr></table>", "| Sum |  | 3 |"),
        ("<table><tr><td>a|b</td><td><p>1</p><p>2</p></td></tr></table>", "| a\\|b | 1 2 |"),
        ("<table><tr><td>1</td><td>2<br>3</td></tr></table>", "| 1 | 2 3 |"),
        ("<table><tr><td><table><tr><td>Day</td><td>20</td></tr></table></td></tr></table>", "| Day | 20 |"),
        (
            "<table><tr><th>a<th>b<tr><td>Rates<td><table><tr><td>Day<td>20<tr><td>Night<td>35</table></table>",
            "| Rates | Day / 20; Night / 35 |",
        ),
        ("$4,500<sup><a href='#n'>2</a></sup> on the 1<sup>st</sup>", "$4,500² on the 1st"),
        ("<input type=checkbox>Yes<input type=radio checked>No", "☐ Yes ☒ No"),
        ("Rent<input value=450><select><option>a<option selected>b</select>", "450  b"),
        ("<b>1</b><span style='display: none'>9</span>2 <s>3</s>", "12 ~~3~~"),
        ("<span style='text-decoration: line-through'>900</span> <strike>8</strike>", "~~900~~ ~~8~~"),
        ("<table><caption>Fees</caption><tr><td>a<td>1</tr><p>Net</p></table>", "Fees\n\nNet\n\n| a | 1 |"),
        ("<table><thead><tr><th>a<th>b<tbody><tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<table><tr><td style='display:none'>9<td><div>1<td><h1>2</h1><h2>3</h2></table>", "| 1 | 2 3 |"),
        ("<ul><li style='display:none'><b>9<li>Shown</ul>", "Shown"),
        ("<p style='display:none'>9<div>Shown</div>", "Shown"),
        ("<center>12</center><footer>4</footer>", "12\n\n4"),
        ("<ol type=a start=2><li>Rent<li>Term</ol>", "b. Rent\nc. Term"),
        ("<html><body>Rent</body></html><p>Disclaimer", "Disclaimer"),
    ],
)
def test_a_web_page_reads_as_it_looks(html, shown):
    assert shown in read("a.html", html.encode()).text


def test_a_file_is_read_as_what_it_is():
    assert read("export.xls", b"<html><table><tr><td>a<td>1</table>").text.startswith("| a | 1 |")
    assert "Term 24 months" in read("terms.txt", (SAMPLES / "terms.docx").read_bytes()).text
    assert read("a.zip", zipped({"a.txt": "Rent"})).text == "## File: a.txt\n\nRent"
