from pathlib import Path

import pytest

from perdure.core.documents.drafts import Part, Recognised, Scan
from perdure.core.documents.readers.formats import read_whole
from perdure.core.spec.errors import Unreadable
from perdure.core.spec.limits import FileLimits
from support.papers import PICTURE, at, lines, pdf, read, scan

ROWS = [["Item", "Price", "Qty"], ["Hinges", "12.50", "4"], ["Latches", "", "6"], ["Screws", "310", ""]]
TABLE = "| Item | Price | Qty |\n| --- | --- | --- |\n| Hinges | 12.50 | 4 |\n| Latches |  | 6 |\n| Screws | 310 |  |"
CELLS = [
    (50 + 90 * column, 700 - 20 * row, text)
    for row, cells in enumerate(ROWS)
    for column, text in enumerate(cells)
    if text
]
PROSE = "the tenant shall keep line {} clean"


def text_of(*pages, **more):
    return read("a.pdf", pdf(*pages, **more)).text


def scans_of(*pages, **more):
    return read_whole("a.pdf", pdf(*pages, **more), FileLimits(), None).scans


@pytest.mark.parametrize(
    "order", [CELLS, sorted(CELLS, key=lambda cell: cell[0]), CELLS[::-1]], ids=["rows", "columns", "backwards"]
)
def test_each_value_keeps_its_cell_in_whatever_order_the_table_is_drawn(order):
    assert text_of("".join(at(*cell) for cell in order)) == TABLE


@pytest.mark.parametrize("matrix", ["0 1 -1 0 750 0", "-1 0 0 -1 600 800", "0 -1 1 0 -300 800"])
def test_a_table_on_its_side_is_the_same_table(matrix):
    assert text_of(f"{matrix} cm " + "".join(at(*cell) for cell in CELLS)) == TABLE


def test_a_rule_parts_cells_that_nearly_touch():
    cells = at(50, 700, "Bolt") + at(76, 700, "Nut") + at(50, 680, "Bolt") + at(76, 680, "Pin")
    assert text_of(cells + "73.5 670 m 73.5 715 l S").splitlines()[2] == "| Bolt | Pin |"


def test_a_cell_that_wraps_stays_whole():
    first = at(50, 700, "Item") + at(300, 700, "Qty")
    second = at(50, 680, "Brass hinges with long") + at(50, 667, "screws") + at(300, 680, "4")
    assert text_of(first + second).splitlines()[2] == "| Brass hinges with long screws | 4 |"


