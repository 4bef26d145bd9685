"""`query` and `ask`."""

import pytest

from perdure.core.control.inquiries.wordings import filled
from perdure.core.spec.errors import Failure
from support.jobs import EXTRACT, LEASE, SIZED, job
from support.outside import http_error

TEXTS = {
    "a": ("The tenant is Ada. The rent is 900.", "Ada", 900),
    "b": ("The tenant is Bo. The rent is 950.", "Bo", 950),
    "c": ("The tenant is Cy. No rent is named.", "Cy", 800),  # invented
    "d": ("The tenant is Di. The rent is 100.", "Di", 100),
    "e": ("This one fails.", None, None),
}
DEAR = {
    "sql": "select count(*) as n, sum(rent) as total from extract where rent > 500",
    "sources": [{"table": "extract", "where": "rent > 500"}],
    "missing": None,
}


def extraction(asked):
    text, tenant, rent = next(each for each in TEXTS.values() if each[0] in asked.text)
    if tenant is None:
        return "no JSON"
    return {"tenant": {"value": tenant, "quote": text[:16]}, "rent": {"value": rent, "quote": f"The rent is {rent}."}}


@pytest.fixture
async def leases(api, outside):
    outside.script = lambda asked: extraction(asked) if "tenant" in asked.wants and "rent" in asked.wants else None
    rows = [{"id": key, "text": text, "iban": f"SECRET-{key}"} for key, (text, *_) in TEXTS.items()]
    step = LEASE | {"show": "item.text", "on_failure": "continue", "max_attempts": 1}
    run = await api.finish(job(0, step, inputs={"leases": {"items": rows}}, budget={"max_calls": 40}), "partial")
    outside.asked.clear()
    return run


def replies(outside, *answers):
    waiting = list(answers)
    outside.script = lambda asked: waiting.pop(0)


async def test_a_query_reads_inputs_steps_and_cells_and_nothing_else(api, leases):
    sql = (
        "select key, iban, rent, state from leases join extract using (key) join cells using (key) where field = 'rent'"
    )
    rows = (await api.control("query", {"sql": sql + " and key in ('a', 'c') order by 1"}))["rows"]
    assert rows == [
        {"key": "a", "iban": "SECRET-a", "rent": 900, "state": "proven"},
        {"key": "c", "iban": "SECRET-c", "rent": None, "state": "unproven"},
    ]
    for bad, cause in (("delete from extract", "exactly one SELECT"), ("from lease", "All tables: leases, extract")):
        refused = await api.http.post("/v1/runs/job/query", json={"sql": bad})
        assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert await api.run() == leases


async def test_an_answer_has_the_figures_of_its_rows_with_cites_and_caveats_and_is_metered(api, outside, leases):
    hidden = DEAR | {"sql": "select iban from leases"}
    replies(outside, hidden, DEAR, {"answer": "They pay 1,900."}, {"answer": "{1.n} pay over 500: {1.total} in all."})
    answer = await api.control("ask", {"question": "Who pays over 500?"})
    assert (answer["answer"], answer["rows"]) == ("2 pay over 500: 1850 in all.", [{"n": 2, "total": 1850}])
    assert [(cite["key"], cite["field"], cite["quote"]) for cite in answer["cites"]] == [
        ("a", "rent", "The rent is 900."),
        ("b", "rent", "The rent is 950."),
    ]
    assert [(each["field"], each["kind"], each["rows"]) for each in answer["caveats"]] == [
        ("rent", "unproven", 1),
        (None, "failed", 1),
    ]
    assert not any("SECRET" in asked.text for asked in outside.asked)
    assert '- "tenant" VARCHAR: ' in outside.asked[0].text and '- "rent" BIGINT: ' in outside.asked[0].text
    run = await api.run()
    assert run["usage"]["calls"] - leases["usage"]["calls"] == answer["usage"]["calls"] == 4
    assert run["usage"]["unconfirmed_calls"] == 0
    assert run | (unspent := {"usage": None, "total_usage": None}) == leases | unspent


