import pytest

from perdure.core.documents.text import DocumentText
from perdure.core.proof.quotes import locate
from perdure.core.proof.statements import confirms, passage, where_stated
from perdure.core.spec.job import OutputField


def confirmed(marked, kind, value, **field):
    """The quote stands between [[ and ]], or is the whole text."""
    document = DocumentText(marked.replace("[[", "").replace("]]", ""))
    place = locate(document, marked.partition("[[")[2].partition("]]")[0] or marked)
    return confirms(document, place, value, OutputField(**{"name": "it", "type": kind} | field))


@pytest.mark.parametrize(
    ("text", "kind", "right", "wrong"),
    [
        ("the laws of the State of NEW\nYORK", "string", "New York", "York New"),
        ("the State of Arkansas", "string", "Arkansas", "Kansas"),
        ("order PO-77-3 is late", "string", "PO-77-3", "PO-77"),
        ("a non-exclusive licence", "string", "non-exclusive", "exclusive"),
        ("适用中国法律", "string", "中国", "美国"),
        ("a fee of $1,250.50.", "number", 1250.5, 250.5),
        ("a fee of $44,[[700]] a year", "number", 44_700, 700),
        ("a fee of $3,125 and tax", "number", 3125, 3.125),
        ("Miete [[1.250 EUR]], Porto 4,90 EUR", "number", 1250, 1.25),
        ("1.250,50 EUR", "number", 1250.5, 1250),
        ("about [[$2.5]] million", "number", 2_500_000, 2.5),
        ("interest of 7%", "number", 0.07, 0.7),
        ("a change of -[[12]]", "integer", -12, 12),
        ("a change of −$12.00", "integer", -12, 12),
        ("within thirty (30) days", "integer", 30, -30),
        ("one hundred and twenty-[[five days]]", "integer", 125, 5),
        ("two thousand five hundred dollars", "integer", 2500, 500),
        ("Total: 18\nShipped by barge", "integer", 18, 1),
        ("the 3rd day of March, 2021", "date", "2021-03-03", "2021-03-04"),
        ("this twenty-first day of May 2021", "date", "2021-05-21", "2021-05-01"),
        ("the 15t h day of January 2018", "date", "2018-01-15", "2018-01-05"),
        ("November 2 nd, 2012", "date", "2012-11-02", "2012-11-20"),
        ("the first (1st) day of May, 1996", "date", "1996-05-01", "1996-05-11"),
        ("this __4th__ day of --- June, 2003", "date", "2003-06-04", "2003-06-20"),
        ("the 2nd (second) day of May, 1996", "date", "1996-05-02", "1996-05-22"),
        ("dated Sept. 9,2021.", "date", "2021-09-09", "2020-09-09"),
        ("[[Sent 02/07/2023]]. Paid 19/07/2023.", "date", "2023-07-02", "2023-02-07"),
        ("am 3. März 2021", "date", "2021-03-03", "2021-03-20"),
        ("于2021年3月4日", "date", "2021-03-04", "2021-04-03"),
    ],
)
def test_code_confirms_what_a_passage_plainly_states_and_nothing_else(text, kind, right, wrong):
    assert confirmed(text, kind, right)
    assert not confirmed(text, kind, wrong)


@pytest.mark.parametrize(
    ("text", "kind", "values"),
    [
        ("10-[[12 days]]", "integer", [12, -12, 10]),
        ("between two and three years", "integer", [2, 3, 5]),
        ("a loss of ([[410]])", "number", [410, -410]),
        ("Saldo [[90,00]]- heute", "number", [90, -90]),
        ("Preis [[4,2]] Mrd. Euro", "number", [4.2, 4.2e9]),
        ("ratio [[1.125]].", "number", [1.125, 1125]),
        ("at [[10]]:30", "integer", [10]),
        ("Figures in thousands\nCosts [[812]]", "number", [812, 812_000]),
        ("合计3億[[500]]円", "number", [500]),
        ("a fee of [[$5]]\n    million", "number", [5]),
        ("interest of [[2½%]]", "number", [2, 0.02]),
        ("for [[3]] 1/2 years", "number", [3]),
        ("for two and a half years", "integer", [2]),
        ("from 2 April to 9 July 2026", "date", ["2026-04-02", "2026-07-09"]),
        ("3-[[5 May 2026]]", "date", ["2026-05-05"]),
        ("ten days after 4 May 2026", "date", ["2026-05-04", "2026-05-14"]),
        ("as of 3/4/2021", "date", ["2021-03-04", "2021-04-03"]),
        ("built 11/30/61", "date", ["2061-11-30", "1961-11-30"]),
        ("in March 2021", "date", ["2021-03-20"]),
        ("it renews itself", "boolean", [True, False]),
    ],
)
def test_where_another_reading_is_likely_nothing_is_confirmed(text, kind, values):
    assert not any(confirmed(text, kind, value) for value in values)


def test_a_figure_in_another_unit_than_the_fields_is_not_confirmed():
    assert confirmed("a term of 2 years", "integer", 2, name="term_years")
    assert not confirmed("a term of 2 years", "integer", 2, name="term", description="In months.")


def test_a_value_is_found_only_where_it_stands_whole():
    document = DocumentText("It costs $4,900 in all, of which $900 is tax.")
    found = where_stated(document, 900, OutputField(name="tax", type="number"), 0, len(document.text))
    assert [place.start for place in found] == [34]


def test_a_passage_carries_what_the_rest_of_the_document_says_on_reading_it():
    document = DocumentText("Amounts in millions. Paid 30/01/2024. " + "Filler. " * 60 + "Due 02/03/2024: 7.")
    shown = passage(document, locate(document, "Due 02/03/2024: 7"))
    assert "in millions" in shown and "day first" in shown and shown.endswith("«Due 02/03/2024: 7».")
