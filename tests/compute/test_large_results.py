"""Queries whose results are too large to be an output, and the formats that large tables are saved in."""

import gzip
import json
from datetime import date, datetime

import duckdb

from support.jobs import job
from support.site import sql
from support.table_files import table_bytes


def tool(step_id, name, /, **args):
    return {"id": step_id, "action": "Do it.", "strategy": "tool", "tool": name, "args": args, "on_failure": "continue"}


async def test_a_large_result_feeds_queries_files_and_steps_and_is_never_taken_for_its_sample(launch, database):
    api = await launch(max_tool_result_bytes=2000)
    steps = [
        tool("many", "query", sql="SELECT 'r' || n AS id, n, 'a\\b' AS text FROM range(300) t(n)"),
        tool("total", "query", sql="SELECT sum(n) AS n, max(key) AS last, min(text) AS text FROM many"),
        tool("save", "write_table", source="steps.many.rows", name="many.jsonl"),
        {"id": "each", "action": "Read it.", "for_each": "steps.many.rows", "where": "item.n > 297"},
        tool("quote", "write_file", name="a.md", content="{{ steps.many.rows | table }}"),
    ]
    await api.finish(job(1, *steps), "partial")
    told = (await api.outputs("many"))["many"]
    assert told["row_count"] == 300 and "rows" not in told
    assert (await api.outputs("total"))["total"] == {"rows": [{"n": 44850, "last": "r99", "text": "a\\b"}]}
    assert list(await api.outputs("each")) == ["r298", "r299"]
    for path in ("artifacts/many.jsonl", "table?step=many&format=jsonl"):
        lines = (await api.http.get(f"/v1/runs/job/{path}")).text.splitlines()
        assert (len(lines), json.loads(lines[-1])["key"]) == (300, "r299")
    (failed,) = await api.list("items", status="failed")
    assert failed["step"] == "quote" and "gave 300 rows, more than an expression" in failed["error"]["message"]
    await api.ok("DELETE", "/v1/runs/job")
    assert sql(database, "SELECT 1 FROM dataset_rows LIMIT 1") == []


def test_parquet_keeps_types_and_the_other_formats_hold_the_same_rows(tmp_path):
    columns = ["key", "n", "due", "said", "at", "tags", "mixed", 'o"dd']
    rows = [
        ["1", 1, date(2026, 3, 1), "2026-03-01", "2026-03-01T10:00:00", ["a"], 1, None],
        ["2", 2.5, None, None, None, [], "}\n{", None],
    ]
    (path := tmp_path / "t.parquet").write_bytes(table_bytes("t.parquet", columns, rows))
    assert path.read_bytes() == table_bytes("t.parquet", columns, rows)
    read = duckdb.connect().read_parquet(str(path))
    assert read.columns == columns
    assert read.fetchall() == [
        ("1", 1.0, date(2026, 3, 1), "2026-03-01", datetime(2026, 3, 1, 10), ["a"], "1", None),
        tuple(rows[1]),
    ]
    path.write_bytes(table_bytes("t.parquet", columns, []))
    assert duckdb.connect().read_parquet(str(path)).columns == columns
    lines = gzip.decompress(table_bytes("t.jsonl.gz", columns, rows)).splitlines()
    assert json.loads(table_bytes("t.json", columns, rows)) == list(map(json.loads, lines))
