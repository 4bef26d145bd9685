"""`match` and `dedupe`. The scripted model takes rows for the same thing if they have the same tag, such as «k1»."""

import re

from perdure.core.likeness.neighbours import nearest
from support.jobs import SAVE, job

MATCH = {"id": "pair", "action": "Find the same product.", "strategy": "match", "for_each": "ours", "against": "theirs"}
DEDUPE = {"id": "pair", "action": "Find the same firm.", "strategy": "dedupe", "for_each": "ours"}
OURS = {
    "a": "Kestrel kettle K100 «k1»",
    "b": "Kestrel toaster T7 «t7»",
    "c": "Heron lamp L2 «l2»",
    "d": "kettle by Kestrel, the large steel model for offices «k1»",
    "e": "Zzyzx",
}
THEIRS = {"x": "KESTREL K-100 kettle «k1»", "y": "kestrel  Toaster T7 «t7»", "z": "Heron lamp L3 «l3»"}


def chosen(text):
    own = re.search(r"Row, .*?(«\w+»)", text)[1]
    return next((key for key, row in re.findall(r'Candidate "(\w+)": (.*)', text) if own in row), None)


def model(asked):
    if "answers" in asked.wants:
        parts = re.findall(r'<material name="item (\d+)">(.*?)</material>', asked.text, re.DOTALL)
        return {"answers": [{"item": int(n), "answer": {"match": chosen(text)}} for n, text in parts]}
    return {next(iter(asked.wants)): chosen(asked.text)}


def table(names, **more):
    return {"items": [{"id": key, "name": name} | more for key, name in names.items()]}


async def links(api, thread="job"):
    return {key: next(iter(output.values())) for key, output in (await api.outputs("pair", thread)).items()}


async def verdict(api, key, status=200, **edit):
    answer = await api.http.patch("/v1/runs/job/items", json={"step": "pair", "key": key} | edit)
    assert answer.status_code == status, answer.text
    await api.rests("succeeded")


async def test_one_to_one_marks_a_conflict_and_the_saved_table_follows_a_persons_choice(api, outside):
    outside.script = model
    save = SAVE | {"args": {"source": "pair", "name": "pairs.csv", "include": ["match.name"]}}
    inputs = {"ours": table(OURS), "theirs": table(THEIRS)}
    await api.finish(job(0, MATCH | {"one_to_one": True}, save, inputs=inputs))
    assert await links(api) == {"a": "x", "b": "y", "c": None, "d": None, "e": None}
    assert len(outside.asked) == 3  # b is plainly equal, and e has no candidate
    assert set(outside.asked[0].schema["properties"]["match"]["anyOf"][0]["enum"]) <= set(THEIRS)
    (lost,) = await api.list("items", step="pair", key="d")
    assert (lost["cells"]["match"], lost["evidence"]["match"]["rivals"]) == (
        {"state": "unproven", "claimed": "x"},
        ["a"],
    )
    shown = await api.ok("GET", "/v1/runs/job/candidates", params={"step": "pair", "key": "d"})
    assert (shown["row"]["name"], shown["candidates"][0]["row"]["name"]) == (OURS["d"], THEIRS["x"])
    found = await api.ok("GET", "/v1/runs/job/candidates", params={"step": "pair", "key": "d", "q": "LAMP"})
    assert [each["key"] for each in found["candidates"]] == ["z"]

    await verdict(api, "d", confirm=["match"])
    await verdict(api, "c", 409, cells={"match": "x"})
    await verdict(api, "c", 422, cells={"match": "nowhere"})
    assert await links(api) == {"a": None, "b": "y", "c": None, "d": "x", "e": None}
    saved = (await api.artifact("pairs.csv")).splitlines()
    assert (saved[0], saved[4]) == ("key,match.name,match,unproven", f"d,{THEIRS['x']},x,")
    assert saved[1].startswith('a,,,"Left out of match:')
    book = await api.http.get("/v1/runs/job/table", params={"step": "pair", "include": "match.name", "review": True})
    assert "another row is matched to that one" in book.text and THEIRS["x"] in book.text
    await verdict(api, "d", revert=["match"])
    assert (await links(api))["a"] == "x" and len(outside.asked) == 3


async def test_a_batch_shares_a_call_and_hidden_columns_of_either_table_reach_no_model(api, outside):
    outside.script = model
    theirs = {"items": [{"id": key, "title": name, "cost": "SECRET"} for key, name in THEIRS.items()]}
    step = MATCH | {"batch": 10, "show": "item.name", "compare": "item.name or item.title"}
    inputs = {"ours": table(OURS, margin="SECRET"), "theirs": theirs}
    await api.finish(job(0, step | {"show_against": "item.title"}, inputs=inputs))
    assert await links(api) == {"a": "x", "b": "y", "c": None, "d": "x", "e": None}
    assert len(outside.asked) == 1 and "SECRET" not in outside.asked[0].text
    await api.finish(job(0, step | {"on_failure": "continue"}, inputs=inputs, thread_id="blind"), "partial")
    assert "show_against" in (await api.list("items", "blind"))[0]["error"]["message"]


