"""Generated amounts, dates and quotes."""

import math
import re
from datetime import date, timedelta

from perdure.core.documents.text import DocumentText
from perdure.core.proof.quotes import Location, places
from perdure.core.proof.statements import confirms, passage, where_stated
from perdure.core.spec.job import OutputField
from perdure.core.tables.columns import TypedColumn
from perdure.core.tables.options import TableOptions
from perdure.core.tables.spellings import parse_date, parse_number

from .rounds import damaged, holds, jumble, pieces

FIGURES = pieces(
    "0 1 7 12 31 000 250 2024 , . - − / : ' % ( ) + e E $ € USD T Z pm ٣ ３ ² 年 月 日 · \xa0 \n May Sept. ſep İ aprİl "
    "März first fırst twenty- two ſix fıve hundred mıllion th of ·and· " + "9" * 400
)
WORDS = pieces(
    'a rent Straße ﬁrst İ é e\u0301 ǆ 中 国 １２ 12 500 … ’ " - ‑ — \xad \u200b . , [a](b) [ ] ( ) · · · · \n -\n \t '
    + "x" * 250
)
NUMBER, DATE, STRING = (OutputField(name="it", type=kind) for kind in ("number", "date", "string"))


def test_any_text_is_read_or_passed_over_without_an_error():
    def check(given):
        text, start, end = given
        document, place = DocumentText(text), Location(start, end, None)
        numbers = [number for mark in ".," if (number := parse_number(text, mark)) is not None]
        assert all(map(math.isfinite, numbers))
        days = [moment.date().isoformat() for order in ("dmy", "mdy") if (moment := parse_date(text, order))]
        passage(document, place)
        for field, values in ((NUMBER, [*numbers, 12, 10**400]), (DATE, [*days, "2024-05-12"]), (STRING, ["1", "-"])):
            for value in values:
                confirms(document, place, value, field)
                assert all(start <= at.start < at.end <= end for at in where_stated(document, value, field, start, end))
        return numbers or days

    def make(draw):
        sample = draw.choice(["12 May 2024", "1,250.50", "2024-05-12T10:30", "twenty-two (22)", "first of May 2024"])
        text = draw.choice([jumble(draw, FIGURES, 6), damaged(draw, sample, FIGURES)]) or "1"
        return text, *draw.choice([(0, len(text)), sorted(draw.sample(range(len(text) + 1), 2))])

    assert holds(check, make, 300) > 0.1


def amount(draw):
    """Its value, its decimal mark and its spelling."""
    cents, decimals = draw.randrange(10 ** draw.randint(1, 12)), draw.choice([0, 2])
    group, mark = draw.choice([",.", ".,", " ,", "'.", ("", "."), ("", ",")])
    figure = f"{cents / 10**decimals:,.{decimals}f}".translate({44: group, 46: mark})
    form = draw.choice(["_", "$_", "_ EUR", "-_", "-$_", "$-_", "(_)", "($_)", "_-", "−_ €"])
    return cents / 10**decimals * (-1 if re.search(r"[-−(]", form) else 1), mark, form.replace("_", figure)


def test_an_amount_is_read_back_and_no_piece_of_it_confirms_another():
    def check(given):
        (value, mark, spelled), cut = given
        assert parse_number(spelled, mark) == value
        document = DocumentText(f"Postage is 4{mark}90. The fee is {spelled} in all.")
        start = document.text.rindex(f" {spelled} ") + 1
        place = Location(start + cut % len(spelled), start + len(spelled), None)
        pieces = {parse_number(piece, each) for piece in (spelled, spelled[cut % len(spelled) :]) for each in ".,"}
        others = (pieces | {-value, value * 1000, value / 1000, value * 100}) - {None, value}
        assert not [other for other in others if confirms(document, place, other, NUMBER)]
        return confirms(document, place, value, NUMBER)

    assert holds(check, lambda draw: (amount(draw), draw.choice([0, 0, 1, 2, 3, 5])), 300) > 0.3


def test_a_column_is_read_under_each_decimal_mark_as_its_cells_are():
    def check(cells):
        read = TypedColumn("sum", TableOptions()).observe(cells, range(len(cells))).values
        for mark in ".,":
            numbers = [parse_number(cell, mark) for cell in cells]
            assert read.get(mark) == (None if None in numbers else numbers)
        return "," in read

    def make(draw):
        spelled = (amount(draw)[2] for _ in range(draw.randint(1, 3)))
        return [draw.choice([cell, cell.translate({44: "，", 46: "．"})]) for cell in spelled]

    assert holds(check, make, 300) > 0.3


def test_a_date_is_read_back_and_confirms_no_other():
    forms = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%Y", "%Y年%m月%d日"]

    def check(given):
        day, form = given
        spelled = day.strftime(form)
        assert parse_date(spelled, "mdy" if form.startswith("%m") else "dmy").date() == day
        document, place = DocumentText(f"It ends on {spelled}."), Location(11, 11 + len(spelled), None)
        others = {f"{day.year}-{day.day:02}-{day.month:02}", str(day + timedelta(1))} - {str(day)}
        assert not [other for other in others if confirms(document, place, other, DATE)]
        return confirms(document, place, str(day), DATE)

    assert (
        holds(check, lambda draw: (date(1900, 1, 1) + timedelta(draw.randrange(73_000)), draw.choice(forms)), 300) > 0.7
    )


def test_a_passage_of_whole_words_is_found_and_what_is_found_has_its_letters():
    def letters(text):
        return len(re.findall(r"[ax中国]", text))

    def check(given):
        before, quote, after = given
        document = DocumentText(f"{before} {quote} {after}")
        found = list(places(document, quote))
        for place in found:
            assert 0 <= place.start < place.end <= len(document.text)
            assert letters(document.text[place.start : place.end]) == letters(quote)
        assert found or not re.search(r"\w", quote)
        return found

    assert holds(check, lambda draw: tuple(jumble(draw, WORDS, 6) for _ in range(3)), 1000) > 0.5


def test_a_quote_may_begin_with_the_dash_of_a_list():
    assert next(places(DocumentText("Terms:\n-\t Rent is due."), "- Rent is due")) == Location(7, 21, None)
    assert not any(places(DocumentText("a loss of\n  500"), "-500"))
