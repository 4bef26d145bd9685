import pytest

from perdure.core.documents.quotes import locate, supports
from perdure.core.documents.text import Document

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
    location = locate(Document(TEXT), quote)
    assert (TEXT[location.start : location.end], location.page) == (found, None)


@pytest.mark.parametrize(
    "quote", ["", " - ", "5 days", "valid to", "to resign", "Rooms 510", "cost 20", "-15 days", "is let for 16 days"]
)
def test_a_quote_that_says_something_else_is_not(quote):
    assert locate(Document(TEXT), quote) is None


def test_a_later_true_match_beats_an_earlier_near_one():
    location = locate(Document("15 days\n\n5 days", (0, 9)), "5 days")
    assert (location.start, location.page) == (9, 2)


@pytest.mark.parametrize(
    ("quote", "kind", "right", "wrong"),
    [
        ("the laws of the State of NEW\nYORK", "string", "New York", "New Jersey"),
        ("the State of Arkansas", "string", "Arkansas", "Kansas"),
        ("made in the U.S.A. by Dela-\nware law", "string", "Delaware, USA", "UK"),
        ("适用中国法律", "string", "中国", "美国"),
        ("a fee of $1,250.50.", "number", 1250.5, 250.5),
        ("1.250,50 EUR", "number", 1250.5, 1250),
        ("about $2.5 million", "integer", 2_500_000, 25),
        ("interest of 7%", "number", 0.07, 0.7),
        ("a change of -12", "integer", -12, 12),
        ("10-12 days", "integer", 12, -12),
        ("within thirty (30) days", "integer", 30, 3),
        ("one hundred and twenty-five days", "integer", 125, 25),
        ("between two and three years", "integer", 3, 5),
        ("two thousand five hundred units", "integer", 2500, 500),
        ("the 3rd day of March, 2021", "date", "2021-03-03", "2021-03-04"),
        ("this twenty-first day of May 2021", "date", "2021-05-21", "2021-05-01"),
        ("the 15t h day of January 2018", "date", "2018-01-15", "2018-01-05"),
        ("November 2 nd, 2012", "date", "2012-11-02", "2012-11-20"),
        ("the first (1st) day of May, 1996", "date", "1996-05-01", "1996-05-11"),
        ("(21st) day of May, 1996", "date", "1996-05-21", "1996-05-01"),
        ("this __4th__ day of --- June, 2003", "date", "2003-06-04", "2003-06-20"),
        ("dated May 1, 2020(1)", "date", "2020-05-01", "2020-01-01"),
        ("as of 3/4/21 (2)", "date", "2021-03-04", "2002-03-04"),
        ("the 2nd (second) day of May, 1996", "date", "1996-05-02", "1996-05-22"),
        ("dated Sept. 9,2021.", "date", "2021-09-09", "2020-09-09"),
        ("as of 3/4/21", "date", "2021-03-04", "2021-03-21"),
        ("in March 2021", "string", "March 2021", "1 March 2021"),
        ("am 3. März 2021", "date", "2021-03-03", "2021-03-20"),
        ("于2021年3月4日", "date", "2021-03-04", "2021-04-03"),
        ("Ada and Bo, on 1 May 2020, paid 5", "list", ["Bo", "2020-05-01", 5], ["Ada", "Cy"]),
    ],
)
def test_a_quote_supports_only_what_it_says(quote, kind, right, wrong):
    assert supports(quote, right, kind)
    assert not supports(quote, wrong, kind)


def test_a_month_is_not_a_day():
    assert not supports("in March 2021", "2021-03-20", "date")
