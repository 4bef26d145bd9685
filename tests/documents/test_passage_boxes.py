import pytest

from perdure.core.documents.drafts import Part
from perdure.core.documents.passage_boxes import boxes_of
from perdure.core.spec.limits import FileLimits
from support.papers import at, lines, mail, pdf, picture

ROWS = at(300, 600, "12.50") + at(50, 700, "Valve") + at(300, 700, "12.50") + at(50, 600, "Valve")
TEXT = "| Valve | 12.50 |\n| Valve | 12.50 |"


def middle(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


async def test_the_second_of_two_equal_rows_is_boxed_in_an_attachment():
    content = mail("Hello", note_txt=b"Valve 12.50", bill_pdf=pdf(lines("Cover"), ROWS))
    part = Part(TEXT, "page 2 of attachment bill.pdf")
    found = await boxes_of("a.eml", content, FileLimits(), part, (18, 35), ["12.5"], can_ocr=False)
    assert (found.name, found.enclosed, found.page, found.pages) == ("bill.pdf", [1], 2, 2)
    assert [middle(box) for box in found.values] == [pytest.approx((315 / 600, 196 / 800), abs=0.01)]
    assert found.passage[0][0] == pytest.approx(50 / 600, abs=0.01)
    assert await boxes_of("a.eml", content, FileLimits(), Part("Hello"), (0, 5), [], can_ocr=False) is None


async def test_a_value_is_boxed_on_a_scan():
    pytest.importorskip("rapidocr")
    part = Part("The rent is 700", "the picture", by_ocr=True)
    found = await boxes_of("a.png", picture(part.text), FileLimits(), part, (4, 15), ["700"], can_ocr=True)
    assert [middle(box) for box in found.values] == [pytest.approx((290 / 640, 88 / 400), abs=0.05)]