async def test_duplicates_name_their_first_row_and_stay_parted(api, outside):
    outside.script = model
    firms = {
        "a": "Alder Freight «f»",
        "b": "Birch Bakery «b»",
        "c": "Alder Freight and Storage Ltd «f»",
        "d": "A. Freight and Storage Ltd «f»",
        "e": "birch bakery «b»",
    }
    await api.finish(job(0, DEDUPE, inputs={"ours": table(firms)}))
    assert await links(api) == {"a": None, "b": None, "c": "a", "d": "a", "e": "b"}
    await verdict(api, "c", cells={"same_as": None})
    assert await links(api) == {"a": None, "b": None, "c": None, "d": "c", "e": "b"}
    await verdict(api, "c", 422, cells={"same_as": "c"})
    await verdict(api, "d", confirm=["same_as"])
    await verdict(api, "e", cells={"same_as": "a"})
    search = (await api.control("audits", {"step": "pair"}))["fields"]["same_as"]["search"]
    assert (search["missed"], search["of"]) == (1, 3)


async def test_an_audit_tells_the_searchs_misses_from_the_models_mistakes(api, outside):
    outside.script = model
    await api.finish(job(0, MATCH, inputs={"ours": table(OURS), "theirs": table(THEIRS)}))
    drawn = await api.control("audits", {"step": "pair"})
    assert drawn["fields"]["match"]["search"] is None
    await verdict(api, "c", cells={"match": "z"})  # it was offered
    await verdict(api, "e", cells={"match": "z"})  # it was not
    await verdict(api, "b", confirm=["match"])
    figure = (await api.ok("GET", f"/v1/runs/job/audits/{drawn['id']}"))["fields"]["match"]
    assert (figure["right"], figure["search"]) == (1, {"missed": 1, "of": 3, "low": 0.2, "high": 0.6})
    assert figure["sentence"].endswith("missed the right row for 1 of 3, and so for 20 to 60% of the table.")


async def test_a_step_that_cannot_link_rows_is_refused(api):
    inputs = {"ours": table(OURS), "theirs": table(THEIRS)}
    for step, cause in (
        (MATCH | {"against": None}, "needs `against`"),
        (MATCH | {"against": "ours"}, "use strategy dedupe"),
        (MATCH | {"against": "[1, 2]"}, "must be an input or a step with items"),
        (MATCH | {"compare": "item.label"}, "no field 'label'"),
        (MATCH | {"fields": [{"name": "match", "type": "boolean"}]}, "holds a key"),
        (DEDUPE | {"one_to_one": True}, "needs strategy match"),
    ):
        assert cause in (await api.http.post("/v1/runs", json=job(0, step, inputs=inputs))).json()["detail"]


async def test_a_night_asks_only_where_a_new_row_is_a_candidate_and_a_verdict_follows_a_row_that_moves(api, outside):
    def keyless(*names):
        return {"items": [{"name": name} for name in names]}

    outside.script = model
    ours = table({key: OURS[key] for key in "acd"})
    await api.finish(job(0, MATCH, inputs={"ours": ours, "theirs": keyless(THEIRS["x"], THEIRS["z"])}))
    await verdict(api, "d", cells={"match": "2"})
    assert await links(api) == {"a": "1", "c": None, "d": "2"} and len(outside.asked) == 3

    await api.control("edit", {"inputs": {"ours": ours, "theirs": keyless("Heron L2 «l2»", THEIRS["x"], THEIRS["z"])}})
    await api.rests("succeeded")
    assert await links(api) == {"a": "2", "c": "1", "d": "3"}
    assert [OURS["c"] in asked.text for asked in outside.asked[3:]] == [True]


async def test_a_pilots_search_serves_the_rest_of_the_run_and_a_fork(api, outside, monkeypatch):
    def counted(*args, **options):
        searched.append(options)
        return nearest(*args, **options)

    searched, outside.script = [], model
    monkeypatch.setattr("perdure.core.durable.inputs.candidates.nearest", counted)
    monkeypatch.setattr("perdure.core.store.searches.PART_BYTES", 100)
    await api.finish(job(0, MATCH, inputs={"ours": table(OURS), "theirs": table(THEIRS)}, pilot=1), "waiting")
    await api.decide((await api.pending())[0], "approve")
    await api.rests("succeeded")
    await api.control("fork", {"thread_id": "copy", "pilot": None})
    await api.rests("succeeded", "copy")
    assert await links(api) == await links(api, "copy") == {"a": "x", "b": "y", "c": None, "d": "x", "e": None}
    assert len(searched) == 1
