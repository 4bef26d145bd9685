"""The text of a file is shared between threads and workspaces, and a stored thread keeps the readers that it had."""

from pathlib import Path

import perdure.migrations
from support.jobs import EXTRACT, job
from support.papers import lines, pdf
from support.site import sql


async def test_a_kept_text_does_not_hold_the_name_of_its_file(api, database):
    locked = b"Subject: Note #1#\nContent-Type: multipart/encrypted; boundary=b\n\n--b\n\nx\n--b--\n"
    files = [await api.upload("merger.eml", locked), await api.upload("merger.pdf", b"%PDF-1.4")]
    await api.finish(job(0, inputs={"notes": {"files": files}}), "partial")
    mail, cut = await api.list("items")
    assert "locked with a password" in mail["unread"][0]["reason"]
    assert cut["error"]["message"].startswith("merger.pdf is damaged")
    (kept,) = sql(database, "SELECT draft::text FROM readings")
    assert "merger" not in kept["draft"]

    sql(database, "UPDATE readings SET draft = replace(draft::text, 'It is locked', 'merger.eml is locked')::json")
    assert sql(database, "SELECT draft::text FROM readings") != [kept]  # as the last release kept it
    (upgrade,) = Path(perdure.migrations.__file__).parent.glob("versions/*_readers.sql")
    sql(database, upgrade.read_text().partition("gave it.")[2].replace("%", "%%"))
    assert sql(database, "SELECT draft::text FROM readings") == [kept]


async def test_a_stored_thread_pays_for_nothing_again_and_a_new_one_gets_the_new_readers(
    api, outside, database, monkeypatch
):
    table = "note,amount\nNote #1#.,10\nNote #2#.,20\nSubtotal,30\n"
    papers = EXTRACT | {"id": "read", "for_each": "papers"}

    async def inputs(more=""):
        rows = await api.upload("a.csv", (table + more).encode())
        return {"notes": {"rows": rows}, "papers": {"files": [await api.upload("a.pdf", pdf(lines("Note #3#.")))]}}

    with monkeypatch.context() as released:
        released.setattr("perdure.core.runs.texts.READER_VERSION", 1)
        await api.finish(job(0, EXTRACT, papers, inputs=await inputs()))
    sql(database, "INSERT INTO lineage_readers SELECT lineage, 1 FROM runs")
    assert len(outside.asked) == 4

    await api.control("edit", {"inputs": await inputs("Note #4#.,5\n")})
    await api.rests("succeeded")
    assert len(await api.outputs("extract")) == 4
    assert len(outside.asked) == 5
    assert sql(database, "SELECT count(*) AS n FROM readings") == [{"n": 1}]

    await api.finish(job(0, EXTRACT, papers, inputs=await inputs(), thread_id="new"))
    assert len(await api.outputs("extract", "new")) == 2
    assert sql(database, "SELECT count(*) AS n FROM readings") == [{"n": 2}]
