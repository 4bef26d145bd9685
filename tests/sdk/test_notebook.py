"""`perdure.sdk.run`: no server, DataFrames in and out, and a Pydantic class for the fields."""

import asyncio
import enum
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, Field

from perdure import sdk
from perdure.core.spec.errors import Invalid
from perdure.core.spec.limits import FileLimits
from perdure.core.tables.rows import row_batches
from perdure.sdk.fields import with_fields
from perdure.sdk.frames import with_files
from support.api import eventually
from support.jobs import EXTRACT, SAVE
from support.outside import never
from support.site import quick_settings, sql


class Ticket(BaseModel):
    topic: Literal["billing", "other"]
    due: date | None
    stars: int | None = Field(description="Their rating", ge=1, le=5)


def tickets(count):
    days = pd.to_datetime(["2026-03-01", None, "2026-03-03"][:count])
    return pd.DataFrame({"text": [f"Ticket #{n}#" for n in range(count)], "day": days, "n": [1, 2, None][:count]})


def job(frame):
    step = EXTRACT | {"fields": Ticket}
    return {"goal": "Label the tickets.", "inputs": {"notes": frame}, "plan": {"steps": [step, SAVE]}}


async def test_a_cell_that_is_interrupted_run_again_and_given_more_rows_pays_for_each_row_once(database, outside):
    def answer(asked):
        stars = 9 if asked.number == 0 and "turned down" not in asked.text else [4, None, 1][asked.number]
        return {"topic": "billing", "due": "2026-04-01" if asked.number else None, "stars": stars}

    settings = quick_settings(database, outside) | {"drain_seconds": 0.05}
    outside.script = lambda asked: never() if asked.number == 1 else answer(asked)
    cell = asyncio.create_task(sdk.run_async(job(tickets(2)), settings=settings))
    await eventually(lambda: cell.done() or sql(database, "SELECT 1 FROM items WHERE status = 'succeeded'"))
    assert cell.cancel(), cell.result()
    with pytest.raises(asyncio.CancelledError):
        await cell
    outside.script = answer

    async def in_a_notebook(frame):
        return sdk.run(job(frame), settings=settings)

    first, second = [await asyncio.to_thread(asyncio.run, in_a_notebook(tickets(count))) for count in (2, 3)]
    assert (second.status, second.thread_id, second.usage.calls) == ("succeeded", first.thread_id, 1)
    assert (first.revision, len(first.table()), second.revision) == (1, 2, 2)
    assert [asked.number for asked in outside.answered] == [0, 0, 1, 2]
    table = second.table(include=True)
    assert table[2] == {
        "key": "3", "text": "Ticket #2#", "day": date(2026, 3, 3), "n": None,
        "topic": "billing", "due": date(2026, 4, 1), "stars": 1,
    }  # fmt: skip
    assert pl.DataFrame(table).schema["due"] == pl.Date and pd.DataFrame(table).shape == (3, 7)
    typed = table.to_pandas()
    assert (str(typed["stars"].dtype), typed["due"].dtype.kind, typed["due"].isna().sum()) == ("Int64", "M", 1)
    assert b"billing" in second.download("notes.csv")
    with pytest.raises(sdk.ApiError, match=r"404 not_found.*nope"):
        second.table("nope")


def test_a_path_that_is_no_job_file_is_not_taken_for_a_goal(tmp_path):
    with pytest.raises(sdk.ApiError, match="is no job file"):
        sdk.run(tmp_path / "job.ymal")


def test_missing_values_in_a_list_of_records_are_null(tmp_path):
    records = [{"day": pd.NaT, "n": pd.NA, "x": float("nan")}, pd.NaT]
    made = with_files({"inputs": {"notes": records}}, tmp_path)
    assert made["inputs"]["notes"] == {"items": [{"day": None, "n": None, "x": None}, None]}


def test_a_column_that_is_empty_at_first_goes_into_polars():
    table = sdk.Table(["error"], [{"error": None}] * 200 + [{"error": "late"}])
    assert pl.DataFrame(table)["error"][200] == pd.DataFrame(table)["error"][200] == "late"


def test_whole_floats_stay_floats_in_pandas():
    assert str(sdk.Table(["x"], [{"x": 1.0}, {"x": None}]).to_pandas()["x"].dtype) == "Float64"


def test_pandas_and_polars_give_the_same_plain_rows(tmp_path):
    moment = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    data = {"id": [1, 2], "at": [moment, None], "x": [0.1, float("nan")], "tags": [["a"], None]}
    data |= {"sum": [Decimal("1.50"), None], "ok": [True, None], "day": [date(2026, 3, 1), None]}
    frames = {
        "a": pd.DataFrame(data).astype({"x": "float32", "ok": "boolean"}).set_index("id"),
        "b": {"rows": pl.DataFrame(data).lazy(), "key": "id"},
    }
    full = {"id": 1, "at": moment.isoformat(), "x": 0.1, "tags": ["a"], "sum": 1.5, "ok": True, "day": "2026-03-01"}
    for source in with_files({"inputs": frames}, tmp_path)["inputs"].values():
        (rows,) = row_batches(source["rows"], (tmp_path / source["rows"]).read_bytes(), FileLimits(), [])
        assert rows == [full, dict.fromkeys(full) | {"id": 2}]


def test_a_class_gives_its_fields_or_says_which_one_cannot_be_had():
    class Party(BaseModel):
        name: str
        role: enum.Enum("Role", {"BUYER": "buyer"}) | None = None

    class Deal(BaseModel):
        parties: list[Party]
        price: Decimal | None

    class Odd(BaseModel):
        code: str = Field(pattern="^A")

    def fields(given):
        return with_fields({"plan": {"steps": [{"fields": given}]}})["plan"]["steps"][0]["fields"]

    parties, price = fields(Deal)
    assert [(f["name"], f["required"], f["choices"]) for f in parties["fields"]] == [
        ("name", True, None),
        ("role", False, ["buyer"]),
    ]
    assert (price["type"], price["required"]) == ("number", False)
    with pytest.raises(Invalid, match="`code` cannot be a field: its `pattern`"):
        fields(Odd)
