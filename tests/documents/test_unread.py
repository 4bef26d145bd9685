"""What was not read is named wherever the result goes, and is read once there is OCR."""

import csv
import io
import json

import pytest

from perdure.core.upgrades.without_cells import give_cells
from support.jobs import EXTRACT, SAVE, job
from support.outside import never
from support.papers import PASSWORD, at, lines, mail, pdf, picture, scan
from support.site import sql

VISION = {"ocr_model": "gpt-4o"}
MIXED = pdf(lines("Note #1#."), scan(at(50, 20, "EXHIBIT 4")))
FOLLOW = EXTRACT | {"id": "sort", "action": "Sort it.", "for_each": "extract"}
RENT = EXTRACT | {"fields": [{"name": "rent", "type": "integer"}], "evidence": True}
SEEN = "Note #7#. The rent is 4,500."


async def files_job(api, files, *steps, **more):
    ids = [await api.upload(name, content) for name, content in files.items()]
    return job(0, *steps, inputs={"notes": {"files": ids}}, **more)


def pictures(outside):
    return [asked for asked in outside.asked if asked.wants == {"text"}]


def with_eyes(asked):
    if asked.wants == {"text"}:
        return {"text": SEEN}
    if "rent" in asked.wants:
        return {"rent": {"value": 4500, "quote": "The rent is 4,500"}}


async def test_an_unread_part_reaches_the_prompt_the_items_the_counts_and_the_table(api, outside):
    files = {"a.pdf": MIXED, "b.txt": b"Note #2#.", "c.eml": mail("Note #3#.", locked_pdf=pdf("", trailer=PASSWORD))}
    memo = {"id": "memo", "action": "Sum up.", "strategy": "reduce", "over": "sort"}
    save = SAVE | {"args": {"source": "sort", "name": "notes.csv"}}
    run = await api.finish(await files_job(api, files, EXTRACT, FOLLOW, save, memo))

    assert [step["unread"] for step in run["steps"]] == [2, 2, 0, 0]
    prompts = "\n".join(asked.text for asked in outside.asked)
    assert "EXHIBIT 4\n[Page 2 is a picture, and was not read.]" in prompts
    assert "may lack what stands there: attachment locked.pdf" in outside.asked[-1].text
    found = await api.list("items", step="extract", unread=True)
    assert [(item["key"], [gap["part"] for gap in item["unread"]]) for item in found] == [
        ("a.pdf", ["page 2"]),
        ("c.eml", ["attachment locked.pdf"]),
    ]
    assert found[0]["unread"][0].keys() == {"part", "reason"}
    column = [row["unread"] for row in csv.DictReader(io.StringIO(await api.artifact("notes.csv")))]
    assert [text.partition(":")[0] for text in column] == ["page 2", "", "attachment locked.pdf"]

    before = len(outside.asked)
    assert (await api.control("retry"))["status"] == "succeeded"  # without OCR there is nothing to gain
    await api.control("fork", {"thread_id": "again"})
    await api.rests("succeeded", "again")
    assert len(outside.asked) == before


async def test_a_step_that_reads_all_files_names_those_that_it_could_not(api, outside):
    memo = {"id": "memo", "action": "Sum up.", "strategy": "reduce", "over": "notes"}
    grouped = memo | {"id": "groups", "by": "item.name", "depends_on": ["memo"]}
    run = await api.finish(await files_job(api, {"a.pdf": MIXED, "b.png": picture("Rent")}, memo, grouped))
    assert "The step 'groups' could not read all of b.png." in [notice["message"] for notice in run["notices"]]
    (item,) = await api.list("items", step="memo")
    assert [gap["part"] for gap in item["unread"]] == ["page 2 of a.pdf", "b.png"]
    assert "[b.png] This file could not be read." in outside.asked[0].text


