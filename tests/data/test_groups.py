"""`reduce` with `by`: one item for each group."""

from support.jobs import EXTRACT, SAVE, job

LABEL = EXTRACT | {"fields": [{"name": "about"}, {"name": "tags", "type": "list"}]}
FOLD = {"id": "fold", "action": "Sum up.", "strategy": "reduce", "over": "extract", "by": "item.about"}
FOLD |= {"fields": [{"name": "gist"}]}
ABOUT = ["billing", "login", "billing", None]


def answer(asked):
    if "gist" in asked.wants:
        return {"gist": " ".join(f"n{n}" for n in range(9) if f"[n{n}]" in asked.text)}
    if "tags" in asked.wants:
        return {"about": ABOUT[asked.number], "tags": ["all", f"t{asked.number % 2}"]}


async def gists(api, step="fold", thread="job"):
    return {key: output["gist"] for key, output in (await api.outputs(step, thread)).items()}


async def test_each_group_is_an_item_and_only_a_group_that_changed_is_paid_for_again(api, outside):
    outside.script = answer
    tags = FOLD | {"id": "tags", "by": "item.tags", "where": "item.count < 4"}
    title = {"id": "title", "action": "Title {{ key }}.", "for_each": "fold"}
    save = SAVE | {"args": {"source": "fold", "name": "groups.csv", "include": ["count"]}}
    await api.finish(job(4, LABEL, FOLD, tags, title, save))
    assert await gists(api) == {"billing": "n0 n2", "login": "n1", "(none)": "n3"}
    assert await gists(api, "tags") == {"t0": "n0 n2", "t1": "n1 n3"}
    assert list(await api.outputs("title")) == ["billing", "login", "(none)"]
    table = (await api.http.get("/v1/runs/job/artifacts/groups.csv")).content.decode("utf-8-sig")
    assert table.splitlines()[:2] == ["key,count,gist", "billing,2,n0 n2"]

    for key in ("billing", "login"):
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "fold", "key": key, "cells": {"gist": "mine"}})
        await api.rests("succeeded")
    before = (await api.rests("succeeded"))["usage"]["calls"]
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n3", "cells": {"about": "login"}})
    run = await api.rests("succeeded")
    assert await gists(api) == {"billing": "mine", "login": "n1 n3"}
    assert [each["key"] for each in run["set_aside"]] == ["login"]
    assert run["usage"]["calls"] - before == 3  # login, its title, and the tag t1


async def test_a_by_that_does_not_fit_is_refused_or_names_the_row(api):
    for step, cause in (
        (FOLD | {"by": "item.topic"}, "'item' has no field 'topic'"),
        (FOLD | {"by": "about"}, "unknown name 'about'"),
        (FOLD | {"strategy": "call", "over": None}, "`by` needs strategy reduce"),
    ):
        assert cause in (await api.http.post("/v1/runs", json=job(1, EXTRACT, step))).json()["detail"]
    await api.finish(job(1, EXTRACT, FOLD | {"by": "item.about.x.y", "on_failure": "continue"}), "partial")
    assert "For 'n0'" in (await api.list("items", status="failed"))[0]["error"]["message"]