async def test_a_row_whose_new_column_has_failed_is_left_out_only_of_answers_that_need_that_column(api, outside):
    await api.finish(job(3))
    outside.script = lambda asked: "no JSON" if asked.number == 1 else None
    await api.control("edit", {"plan": {"steps": [SIZED]}})
    await api.rests("partial")
    for column, count, caveats in (
        ("about", 3, []),
        ("size", 2, ["The answer leaves out 1 of the 3 rows of 'extract', which failed."]),
    ):
        counting = {"sql": f"select count({column}) as n from extract", "sources": [], "missing": None}
        replies(outside, counting, {"answer": "{1.n}."})
        answer = await api.control("ask", {"question": "How many?"})
        assert (answer["rows"], [each["message"] for each in answer["caveats"]]) == ([{"n": count}], caveats)


async def test_a_missing_column_is_offered_and_a_short_budget_or_a_dead_model_is_told(api, outside, leases):
    missing = {"step": "extract", "name": "deposit", "type": "integer", "description": "The deposit."}
    replies(outside, {"sql": None, "sources": [], "missing": missing})
    answer = await api.control("ask", {"question": "What are the deposits?"})
    assert (answer["sql"], answer["offer"]["field"]["name"], answer["offer"]["rows"]) == (None, "deposit", 5)
    assert answer["offer"]["estimate"]["cost_usd"] == pytest.approx(leases["usage"]["cost_usd"], rel=0.01)

    replies(outside, DEAR, {"answer": "{1.n} do."})
    unpriced = await api.http.post("/v1/runs/job/ask", json={"question": "Who?", "model": "home-made"})
    assert (unpriced.status_code, unpriced.json().get("answer")) == (200, "2 do."), unpriced.text

    outside.script = lambda asked: http_error(401, "Bad key.")
    assert (await api.http.post("/v1/runs/job/ask", json={"question": "Who?"})).status_code == 503
    assert (await api.run())["status"] == "partial"

    outside.script = None
    await api.finish(job(2, thread_id="tight", budget={"max_calls": 3}))
    replies(outside, DEAR | {"sql": "select count(*) as notes from extract", "sources": []})
    assert (await api.control("ask", {"question": "How many?"}, "tight"))["answer"] == "notes: 2"
    refused = await api.http.post("/v1/runs/tight/ask", json={"question": "How many?"})
    assert (refused.status_code, refused.json()["code"]) == (409, "budget")
    assert (await api.run("tight"))["usage"]["calls"] == 3


async def test_a_model_without_a_price_answers_unless_the_thread_states_a_limit_of_cost(api, outside):
    await api.finish(job(2))
    await api.finish(job(2, thread_id="capped", budget={"max_cost_usd": 1}))
    counting = DEAR | {"sql": "select count(*) as notes from extract", "sources": []}
    outside.script = lambda asked: counting if "sql" in asked.wants else {"answer": "{1.notes} notes."}
    question = {"question": "How many?", "model": "homemade"}
    assert (await api.control("ask", question))["rows"] == [{"notes": 2}]
    refused = await api.http.post("/v1/runs/capped/ask", json=question)
    assert refused.status_code == 422 and "no known price" in refused.text


async def test_a_question_is_answered_by_a_model_that_refuses_one_of_its_settings(launch, outside):
    api = await launch(model="picky", models={"picky": {"params": {"temperature": 0.3}}})
    await api.finish(job(2, EXTRACT | {"where": "false"}))
    count = DEAR | {"sql": "select count(*) as n from notes", "sources": []}
    replies(
        outside,
        http_error(400, "Unsupported parameter: 'temperature'.", param="temperature"),
        count,
        {"answer": "{1.n}."},
    )
    assert (await api.control("ask", {"question": "How many?"}))["rows"] == [{"n": 2}]


def test_a_wording_may_hold_gaps_and_the_questions_own_figures_only():
    rows = [{"who": "Ada", "sum(rent)": 1.5}, {"who": "{2.who}", "sum(rent)": None}]
    assert filled("{#} in 2024: {*.who}; {1.sum(rent)}", rows, "In 2024?") == "2 in 2024: Ada, {2.who}; 1.5"
    for bad in ("There are 2.", "Two do.", "Forty do.", "٢", "{3.who}", "{0.who}", "{1.rent}", "{7}", " "):
        with pytest.raises(Failure):
            filled(bad, rows, "In 2024?")
