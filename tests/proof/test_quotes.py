import pytest

from perdure.core.documents.text import DocumentText
from perdure.core.proof.quotes import locate, places

TEXT = (
    "Straße ﬁller. " * 50
    + "The “Oﬃce” is  LET for 15 days — an inter-\nnational, well-\nknown deal. "
    + "It is invalid to re-sign. Rooms 5 10 cost -20. 本合同适用\n中国法律。"
)


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ('the "office" is let', "The “Oﬃce” is  LET"),
        ("15 days - an international, well-known deal.", "15 days — an inter-\nnational, well-\nknown deal."),
        ("inter- national", "inter-\nnational"),
        ("5\n10", "5 10"),
        ("-20", "-20"),
        ("适用中国法律", "适用\n中国法律"),
    ],
)
def test_a_faithful_quote_is_found(quote, found):
    location = locate(DocumentText(TEXT), quote)
    assert (TEXT[location.start : location.end], location.page) == (found, None)


@pytest.mark.parametrize(
    "quote", ["", " - ", "5 days", "valid to", "to resign", "Rooms 510", "cost 20", "-15 days", "is let for 16 days"]
)
def test_a_quote_that_says_something_else_is_not(quote):
    assert locate(DocumentText(TEXT), quote) is None


def test_a_later_true_match_beats_an_earlier_near_one():
    location = locate(DocumentText("15 days\n\n5 days", (0, 9)), "5 days")
    assert (location.start, location.page) == (9, 2)


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("承租人：青松商贸（乙方）", "承租人:青松商贸(乙方)"),
        ("See [the price list](https://example.test/p) of May.", "See the price list of May"),
        ("See the price list of May.", "See [the price list](https://example.test/p) of May"),
    ],
)
def test_width_and_links_make_no_difference(text, quote):
    assert locate(DocumentText(text), quote).start == 0


def test_each_place_is_found_in_turn_and_within_bounds():
    document = DocumentText("valve " * 200)
    assert [place.start for place in places(document, "Valve", 590, 617)] == [594, 600, 606, 612]
