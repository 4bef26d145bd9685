"""`reduce` with `by`: one item for each group."""

import re

from support.jobs import EXTRACT, SAVE, job
from support.outside import note
from support.papers import lines, pdf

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


async def test_an_edit_does_not_call_a_groups_correction_lost_while_the_groups_are_made_anew(api, outside):
    outside.script = answer
    await api.finish(job(3, LABEL, FOLD))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "fold", "key": "billing", "cells": {"gist": "mine"}})
    await api.rests("succeeded")
    assert not (await api.control("edit", {"add": {"notes": {"items": [note(3)]}}}))["set_aside"]
    await api.rests("succeeded")
    assert (await gists(api))["billing"] == "mine"


async def test_a_by_that_does_not_fit_is_refused_or_names_the_row(api):
    for step, cause in (
        (FOLD | {"by": "item.topic"}, "'item' has no field 'topic'"),
        (FOLD | {"where": "item.about != 'login'"}, "is a group, and has no field 'about'"),
        (FOLD | {"by": "about"}, "unknown name 'about'"),
        (FOLD | {"strategy": "call", "over": None}, "`by` needs strategy reduce"),
    ):
        assert cause in (await api.http.post("/v1/runs", json=job(1, EXTRACT, step))).json()["detail"]
    await api.finish(job(1, EXTRACT, FOLD | {"by": "item.about.x.y", "on_failure": "continue"}), "partial")
    assert "For 'n0'" in (await api.list("items", status="failed"))[0]["error"]["message"]


RENT = {"id": "terms", "action": "Give the rent as amended.", "strategy": "reduce", "over": "docs", "evidence": True}
RENT |= {"by": "key.split('/')[0]", "fields": [{"name": "rent", "type": "integer"}]}


def latest_rent(asked):
    if "lease" in asked.wants:
        return {"lease": re.search(r"Lease (\w)", asked.text)[1]}
    rent = max(re.findall(r"rent is (\d+)", asked.text))
    return {"rent": {"value": int(rent), "quote": f"The rent is {rent}"}}


async def rents(api):
    found = await api.list("items", step="terms")
    return {item["key"]: (item["output"]["rent"], item["evidence"]["rent"]["file"]) for item in found}


async def test_a_groups_quotes_open_their_own_files_and_a_new_file_asks_only_for_its_group(api, outside):
    outside.script = latest_rent
    files = {
        "a/1.txt": b"Lease A. The rent is 900.",
        "a/2.pdf": pdf(lines("Amendment to Lease A."), lines("The rent is 950 from June.")),
        "a/3.pdf": b"%PDF-1.4 torn",
        "b/1.txt": b"Lease B. The rent is 700.",
    }
    save = SAVE | {"args": {"source": "terms", "name": "t.csv", "quotes": True}}
    await api.finish(
        job(0, RENT, save, inputs={"docs": {"files": [await api.upload(*each) for each in files.items()]}})
    )
    assert await rents(api) == {"a": (950, "a/2.pdf"), "b": (700, "b/1.txt")}
    first = (await api.list("items", step="terms"))[0]
    proof = first["evidence"]["rent"]
    document = await api.ok("GET", "/v1/runs/job/document", params={"step": "terms", "key": "a", "file": proof["file"]})
    assert (document["text"][proof["start"] : proof["end"]], proof["page"]) == ("The rent is 950", 2)
    assert [part["part"] for part in first["unread"]] == ["a/3.pdf"]
    assert (await api.artifact("t.csv")).splitlines()[1].startswith("a,950,The rent is 950,a/2.pdf,2,")

    edit = {"step": "terms", "key": "a", "cells": {"rent": 900}, "quote": "The rent is 900"}
    await api.ok("PATCH", "/v1/runs/job/items", edit)
    await api.rests("succeeded")
    asked = len(outside.asked)
    await api.control("edit", {"add": {"docs": {"files": [await api.upload("b/2.txt", b"The rent is 750.")]}}})
    await api.rests("succeeded")
    assert await rents(api) == {"a": (900, "a/1.txt"), "b": (750, "b/2.txt")}
    assert len(outside.asked) == asked + 1


