import json
import tempfile

import pytest

from perdure.core.compute.sql import spool_query, spooled_rows
from perdure.core.spec.errors import Failure
from perdure.core.spec.limits import MB, FileLimits
from perdure.core.spec.references import tables_named

SALES = [
    {"id": "007", "day": "2024-01-31", "units": 2, "price": 0.1, "tags": ["a", "b"], "shop": {"name": "Zoë"}},
    {"id": "012", "day": "2024-02-03", "units": 3, "price": 0.2, "tags": [], "shop": None},
]
LIMITS = FileLimits()


async def query(sql, rows=SALES, limits=LIMITS, max_rows=100_000, examples=None):
    async def stream():
        for row in rows:
            yield row

    with tempfile.TemporaryFile() as result:
        await spool_query(sql, {"my-sales": stream()}, limits, max_rows, examples or {}, result)
        return list(spooled_rows(result))


def test_tables_named():
    assert tables_named('from SALES join "my-notes"', ["sale", "sales", "my-notes", "x"]) == ["sales", "my-notes"]


async def test_rows_come_back_as_they_went_in():
    assert json.dumps(await query("select * from \"my-sales\" where id != 'é;'; -- all")) == json.dumps(SALES)


async def test_results_are_json_shaped():
    sql = """select sum(units) as n, sum(price) as n, max(month(day)) as m, min(shop.name) as s, 1.50 as d,
             max(day) + interval 1 hour as t, interval 1 month as i, 'nan'::double as x from "my-sales" """
    row = {"n": 5, "n_2": 0.3, "m": 2, "s": "Zoë", "d": 1.5, "t": "2024-02-03T01:00:00", "i": "1 month", "x": None}
    assert json.dumps(await query(sql)) == json.dumps([row])


@pytest.mark.parametrize(
    ("usual", "last", "kind", "read"),
    [
        (1, 1.5, "DOUBLE", 1.5),
        (1, "n/a", "VARCHAR", "n/a"),
        (1, 10**25 + 1, "HUGEINT", 10**25 + 1),
        (1, 10**40, "VARCHAR", str(10**40)),
        (9.5, "10.123456789012345678", "DOUBLE", 10.1234567890123),
        (None, True, "BOOLEAN", True),
        (None, None, "VARCHAR", None),
        ("2024-01-01", "2024-01-01T10:00:00", "TIMESTAMP", "2024-01-01T10:00:00"),
        ("2024-01-01", "2024-01-01T10:00:00+02:00", "TIMESTAMP WITH TIME ZONE", "2024-01-01T08:00:00+00:00"),
        ("2024-01-01", "2024-02-30", "VARCHAR", "2024-02-30"),
        ([], [1], "BIGINT[]", [1]),
        ("x", [1], "VARCHAR", "[1]"),
        ({}, {"a": 1, "A": 2}, "JSON", '{"a":1,"A":2}'),
    ],
)
async def test_a_column_is_typed_over_all_rows(usual, last, kind, read):
    rows = [{"v": usual}] * 2500 + [{"v": last}]
    assert await query('select typeof(v) as t, v from "my-sales" offset 2500', rows) == [{"t": kind, "v": read}]


async def test_any_column_name_stays_a_name():
    rows = [{'a"); drop': 1, "b": 2, "B": 3, "": 4}]
    assert await query('from "my-sales"', rows) == [{'a"); drop': 1, "b": 2, "B_2": 3, "column_4": 4}]


async def test_a_table_with_no_rows():
    assert await query('select count(*) as n from "my-sales"', []) == [{"n": 0}]
    with pytest.raises(Failure, match="has no rows"):
        await query('select units from "my-sales"', [])


async def test_a_mistake_is_answered_with_the_columns():
    with pytest.raises(Failure, match=r'(?s)"unit" not found.*"day" DATE, "units" BIGINT') as failure:
        await query('select unit from "my-sales"')
    assert (failure.value.kind, failure.value.code, failure.value.final) == ("tool", "query_failed", False)


@pytest.mark.parametrize("sql", ["", "select 1; select 2", 'delete from "my-sales"', "set threads = 2"])
async def test_only_one_select_runs(sql):
    with pytest.raises(Failure, match="exactly one SELECT"):
        await query(sql)


async def test_no_file_can_be_read(tmp_path):
    (file := tmp_path / "private.csv").write_text("a\n1\n")
    for source in (f"'{file}'", f"read_text('{file}')", f"glob('{tmp_path}/*')"):
        with pytest.raises(Failure, match="disabled by configuration"):
            await query(f"select * from {source}")


async def test_a_long_result_is_refused_not_cut():
    assert len(await query("from range(10)", max_rows=10)) == 10
    with pytest.raises(Failure, match="more than 10 rows"):
        await query("from range(1000000000000)", max_rows=10)


@pytest.mark.parametrize(
    ("sql", "limits", "cause"),
    [
        ("select sum(hash(range)) from range(1000000000000)", FileLimits(parse_seconds=1), "1 seconds"),
        ("select list(range) from range(1000000000)", FileLimits(parse_memory_bytes=400 * MB), "bytes of memory"),
    ],
)
async def test_a_costly_query_is_stopped(sql, limits, cause):
    with pytest.raises(Failure, match=cause):
        await query(sql, limits=limits)