@pytest.mark.parametrize("verb", ["retry", "fork"])
async def test_once_there_is_ocr_only_what_lacked_it_is_asked_again(launch, fleet, outside, verb):
    api, blind = await launch(worker=False, **VISION), await fleet.start()
    files = {"a.pdf": pdf(lines("Lease."), scan(at(50, 20, "EXHIBIT 4", 30))), "b.txt": b"Note #2#."}
    files["c.png"] = picture("Rent")
    await api.finish(await files_job(api, files, EXTRACT, SAVE), "partial")
    assert (await api.list("items", status="failed"))[0]["error"]["code"] == "no_text_layer"
    await blind.kill()
    await launch(**VISION)

    outside.script, before, thread = with_eyes, len(outside.asked), {"retry": "job", "fork": "again"}[verb]
    await api.control(verb, {"thread_id": thread} if verb == "fork" else None)
    run = await api.rests("succeeded", thread)
    assert sorted(str(asked.number) for asked in outside.asked[before:]) == ["7", "7", "None", "None"]
    assert run["usage"]["by_model"]["gpt-4o"]["calls"] == len(pictures(outside)) == 2
    assert (await api.artifact("notes.csv", thread)).split() == [
        "key,about",
        "a.pdf,answer",
        "7",
        "b.txt,answer",
        "2",
        "c.png,answer",
        "7",
    ]
    cells = [item["cells"]["about"] for item in await api.list("items", thread, step="extract")]
    assert [cell.get("ocr") for cell in cells] == [True, None, True]

    before = len(outside.asked)
    await api.control("fork", {"thread_id": "free"}, thread)
    await api.rests("succeeded", "free")
    assert len(outside.asked) == before


async def test_a_crash_loses_one_page_and_a_quote_says_that_it_rests_on_ocr(launch, fleet, outside):
    api, worker = await launch(worker=False), await fleet.start(**VISION)
    outside.script = lambda asked: never() if len(outside.asked) == 3 else with_eyes(asked)
    await api.start(await files_job(api, {"fax.tif": picture("a", "b", "c", format="TIFF")}, RENT, concurrency=1))
    await outside.until(lambda: len(outside.asked) == 3)
    await worker.kill()
    await fleet.bury(worker)
    await launch(**VISION)
    await api.rests("succeeded")

    assert len(pictures(outside)) == 4
    (item,) = await api.list("items")
    proof = item["evidence"]["rent"]
    assert (item["cells"]["rent"], proof["ocr"], proof["page"]) == ({"state": "proven", "ocr": True}, True, 1)
    document = await api.ok("GET", "/v1/runs/job/document", params={"step": "extract", "key": "fax.tif"})
    assert document["text"][proof["start"] : proof["end"]] == proof["quote"]
    table = await api.http.get("/v1/runs/job/table", params={"review": True})
    assert "Read from a scan, so compare with the page: rent." in table.text


async def marked(api, key):
    (item,) = await api.list("items", key=key)
    document = await api.ok("GET", "/v1/runs/job/document", params={"step": "extract", "key": key})
    return document["text"][item["evidence"]["rent"]["start"] : item["evidence"]["rent"]["end"]]


async def test_a_confirmed_quote_follows_its_words_when_ocr_adds_pages_within_the_budget(launch, fleet, outside):
    api, blind = await launch(worker=False, **VISION), await fleet.start()
    outside.script = lambda asked: {"text": "Cover sheet."} if asked.wants == {"text"} else with_eyes(asked)
    content = pdf(scan(at(50, 20, "A", 30)), scan(at(50, 20, "B", 30)), lines("The rent is 4,500."))
    await api.finish(await files_job(api, {"a.pdf": content}, RENT, budget={"max_calls": 2}, concurrency=1))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "a.pdf", "confirm": ["rent"]})
    await api.rests("succeeded")
    await blind.kill()
    await launch(**VISION)

    await api.control("retry")
    await api.rests("paused")
    await api.control("resume", {"budget": {"max_calls": 4}})  # and the model reads the whole file
    await api.rests("succeeded")
    (item,) = await api.list("items")
    assert (item["cells"]["rent"]["state"], item["unread"], len(pictures(outside))) == ("confirmed", [], 2)
    assert await marked(api, "a.pdf") == "The rent is 4,500"


