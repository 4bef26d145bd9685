"""A renamed column keeps its cells and corrections, and later steps must follow it."""

from support.jobs import EXTRACT, SAVE, TAG, job

MINE = {"about": "mine"}


async def test_a_renamed_column_keeps_its_cells_and_corrections_and_asks_nothing(api, thread):
    await api.finish(job(2))
    await thread.patch("n1", cells=MINE)
    for field in ({"name": "topic", "renamed_from": "about"}, {"name": "about"}):
        run, asked = await thread.edit(EXTRACT | {"fields": [field]})
        assert (asked, run["set_aside"], await thread.column(field["name"])) == (
            [],
            [],
            {"n0": "answer 0", "n1": "mine"},
        )
    assert (await api.list("revisions"))[1]["changes"] == ["Renamed the column 'about' of 'extract' to 'topic'."]


async def test_a_rename_that_a_later_step_does_not_follow_is_refused_and_changes_nothing(api, thread):
    def query(sql):
        return SAVE | {"id": "count", "tool": "query", "args": {"sql": sql}}

    counting, quoting = query("SELECT count(about) AS n FROM extract"), TAG | {"action": "Tag {{ item.about }}."}
    chart = SAVE | {"id": "chart", "tool": "write_chart", "where": "false"}
    chart["args"] = {"source": "extract", "name": "a.svg", "x": "key", "y": ["about"]}
    await api.finish(job(2, EXTRACT, quoting, counting, chart))
    await thread.patch("n1", cells=MINE)
    before = await api.rests("succeeded")
    new_step = EXTRACT | {"id": "read"}
    new_column = EXTRACT | {"fields": [{"name": "topic", "renamed_from": "about"}]}
    for steps, cause in (
        ([new_step, quoting], "step 'tag': 'extract' is no input"),
        ([new_column, quoting], "step 'tag': 'item' has no field 'about'"),
        ([new_step, counting], "'count' still reads the table 'extract'"),
        ([new_column, counting], "'count' still reads the column 'about' of 'extract', which is now 'topic'"),
        ([new_column, chart], "'chart' still reads the column 'about'"),
    ):
        refused = await api.http.post("/v1/runs/job/edit", json={"plan": {"steps": steps}})
        assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert await api.run() == before

    run, asked = await thread.edit(new_column, query("SELECT max(topic) AS about FROM extract"))
    assert (run["result"], asked) == ({"rows": [MINE]}, [])


async def test_corrections_stay_with_their_columns_when_a_name_passes_from_one_to_another(api, thread):
    def columns(**first_names):
        fields = [
            {"name": name, "description": first} | ({"renamed_from": first} if first != name else {})
            for name, first in first_names.items()
        ]
        return EXTRACT | {"fields": fields}

    await api.finish(job(1, columns(amount="amount", total="total")))
    await thread.patch("n0", cells={"amount": "net", "total": "gross"})
    await thread.edit(columns(net="amount", amount="total"))
    assert (await thread.table())["n0"] == {"net": "net", "amount": "gross"}
    await thread.edit(back_to=1)
    assert (await thread.table())["n0"] == {"amount": "net", "total": "gross"}

    await thread.edit(columns(net="amount"))
    await thread.edit(columns(net="amount", amount="amount"))
    await thread.patch("n0", cells={"amount": "another"})
    await thread.edit(columns(net="amount"))
    assert await thread.column("net") == {"n0": "net"}