def test_columns_of_prose_and_numbered_clauses_are_no_table():
    columns = "".join(at(50 + 280 * (n // 10), 700 - 14 * (n % 10), PROSE.format(n)) for n in range(20))
    assert text_of(columns).splitlines() == [PROSE.format(n) for n in range(20)]
    clauses = "".join(at(50, 700 - 20 * n, f"{n}.") + at(100, 700 - 20 * n, "Rent") for n in (1, 2))
    assert text_of(clauses) == "1. Rent\n2. Rent"


@pytest.mark.parametrize("size", [7, 12])
def test_a_raised_mark_does_not_join_its_figure(size):
    assert (
        text_of(f"BT /F 12 Tf 50 700 Td ($4,500) Tj /F {size} Tf 5 Ts (12) Tj /F 12 Tf 0 Ts ( a year) Tj ET")
        == "$4,500¹² a year"
    )


def test_what_is_struck_out_is_marked_and_what_is_underlined_is_not():
    assert text_of(at(50, 700, "1224 months") + "50 703.5 m 63 703.5 l S 63 698 m 77 698 l S") == "~~12~~24 months"


def test_a_form_value_stands_by_its_label():
    labels = at(50, 525, "Deposit:") + at(50, 505, "Rent:") + at(50, 485, "Pets:")
    assert text_of(labels, field="450", widget="/FT /Tx /Rect [120 500 300 520]") == "Deposit:\nRent: 450\nPets:"


@pytest.mark.parametrize(("state", "sign"), [("Yes", "☒"), ("Off", "☐")])
def test_a_check_box_shows_its_state(state, sign):
    assert (
        text_of(at(70, 502, "Insured"), field=state, widget=f"/FT /Btn /AS /{state} /Rect [50 500 62 512]")
        == f"{sign} Insured"
    )


def test_check_boxes_that_are_only_drawn_show_their_state():
    boxes = "50 699 10 10 re S 120 699 10 10 re S 121 700 m 129 708 l S "
    assert text_of(boxes + at(65, 700, "Yes") + at(135, 700, "No")).split() == ["☐", "Yes", "☒", "No"]


def test_a_sticky_note_follows_its_page():
    content = pdf(at(50, 700, "Rent 900"), field="x", widget="/Contents (Make it 950) /Rect [50 500 70 520]")
    assert read("a.pdf", content.replace(b"/Widget", b"/Text")).text == "Rent 900\n\n[Comment by a: Make it 950]"


def test_a_scan_of_which_ocr_finds_only_the_stamp_is_unread():
    page = Part("EXHIBIT 4", "page 1", scan=Scan())
    assert "only the stamp" in page.recognised(Recognised("EXHIBIT4")).gap
    assert page.recognised(Recognised("Total 980\nEXHIBIT 4")).gap is None


def test_a_stamp_does_not_make_a_scan_read():
    stamped = scan(at(50, 780, "Envelope 0000"), at(200, 400, "RECEIVED"))
    document = read("a.pdf", pdf(lines("A fictional lease."), stamped))
    assert [gap["part"] for gap in document.unread] == ["page 2"]
    with pytest.raises(Unreadable) as refusal:
        text_of(stamped)
    assert refusal.value.code == "no_text_layer"


def test_only_what_needs_ocr_gets_it():
    prose = [PROSE.format(n) for n in range(12)]
    logo, pasted = (f"q {place} cm {PICTURE} Q " for place in ("60 0 0 40 0 0", "300 0 0 400 0 0"))
    pages = lines(*prose), scan(lines(*prose)), logo + lines("Rent"), pasted + lines(*prose), scan(), ""
    assert scans_of(*pages) == [Scan(4, (0, 0.5, 0.5, 1)), Scan(5)]
    assert scans_of(pages[3], rotate=90) == [Scan(1, (0, 0, 0.5, 0.5))]


def test_the_text_that_a_scanner_put_behind_its_picture_rests_on_ocr():
    document = read("a.pdf", pdf(lines("Typed."), scan("3 Tr ", lines("Rent 450"))))
    assert not document.unread
    assert [document.text[start:end] for start, end in document.ocr] == ["Rent 450"]


def test_arabic_and_hebrew_are_in_the_order_of_reading():
    """The sample was printed by Chromium."""
    found = read(
        "a.pdf", (Path(__file__).parent / "samples/fictional-right-to-left.pdf").read_bytes()
    ).text.splitlines()
    assert found[1].startswith("يدفع المستأجر (شركة Blue Heron Ltd) مبلغ 12,750.50 درهم لا غير")
    assert found[3] == 'השוכר (חברת Blue Heron Ltd) ישלם 4,500 ש"ח לחודש, לפי סעיף 3.2.'
    assert found[4] == "| الصنف | الكمية | السعر الإجمالي |"
    assert found[6:8] == ["| كرسي مكتب | 12 | 340.00 |", "| طاولة A4 |  | 1,150 |"]
    assert found[8] == "The supplier is חברת האנפה הכחולה and it is paid 300 a month."
    assert [found[9].split()[0], found[10].split()[0], found[-1].split()[-1]] == ["ראשון", "של", "אחרון."]


@pytest.mark.parametrize("second", [330, 235], ids=["wide gutter", "narrow gutter"])
def test_columns_that_are_drawn_line_by_line_are_read_one_after_the_other(second):
    rows = "".join(
        at(50, 700 - 14 * n, PROSE.format(n)) + at(second, 700 - 14 * n, PROSE.format(n + 5)) for n in range(5)
    )
    title = "A fictional lease, which is set in two columns of prose"
    below = "".join(at(x, y - 150, text) for x, y, text in CELLS)
    assert text_of(at(100, 730, title) + rows + below) == "\n".join([title, *map(PROSE.format, range(10)), TABLE])


def test_a_table_of_sentences_stays_a_table():
    rows = "".join(
        at(50, 700 - 14 * n, f"Who mends part {n} of it?") + at(300, 700 - 14 * n, "The tenant does, at once.")
        for n in range(8)
    )
    assert text_of(rows).splitlines()[2] == "| Who mends part 1 of it? | The tenant does, at once. |"


def table_at(top, *rows):
    """Figures are set right, and words left. Each sign of these figures but the point is 6.672 wide."""
    return "".join(
        at(50 + 130 * column + (110 - 6.672 * (len(text) - 0.5) if text[0].isdigit() else 0), top - 20 * row, text)
        for row, cells in enumerate(rows)
        for column, text in enumerate(cells)
        if text
    )


def test_figures_stay_under_their_headings_over_a_note_and_a_page():
    headings = ["Item", "Out", "In", "Left"]
    first = table_at(700, headings, ["Rent", "450.00", "", "1550.00"], ["Refund", "", "30.00", "1580.00"])
    note = at(50, 640, "The next entry was made by hand, and this note runs over several columns.")
    second = at(50, 780, "Fictional Bank") + at(500, 780, "Page 2") + table_at(750, ["Grant", "", "200.00", "1720.00"])
    other = table_at(700, ["Fee", "", "Rate", "Days"], ["Overdraft", "", "9.50", "30.00"])
    header = "| Item | Out | In | Left |\n| --- | --- | --- | --- |\n"
    one, two, three = text_of(first + note + table_at(620, ["Fuel", "60.00", "", "1520.00"]), second, other).split(
        "\n\n"
    )
    assert one.startswith(header + "| Rent | 450.00 |  | 1550.00 |\n| Refund |  | 30.00 | 1580.00 |\nThe next")
    assert one.endswith("columns.\n| Fuel | 60.00 |  | 1520.00 |")
    assert two == f"Fictional Bank   Page 2\n{header}| Grant |  | 200.00 | 1720.00 |"
    assert three == "| Fee | Rate | Days |\n| --- | --- | --- |\n| Overdraft | 9.50 | 30.00 |"


def test_close_cells_of_a_continued_table_are_cut_at_its_columns():
    def row(y, *cells):
        return "".join(at(x, y, cell) for x, cell in zip((50, 120, 300), cells, strict=True))

    pages = row(700, "Day", "Item", "Sum") + row(680, "2026-01-05", "Rent", "450"), row(700, "2026-01-06", "Fuel", "60")
    assert text_of(*pages).endswith("| --- | --- | --- |\n| 2026-01-06 | Fuel | 60 |")


def test_a_table_that_follows_closely_has_its_own_columns():
    second = at(50, 600, "Clause") + at(400, 600, "Duty") + at(50, 580, "Rent") + at(400, 580, "Pay")
    found = text_of("".join(at(*cell) for cell in CELLS) + at(50, 620, "Thanks.") + second)
    assert found == f"{TABLE}\nThanks.\n| Clause | Duty |\n| --- | --- |\n| Rent | Pay |"


def test_a_wide_and_low_picture_needs_ocr_unless_it_is_a_letterhead():
    strip, letterhead = (f"q 450 0 0 60 75 {height} cm {PICTURE} Q " + lines("Rents:") for height in (500, 735))
    assert [scan.page for scan in scans_of(strip, letterhead)] == [1]