async def test_an_upgrade_finds_quotes_again_and_names_the_scans_that_were_passed_over(api, outside, database):
    outside.script = with_eyes
    await api.finish(await files_job(api, {"a.pdf": pdf(scan(), lines("The rent is 4,500."))}, RENT))
    old = {"rent": {"quote": "The rent is4,500", "start": 0, "end": 16, "page": 2}}
    sql(database, "UPDATE items SET evidence = %s, states = NULL, reading = NULL, unread = NULL", json.dumps(old))
    sql(database, "UPDATE runs SET lacks_cells = true")
    await give_cells(database, api.services.settings)
    (item,) = await api.list("items")
    assert (item["cells"]["rent"]["state"], item["unread"][0]["part"]) == ("proven", "page 1")
    assert await marked(api, "a.pdf") == "The rent is 4,500"


async def test_a_page_that_the_vision_model_failed_at_is_tried_again(launch, outside):
    api = await launch(**VISION)
    outside.script = lambda asked: "I cannot see it." if asked.wants == {"text"} else None
    await api.finish(await files_job(api, {"a.png": picture("Rent")}), "partial")
    assert (await api.list("items"))[0]["error"]["code"] == "ocr_failed"
    outside.script = with_eyes
    await api.control("retry")
    await api.rests("succeeded")


async def test_another_worker_scans_while_the_other_items_go_on(launch, fleet, outside, database):
    pytest.importorskip("rapidocr")
    api = await launch()
    first = await fleet.start("documents.patches:hold_ocr", ocr_slots=1)
    files = {"a.tif": picture("Note #1#.", "Rent 4,500", format="TIFF"), "b.txt": b"Note #2#.", "c.txt": b"Note #3#."}
    await api.start(await files_job(api, files, EXTRACT | {"batch": 3}))
    run = await api.until(lambda run: run["reason"] and run["reason"]["code"] == "ocr")
    assert (run["status"], run["steps"][0]["succeeded"]) == ("queued", 2)

    await first.logs("scanning is held")
    await first.kill()
    await launch(ocr_slots=1)
    await fleet.bury(first)
    await api.rests("succeeded")
    assert "Note #1#.\n\nRent 4,500" in outside.asked[-1].text
    assert sql(database, "SELECT count(*) AS n FROM scans WHERE result IS NOT NULL") == [{"n": 2}]


async def test_a_file_is_parsed_once_and_an_item_keeps_the_text_that_it_was_given(api, outside, database, monkeypatch):
    await api.finish(await files_job(api, {"a.pdf": pdf(lines("Note #1#."))}))
    sql(database, "UPDATE readings SET draft = replace(draft::text, '#1#', '#2#')::json")
    await api.finish(await files_job(api, {"b.pdf": pdf(lines("Note #1#."))}, thread_id="other"))
    assert await api.outputs("extract", "other") == {"b.pdf": {"about": "answer 2"}}

    monkeypatch.setattr("perdure.core.runs.texts.READER_VERSION", -1)
    document = await api.ok("GET", "/v1/runs/job/document", params={"step": "extract", "key": "a.pdf"})
    assert document["text"] == "Note #2#."
    await api.control("retry", {"step": "extract", "redo": True})
    await api.rests("succeeded")
    assert await api.outputs("extract") == {"a.pdf": {"about": "answer 1"}}


async def test_the_last_lines_advise_a_retry_only_where_it_can_help(processes, tmp_path):
    (tmp_path / "room").mkdir()
    (tmp_path / "room/locked.pdf").write_bytes(pdf("", trailer=PASSWORD))
    (tmp_path / "room/old.txt").write_bytes("Это вымышленный договор аренды.".encode("cp1251"))
    (tmp_path / "job.json").write_text(json.dumps(job(0, inputs={"notes": {"files": ["room"]}})))
    said = (await processes.command("run", "job.json", expect=3)).stderr
    assert "needs a better copy" in said
    assert "old.txt is not UTF-8" in said
    assert "retry" not in said

    (tmp_path / "room/mixed.pdf").write_bytes(MIXED)
    said = (await processes.command("run", "job.json", expect=3)).stderr
    assert "Unread: mixed.pdf, page 2: It is a picture" in said.replace("room/", "")
    assert "install `perdure[ocr]` or set PERDURE_OCR_MODEL, then run `perdure retry" in said
    read = await processes.command("read", "room/mixed.pdf")
    assert read.stderr.startswith("unread: page 2: ")
