"""Tables as inputs: their formats, their keys, and what a large one needs."""

import gzip
import json

import duckdb
import pytest

from perdure.core.runs import input_datasets, step_progress
from perdure.core.spec.errors import Unreadable
from perdure.core.spec.jsons import digest
from perdure.core.spec.limits import FileLimits
from perdure.core.store import files
from perdure.core.tables.rows import read_rows
from support.jobs import EXTRACT, job
from support.site import sql

ROWS = [{"id": 1, "text": "Tür klemmt"}, {"id": 2, "text": None}]
CSV = "id,text\n1,Tür klemmt\n2,\n".encode()
LINES = "\n".join(map(json.dumps, ROWS)).encode()


async def rows_of(name, content, **limits):
    return [row async for row in read_rows(name, content, FileLimits(**limits))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", json.dumps(ROWS, indent=2).encode("utf-16")),
        ("t.json", json.dumps({"count": 2, "tags": ["a"], "data": ROWS}).encode()),
        ("t.json", LINES),
        ("t.json.gz", gzip.compress(json.dumps(ROWS).encode())),
        ("T.CSV.GZ", gzip.compress(CSV[:12]) + gzip.compress(CSV[12:])),
        ("t.csv.gz", CSV),
        ("t.jsonl.gz", gzip.compress(LINES)),
    ],
    ids=range(7),
)
async def test_arrays_and_packed_files_give_their_rows(name, content):
    assert await rows_of(name, content) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", b'[{"a": 1},\n{"a": 2},\n{"a": ]', "line 3: not JSON"),
        ("t.json", b'[{"a": 1} {"a": 2}]', "follows row 1"),
        ("t.json", b'[{"a": 1}', "follows row 1"),
        ("t.json", b'[{"a": 1}, 5]', "row 2: not a JSON object"),
        ("t.json", b'[{"a": 1}] [{"a": 2}]', "goes on after"),
        ("t.json", b"[]", "no rows"),
        ("t.json", b'{"a": [{"x": 1}], "b": [{"x": 2}]}', "several arrays of objects: a, b"),
        ("t.json", b"[" * 100_000, "nested more than"),
        ("t.csv.gz", gzip.compress(CSV)[:-9], "cannot be unpacked"),
        ("t.csv.gz", gzip.compress(b"a\n" * 2_000_000), "unpacks to more than"),
        ("t.parquet", b"PAR1 cut short", "t.parquet cannot be read as Parquet"),
        ("t.pdf.gz", gzip.compress(CSV), "not a table"),
    ],
    ids=range(12),
)
async def test_a_bad_file_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(Unreadable, match=cause):
        await rows_of(name, content, max_unpacked_bytes=1_000_000)


async def test_parquet_keeps_its_types_and_rounds_nothing(tmp_path):
    duckdb.sql(
        """SELECT '007' AS code, 12.50::DECIMAL(9, 2) AS price, 12345678901234567.891::DECIMAL(30, 3) AS exact,
            0.1::FLOAT AS small, 'NaN'::DOUBLE AS missing, DATE '2026-03-01' AS day,
            TIMESTAMPTZ '2026-03-01 10:00:00.5+02' AS sent, [1, 2] AS sizes, {'at': DATE '2026-01-02'} AS more"""
    ).write_parquet(str(tmp_path / "t.parquet"))
    assert await rows_of("t.parquet", (tmp_path / "t.parquet").read_bytes()) == [
        {"code": "007", "price": 12.5, "exact": "12345678901234567.891", "small": 0.1, "missing": None}
        | {"day": "2026-03-01", "sent": "2026-03-01T08:00:00.5+00:00", "sizes": [1, 2], "more": {"at": "2026-01-02"}}
    ]


async def test_rows_are_keyed_by_a_column_and_keep_every_character(api, database):
    rows = [{"ref": key, "text": 'a\\tb\t"c"\n\\N'} for key in ("x\\y", "tab\there", "\\N", "line\r\nbreak", 7.0)]
    upload = await api.upload("t.json", json.dumps(rows).encode())
    await api.finish(job(0, inputs={"notes": {"rows": upload, "key": "ref"}}))
    assert list(await api.outputs("extract")) == ["x\\y", "tab\there", "\\N", "line\r\nbreak", "7"]
    assert [row["value"] for row in sql(database, "SELECT value FROM dataset_rows ORDER BY position")] == rows