async def test_members_are_grouped_by_what_a_step_found_and_hidden_columns_stay_hidden(api, outside):
    outside.script = latest_rent
    texts = ["Lease A. The rent is 900.", "Lease B. The rent is 700.", "On Lease A. The rent is 950."]
    rows = [{"id": f"r{at}", "text": text, "note": "The rent is 999"} for at, text in enumerate(texts)]
    find = {"id": "find", "action": "Which lease?", "for_each": "docs", "show": "item.text"}
    terms = RENT | {"over": "find", "by": "item.lease"}
    told = terms | {"id": "told", "evidence": False, "show": "input.text", "fields": [{"name": "lease"}]}
    await api.finish(job(0, find | {"fields": [{"name": "lease"}]}, terms, told, inputs={"docs": {"items": rows}}))
    assert await rents(api) == {"A": (950, "r2"), "B": (700, "r1")}
    assert await api.outputs("told") == {"A": {"lease": "A"}, "B": {"lease": "B"}}
    assert not any("999" in asked.text for asked in outside.asked)


IDLE = '''from perdure.sdk import tool

@tool(reads=True)
def idle() -> None:
    """Do nothing."""
'''


async def test_a_members_null_result_is_not_replaced_by_its_row(launch, outside, tmp_path):
    (tmp_path / "idle.py").write_text(IDLE)
    api = await launch(tools=str(tmp_path / "idle.py"))
    rows = [{"id": "r0", "text": "A lease.", "note": "The rent is 999"}]
    find = {"id": "find", "action": "Nothing.", "for_each": "docs", "strategy": "tool", "tool": "idle"}
    told = RENT | {"over": "find", "by": "key", "evidence": False, "show": ["item", "input.text"]}
    await api.finish(job(0, find, told, inputs={"docs": {"items": rows}}, tools={"idle": {}}))
    assert await api.outputs("find") == {"r0": None}
    (asked,) = outside.asked
    assert "A lease." in asked.text and "999" not in asked.text


async def test_a_folder_is_found_in_a_name_that_the_client_has_percent_encoded(api):
    async def stored_as(filename, **form):
        return (await api.ok("POST", "/v1/files", files={"file": (filename, b"Text.")}, data=form))["name"]

    assert await stored_as("a%2Fnew%20lease.txt") == "a/new lease.txt"
    assert await stored_as("a%2Fb.txt", name="a%2Fb.txt") == "a%2Fb.txt"
    assert [await stored_as(name) for name in ("a%20b.txt", "a/b%2Fc.txt")] == ["a%20b.txt", "a/b%2Fc.txt"]


async def test_a_verdict_on_an_entry_stays_with_its_file(api, outside):
    def rents_named(asked):
        found = re.findall(r"rent is (\d+)", asked.text)
        return {"rent": [{"value": rent, "quote": f"The rent is {rent}"} for rent in found]}

    outside.script = rents_named
    step = RENT | {"fields": [{"name": "rent", "type": "list"}]}
    files = [await api.upload(f"a/{at}.txt", f"The rent is 90{at}.".encode()) for at in (1, 2)]
    await api.finish(job(0, step, inputs={"docs": {"files": files}}))
    place = {"step": "terms", "key": "a"}
    first, second = (await api.ok("GET", "/v1/runs/job/entries", params=place | {"field": "rent"}))["entries"]
    assert (first["file"], second["file"], first["start"]) == ("a/1.txt", "a/2.txt", second["start"])
    await api.ok("PATCH", "/v1/runs/job/items", place | {"entries": {"rent": [{"op": "remove", "id": second["id"]}]}})

    outside.script = lambda asked: {"rent": rents_named(asked)["rent"][:1]}
    await api.control("edit", {"plan": {"steps": [step | {"action": "Give the first rent."}]}})
    await api.rests("succeeded")
    assert await api.outputs("terms") == {"a": {"rent": ["901"]}}
