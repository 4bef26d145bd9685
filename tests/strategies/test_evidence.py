"""What makes a cell proven, and what the table says of one that is not."""

import csv
import io

import pytest

from perdure.core.documents.text import DocumentText
from perdure.core.proof import quotes
from perdure.core.spec.job import OutputField
from perdure.graphs.strategies.claims import Claims
from support.jobs import EXTRACT, SAVE, job
from support.outside import MODEL
from support.readings import KNOWN

REVIEW = SAVE | {"args": SAVE["args"] | {"review": True}}
TEXT = "Wren Pty Ltd, of Boise, Idaho, sells hay. Es gilt das Recht von Bayern. The price is $40. It ships to Utah."
CLAIMS = {
    "price": ("$40", "The price is $40."),
    "seller": ("Wren Pty Ltd.", "Wren Pty Ltd."),
    "law": ("Bayern", "Recht von Bayern"),
    "court": ("Idaho", "Boise, Idaho"),
    "origin": ("Utah", "It comes from Utah"),
}


def over(*texts, fields):
    step = EXTRACT | {"fields": fields, "evidence": True}
    return job(0, step, REVIEW, inputs={"notes": {"items": [{"text": text} for text in texts]}})


@pytest.mark.parametrize(("known", "read_again"), [(KNOWN, "proven"), (KNOWN | {"deposit": True}, "inferred")])
async def test_a_yes_proves_a_value_only_if_the_model_refuses_what_is_known_to_be_false(
    api, outside, known, read_again
):
    def script(asked):
        if asked.wants == set(known):
            return known
        if "price" in asked.wants:
            return {name: {"value": value, "quote": quote} for name, (value, quote) in CLAIMS.items()}
        return {"seller": True, "law": True, "court": False, "origin": False}

    outside.script = script
    await api.finish(over(TEXT, f"{TEXT} Again.", fields=[{"name": name} for name in CLAIMS]))
    for item in await api.list("items", step="extract"):
        states = [cell["state"] for cell in item["cells"].values()]
        assert states == ["proven", read_again, read_again, "unproven", "unproven"]
        assert [item["evidence"][name]["flag"] for name in ("court", "origin")] == ["not_about_it", "no_such_quote"]
    assert sum(asked.wants == set(known) for asked in outside.asked) == 1
    row = next(csv.DictReader(io.StringIO(await api.artifact("notes.csv"))))
    assert ("Check law: only a model's reading" in row["notes"]) == (read_again == "inferred")
    assert "“Idaho”, but a second reading found that its quote answers another question" in row["notes"]
    assert row["origin_quote"] == "Utah" and "The passage shown has the value" in row["notes"]


async def test_a_model_that_agrees_with_anything_is_not_asked_about_what_a_quote_states(api, outside):
    claims = {name: {"value": value, "quote": quote} for name, (value, quote) in CLAIMS.items()}
    outside.script = lambda asked: claims if "price" in asked.wants else dict.fromkeys(asked.wants, True)
    await api.finish(over(TEXT, fields=[{"name": name} for name in CLAIMS]))
    (item,) = await api.list("items", step="extract")
    assert [cell["state"] for cell in item["cells"].values()] == ["proven", *["inferred"] * 4]
    assert [asked.wants for asked in outside.asked] == [set(CLAIMS), set(KNOWN), {"origin"}]


@pytest.mark.parametrize(("verdict", "state"), [(True, "proven"), (False, "inferred")])
async def test_a_long_list_is_judged_once_and_one_no_does_not_empty_it(api, outside, verdict, state):
    names = [f"Guest{letter}" for letter in "ABCDEFGHIJKL"]
    answers = [KNOWN, {"present #1": verdict}, {"present": [{"value": name, "quote": name} for name in names]}]
    outside.script = lambda asked: next(answer for answer in answers if set(answer) == asked.wants)
    await api.finish(over(", ".join(names), fields=[{"name": "present", "type": "list"}]))
    (item,) = await api.list("items", step="extract")
    assert (item["output"]["present"], item["cells"]["present"]["state"]) == (names, state)


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("It ships to Utah. The price is $40.", "The price is $40"),
        ("Wren Pty Ltd ... The price is $40", "The price is $40"),
        ("It ships to Utah. The hay costs $40.", None),
    ],
)
def test_of_a_quote_that_joins_passages_the_one_that_states_the_value_counts(quote, found):
    claims = Claims(DocumentText(TEXT), OutputField(name="price"))
    claims.add({"price": {"value": "$40", "quote": quote}})
    (claim,) = claims.all
    assert (TEXT[claim.place.start : claim.place.end] if claim.is_plain else None) == found


@pytest.mark.parametrize(("last", "found"), [("It ships to Utah", TEXT[TEXT.index("sells") : -1]), ("It flies", None)])
def test_a_value_that_follows_from_several_passages_is_judged_by_the_stretch_that_holds_them(last, found):
    claims = Claims(DocumentText(TEXT), OutputField(name="trade"))
    claims.add({"trade": {"value": "hay for Utah", "quote": f"sells hay [...] {last}"}})
    (claim,) = claims.all
    assert not claim.is_plain and (claim.place and TEXT[claim.place.start : claim.place.end]) == found


def test_equal_quotes_are_placed_in_one_pass_over_the_document(monkeypatch):
    looks = []
    monkeypatch.setattr(quotes, "_offset", lambda *at, real=quotes._offset: looks.append(at) or real(*at))
    claims = Claims(DocumentText("Valve\n" * 1000), OutputField(name="parts", type="list"))
    claims.add({"parts": [{"value": "Valve", "quote": "Valve"}] * 1001})
    assert [claim.place.start for claim in claims.all] == list(range(0, 6000, 6))
    assert len(looks) < 5 * 1000


async def test_where_the_server_takes_one_call_at_a_time_an_item_is_finished_before_the_next(launch, outside):
    api = await launch(models={MODEL: {"max_in_flight": 1}})
    await api.finish(job(3, EXTRACT | {"judge": True}, concurrency="auto"))
    assert [asked.number for asked in outside.asked] == [0, 0, 1, 1, 2, 2]