@pytest.mark.parametrize("given_as", ["rows", "items"])
async def test_what_postgres_cannot_hold_is_replaced_in_keys_and_values(launch, database, given_as):
    api = await launch(worker=False)
    rows = [{"ref": "a\0b", "text": "c\0", "big": 10**30}, {"ref": "\\u0000", "text": "Tür", "big": None}]
    source = await api.upload("t.json", json.dumps(rows).encode()) if given_as == "rows" else rows
    await api.start(job(0, inputs={"notes": {given_as: source, "key": "ref"}}))
    stored = sql(database, "SELECT key, value, size - octet_length(value::text) AS gap FROM dataset_rows")
    assert {row["key"]: (row["value"], row["gap"]) for row in stored} == {
        "a\ufffdb": ({"ref": "a\ufffdb", "text": "c\ufffd", "big": 10**30}, 0),
        "\\u0000": (rows[1], 0),
    }


async def test_equal_rows_without_a_key_are_told_apart_as_the_release_did(launch, database):
    api = await launch(worker=False)
    await api.start(job(0, inputs={"notes": {"rows": await api.upload("t.csv", b"text\na\nb\na\na\n")}}))
    a, b = (digest({"text": text})[:20] for text in "ab")
    stored = sql(database, "SELECT identity FROM dataset_rows ORDER BY position")
    assert [row["identity"] for row in stored] == [f"{a}#1", f"{b}#1", f"{a}#2", f"{a}#3"]


async def test_a_missing_or_repeated_key_is_refused_by_its_row(launch, database):
    api = await launch(worker=False)
    upload = await api.upload("t.csv", b"ref,text,city\nA,x,Ulm\nB,y,\nA,z,Graz\n")
    causes = {
        "duplicate key 'A', in row 3": {"rows": upload, "key": "ref"},
        "row 2 has no value in the key column 'city'": {"rows": upload, "key": "city"},
        "Its columns are: ref, text, city": {"rows": upload, "key": "Ref"},
        "row 2 has no value in the key column 'n'": {"items": [{"n": 1}, {"id": 2}], "key": "n"},
        "keyed by their names": {"files": [upload], "key": "ref"},
    }
    for cause, source in causes.items():
        response = await api.http.post("/v1/runs", json=job(0, inputs={"notes": source}))
        assert response.status_code == 422 and cause in response.json()["detail"], response.text
    assert sql(database, "SELECT 1 FROM datasets") == []


async def test_a_fork_shares_its_parents_rows_and_they_go_with_the_last_run(api, database):
    await api.finish(job(3))
    await api.control("fork", {"thread_id": "fork"})
    await api.rests("succeeded", "fork")
    for thread in ("job", "fork"):
        assert len(sql(database, "SELECT 1 FROM dataset_rows")) == 3
        await api.ok("DELETE", f"/v1/runs/{thread}")
    assert sql(database, "SELECT 1 FROM dataset_rows UNION ALL SELECT 1 FROM datasets") == []


async def test_a_large_input_gets_its_items_in_shares_with_whole_batches_and_a_true_pilot(api, outside, monkeypatch):
    monkeypatch.setattr(step_progress, "ITEMS_AT_ONCE", 4)
    monkeypatch.setattr(input_datasets, "_BYTES_AT_ONCE", 20)
    monkeypatch.setattr(files, "_PIECE", 16)
    outside.script = lambda _: {"answers": [{"item": n + 1, "answer": {"about": "x"}} for n in range(3)]}
    content = ("text\n" + "".join(f"Note #{n}#\n" for n in range(12))).encode()
    table = await api.upload("t.csv", content)
    assert await api.upload("t.csv", content) == table
    follow = {"id": "next", "action": "Look.", "for_each": "extract", "where": "false"}
    await api.finish(job(0, EXTRACT | {"batch": 3}, follow, inputs={"notes": {"rows": table}}, pilot=3), "waiting")
    (pilot,) = await api.pending()
    assert pilot["request"]["forecast"]["items"] == 9
    await api.decide(pilot, "approve")
    assert [step["total"] for step in (await api.rests("succeeded"))["steps"]] == [12, 12]
    assert [asked.text.count("Note #") for asked in outside.asked] == [3] * 4


@pytest.mark.parametrize("count", [168, 198, 199, 200, 230])
async def test_a_note_below_a_gap_is_left_out_wherever_a_batch_ends(count):
    table = "id,text\n" + "".join(f"{n},a\n" for n in range(count)) + "\nChecked by the night shift\n"
    assert await rows_of("t.csv", table.encode()) == [{"id": n, "text": "a"} for n in range(count)]


async def test_a_step_gets_every_share_of_more_rows_than_a_smallint_holds(api):
    run = await api.finish(job(41_000, pilot=1), "waiting")
    assert run["steps"][0]["total"] == 41_000
