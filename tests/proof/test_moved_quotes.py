import pytest

from perdure.core.documents.text import DocumentText
from perdure.core.proof.moved_quotes import in_place

TEXT = (
    "ACME LTD\n\nFee: $4,500². See [the terms](https://example.com/t) below.\n\n| Bolts | 12.50 | 4 |\n\n"
    "The tenant shall pay the rent\n\n2.1 ☒ on the first day of each month.\n\nDue in May. Due in May."
)
DOCUMENT = DocumentText(TEXT, (0, TEXT.rindex("Due")))


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("Bolts 12.504", "Bolts | 12.50 | 4"),
        ("Bolts,12.50,4", "Bolts | 12.50 | 4"),
        ("Fee: $4,5002", "Fee: $4,500²"),
        ("4,5002. See the terms below", "4,500². See [the terms](https://example.com/t) below"),
        ("tenant shall pay the rent on the first day of each", TEXT[TEXT.index("tenant") : TEXT.index(" month")]),
    ],
)
def test_a_quote_of_an_earlier_reader_is_found_again(then, now):
    (proof,) = in_place(DOCUMENT, [{"quote": then, "start": 0, "end": len(then), "page": 1}])
    assert TEXT[proof["start"] : proof["end"]] == proof["quote"] == now


def test_of_equal_passages_the_one_on_its_page_is_taken():
    proof = in_place(DOCUMENT, {"flag": "x", "passage": {"quote": "Due in May", "start": 0, "end": 10, "page": 2}})
    assert proof["passage"]["start"] == TEXT.rindex("Due")


def test_a_quote_that_is_gone_marks_nothing():
    assert in_place(DOCUMENT, {"quote": "hidden", "start": 0, "end": 6, "page": 1}) == {"quote": "hidden", "page": 1}
