"""A row that a query gave has one key: as an item, in SQL and in every table."""

import json
import re

import pytest

from perdure.core.spec.row_keys import keys_of
from perdure.core.store.records import OpenItem
from perdure.core.tables.entries import computed_entries, list_entries
from support.jobs import job

NAMES = {"3": "kettle", "1": "toaster", "70": "radio"}


def tool(step_id, name, /, **args):
    return {"id": step_id, "action": "Do it.", "strategy": "tool", "tool": name, "args": args, "on_failure": "continue"}


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        ([{"id": 7}, {"id": 1}], ["7", "1"]),
        ([{"id": 7, "key": "b"}, {"id": 1, "key": 2.0}], ["b", "2"]),
        ([{"id": 7, "key": "b"}, {"id": 1, "key": "b"}], ["7", "1"]),
        ([{"id": 7}, {"id": 7}], [None, None]),
        ([{"id": 2}, {"id": None}], [None, None]),
        ([{"id": 9}, "text"], ["9", None]),
    ],
)
def test_items_and_tables_agree_on_the_keys(rows, keys):
    assert keys_of(rows) == keys
    assert [entry["key"] for entry in computed_entries("", rows)] == [key or str(at) for at, key in enumerate(keys, 1)]


@pytest.mark.parametrize("row", [{"key": "a"}, {"key": "a", "id": 7}, {"key": "7", "id": 7}])
def test_a_column_called_key_changes_nothing_that_actions_and_cells_are_filed_under(row):
    def filed_under(entry):
        item = OpenItem("step", 1, entry["key"], 0, identity=entry["identity"] or entry["key"], input=row)
        return item.identity, item.label

    assert filed_under(*computed_entries("", [row])) == filed_under(*list_entries("", [row]))


@pytest.mark.parametrize("filler", [0, 30_000], ids=["small", "stored"])
async def test_a_join_by_key_pairs_a_querys_rows_with_their_own_results_or_is_refused(launch, filler):
    api, steps = await launch(max_tool_result_bytes=2000), []
    selected = {"by_id": "sku AS id", "by_key": "sku AS key, 10 - sku AS id", "repeated": "'same' AS key"}
    for name, columns in selected.items():
        echo = tool(f"{name}_echo", "python", code="name", variables={"name": "{{ item.name }}"})
        steps += [
            tool(name, "query", sql=f"SELECT {columns}, name, repeat('x', {filler}) AS filler FROM notes"),
            echo | {"for_each": f"steps.{name}.rows"},
            tool(f"{name}_pairs", "query", sql=f"SELECT key, name, result FROM {name}_echo JOIN {name} USING (key)"),
        ]
    items = [{"sku": int(sku), "name": name} for sku, name in NAMES.items()]
    await api.finish(job(0, *steps, inputs={"notes": {"items": items}}), "partial")
    for name in ("by_id", "by_key"):
        (output,) = (await api.outputs(f"{name}_pairs")).values()
        assert {row["key"]: row["name"] for row in output["rows"] if row["name"] == row["result"]} == NAMES
        lines = (await api.http.get(f"/v1/runs/job/table?step={name}&format=jsonl")).text.splitlines()
        assert [str(json.loads(line)["key"]) for line in lines] == list(await api.outputs(f"{name}_echo")) == [*NAMES]
    (failed,) = await api.list("items", status="failed")
    assert failed["step"] == "repeated_pairs" and "would pair the wrong rows" in failed["error"]["message"]
    asked = await api.http.post("/v1/runs/job/query", json={"sql": "FROM repeated_echo JOIN repeated USING (key)"})
    assert asked.status_code == 422 and "would pair the wrong rows" in asked.text


async def test_a_fold_numbers_a_querys_rows_as_its_stored_replies_were_asked_for(api, outside):
    fold = {"action": "Sum up.", "strategy": "reduce"}
    steps = [
        tool("picked", "query", sql="SELECT 'k' AS key, 70 AS id, 'radio' AS name"),
        fold | {"id": "whole", "over": "steps.picked.rows"},
        fold | {"id": "groups", "over": "picked", "by": "item.name"},
    ]
    await api.finish(job(0, *steps))
    assert sorted(re.search(r"\[(\w+)\] \{", asked.text)[1] for asked in outside.asked) == ["1", "70"]
