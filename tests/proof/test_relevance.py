import pytest

from perdure.core.documents.text import DocumentText
from perdure.core.proof.quotes import locate
from perdure.core.proof.relevance import has_rival, is_about, list_is_about
from perdure.core.spec.job import OutputField

LAW = OutputField(name="governing_law", description="The state or country whose law governs the contract")
MADE = OutputField(name="agreement_date", type="date", description="The date on which the contract was made")
DUE = OutputField(name="date", type="date", description="When payment is due")
PRICE = OutputField(name="unitPrice", type="number")
TABLE = "| Part | Unit price | Total |\n|---|---|---|\n| Bolt | 4 | 12 |\n| Nut | 3 | 9 |"


@pytest.mark.parametrize(
    ("field", "text", "value", "expected"),
    [
        (LAW, "It is governed by the laws of Idaho.", "Idaho", True),
        (LAW, "9. Governing Law. The statutes of Idaho apply.", "Idaho", True),
        (LAW, "Wren LLC, organized under the laws of the State of Idaho, sells hay.", "Idaho", False),
        (LAW, "The laws of Utah govern this deed between us. Notices go to Boise, Idaho.", "Idaho", False),
        (LAW, "governing law: Utah\noffice: Idaho", "Idaho", False),
        (LAW, "office: Utah\ngoverning law: Idaho", "Idaho", True),
        (LAW, "Es gilt das Recht von Idaho.", "Idaho", False),
        (LAW, "The laws of the State of Idaho govern.", "The laws of the State of Idaho govern.", False),
        (LAW, "It is governed by the laws of the State of Idaho.", "the laws of the State of Idaho", True),
        (MADE, "This Agreement is made on 4 May 2020.", "2020-05-04", True),
        (MADE, "This Agreement expires on 4 May 2020.", "2020-05-04", False),
        (DUE, "Invoice date: 4 May 2020", "2020-05-04", False),
        (DUE, "Payments are due on 4 May 2020.", "2020-05-04", True),
        (OutputField(name="乙方"), "乙方：青岚物流", "青岚物流", True),
    ],
)
def test_a_value_is_about_a_field_whose_words_stand_in_its_own_sentence(field, text, value, expected):
    document = DocumentText(text)
    assert is_about(document, locate(document, text), value, field) == expected


@pytest.mark.parametrize("part", ["Nut", "Nut \\| zinc"])
def test_in_a_table_the_header_of_the_values_own_column_counts(part):
    document = DocumentText(TABLE.replace("Nut", part))
    assert [is_about(document, locate(document, str(value)), value, PRICE) for value in (3, 9)] == [True, False]


def test_a_date_has_a_rival_where_the_same_words_stand_with_another():
    text = "This Agreement is dated 4 May 2020, or 05/04/2020. Work ends on 1 June 2021."
    assert not has_rival(DocumentText(text), "2020-05-04", MADE)
    assert has_rival(DocumentText(f"{text} It amends the Agreement dated 2 May 2018."), "2020-05-04", MADE)


def test_a_list_is_about_its_field_by_its_heading_or_its_header():
    def about(text, first, **field):
        return list_is_about(document := DocumentText(text), locate(document, first), OutputField(type="list", **field))

    assert about("Suppliers:\n- Ash Ltd\n- Elm Inc", "Ash Ltd", name="suppliers")
    assert not about("Suppliers are below.\nCustomers:\n- Ash Ltd", "Ash Ltd", name="suppliers")
    assert about(TABLE, "Bolt | 4", name="lines", fields=[{"name": "part"}, {"name": "unit_price"}])
    assert not about(TABLE, "Bolt | 4", name="lines", fields=[{"name": "guest"}, {"name": "room"}])
