import io

import openpyxl

from support.outside import http_error
from support.tickets import LABEL, adding, edit, judge, ticket, tickets_job, truth, wrong_about

WRONG = range(0, 40, 4)


def is_wrong(key):
    return int(key[1:]) in WRONG


async def figure(api, audit, field="topic"):
    return (await api.ok("GET", f"/v1/runs/job/audits/{audit['id']}"))["fields"][field]


async def test_an_audit_counts_the_models_own_values_and_never_flatters_them(api, outside):
    outside.script = wrong_about(*WRONG)
    await api.finish(tickets_job(40))
    audit = await api.control("audits", {"size": 32})
    assert len(set(audit["keys"])) == 32 and audit["keys"] != [f"t{n}" for n in range(32)]
    assert (audit["fields"]["topic"]["low"], list(audit["open"])) == (None, audit["keys"])
    assert {item["key"] for item in await api.list("items", audit=audit["id"])} == set(audit["keys"])

    await judge(api, easy := [key for key in audit["keys"] if not is_wrong(key)])
    early = await figure(api, audit)
    await judge(api, filter(is_wrong, audit["keys"]))
    done = await figure(api, audit)

    assert (early["right"], early["of"], early["high"]) == (len(easy), len(easy), 1) and "somewhere" in early[
        "sentence"
    ]
    assert (done["right"], done["of"], done["low"], done["outdated"]) == (len(easy), 32, early["low"], None)
    assert "from 32 of 40 rows. About" in done["sentence"] and 0 < done["more_rows"] <= 8
    book = openpyxl.load_workbook(io.BytesIO((await api.http.get("/v1/runs/job/table?format=xlsx")).content))
    assert book["Accuracy"]["A2"].value == done["sentence"]

    whole = await api.control("audits", {"size": 1000})
    assert whole["keys"][:32] == audit["keys"] and whole["reviewed"] == 32
    await judge(api, whole["open"])
    assert (await figure(api, whole))["sentence"] == "topic: 75% right, from all 40 rows."


async def test_only_what_changes_a_column_outdates_its_figure(api, outside):
    outside.script = wrong_about(0)
    await api.finish(tickets_job(12))
    audit = await api.control("audits")
    await judge(api, audit["keys"])

    wider = LABEL | {"fields": [*LABEL["fields"], {"name": "team"}]}
    await edit(api, outside, plan={"steps": [wider]})
    assert (await figure(api, audit))["sentence"] == "topic: 92% right, from all 12 rows."

    await edit(api, outside, plan={"steps": [wider | {"action": "Name the topic."}]})
    reworded = await figure(api, audit)
    assert (reworded["right"], reworded["outdated"]) == (12, "The model has given other answers since.")

    await edit(api, outside, **adding(ticket(12), ticket(13)))
    assert (await figure(api, audit))["sentence"].endswith("Outdated: 2 rows have come or changed since.")
    again = await api.control("audits", {"fields": ["topic"]})
    assert again["keys"][:12] != audit["keys"] and sorted(again["open"]) == ["t12", "t13"]


async def test_gold_stands_in_for_people_and_a_failed_row_is_wrong(api, outside):
    script = wrong_about(1)
    outside.script = lambda asked: http_error(400, "No.", code="content_filter") if asked.number == 2 else script(asked)
    await api.finish(tickets_job(6), "partial")
    audit = await api.control("audits")
    assert (audit["reviewed"], audit["fields"]["topic"]["right"]) == (1, 0)

    gold = [{"ID": f"t{n}", "Topic": truth(n).upper() if n < 5 else "?"} for n in range(6)]
    given = await api.control(f"audits/{audit['id']}/gold", {"rows": gold})

    assert (given["open"], given["fields"]["topic"]["right"], given["fields"]["topic"]["of"]) == (
        {"t5": ["topic"]},
        3,
        5,
    )
    assert (await api.outputs("label"))["t1"] == {"topic": truth(2)}
    for body, complaint in [({"fields": ["nope"]}, "has no field 'nope'"), ({"size": 0}, "size")]:
        refusal = await api.http.post("/v1/runs/job/audits", json=body)
        assert refusal.status_code == 422 and complaint in refusal.text
    await api.finish(tickets_job(1, thread_id="other"))
    assert (await api.http.get(f"/v1/runs/other/audits/{audit['id']}")).status_code == 404


async def test_more_gold_adds_to_what_was_given(api, outside):
    outside.script = wrong_about()
    await api.finish(tickets_job(2, LABEL | {"fields": [*LABEL["fields"], {"name": "team"}]}))
    audit = await api.control("audits")
    for rows in (
        [{"id": "t0", "topic": truth(0)}, {"id": "t1", "topic": "other"}],
        [{"id": "t0", "topic": "?", "team": "other"}, {"id": "t1", "topic": truth(1), "team": "?"}],
    ):
        given = await api.control(f"audits/{audit['id']}/gold", {"rows": rows})
    assert [(each["right"], each["of"]) for each in given["fields"].values()] == [(2, 2), (0, 1)]
