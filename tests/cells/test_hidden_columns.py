"""What `show` leaves out reaches no model, and only what a model was shown of a source proves a value."""

import contextlib

import pytest
from aiohttp import web

from perdure.core.spec.errors import Failure
from perdure.core.spec.hidden_columns import HiddenColumns
from perdure.core.spec.job import Step
from perdure.core.spec.whole_rows import columns_taken
from perdure.nodes.plans.plan_format import refuse_exposure
from support.acting import replans
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import call_tool, note
from support.sources import postgres_database, sqlite_file, store

SHOWN = EXTRACT | {"show": ["item.text"]}
ROWS = {"notes": {"items": [note(number) | {"iban": f"SECRET{number}"} for number in range(2)]}}
IN_DISGUISE = "{{ 'select to_json(n) as whole from no' ~ 'tes n' }}"
PROFILE = {"notes": {"columns": ["id", "text", "iban", "home town"]}}


def tool(name, which, /, **args):
    return {"id": name, "action": "Do it.", "strategy": "tool", "tool": which, "args": args}


def hidden(*steps):
    return HiddenColumns({step["id"]: Step(**step) for step in steps}, PROFILE)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([EXTRACT], None),
        ([SHOWN], {"id", "iban", "home town"}),
        ([EXTRACT | {"show": ["item['home town']", "item.get('id', 0)"]}], {"text", "iban"}),
        ([SHOWN | {"action": "Read {{ input.id }}."}], {"iban", "home town"}),
        ([SHOWN, EXTRACT | {"id": "next", "for_each": "extract", "evidence": True}], {"id", "iban", "home town"}),
        ([SHOWN, EXTRACT | {"id": "whole"}], None),
        ([EXTRACT, EXTRACT | {"id": "next", "for_each": "extract", "show": ["item"]}], None),
        ([tool("q", "query", sql="from notes"), SHOWN | {"for_each": "steps.q.rows"}], {"id", "iban", "home town"}),
    ],
)
def test_a_column_is_hidden_unless_some_step_shows_it(steps, expected):
    assert hidden(*steps).by_input.get("notes") == expected


@pytest.mark.parametrize(
    ("step", "holds"),
    [
        (tool("t", "query", sql="select count(*), 2 * 3 from notes join extract using (key)"), False),
        (tool("t", "query", sql="select iban as account from notes"), True),
        (tool("t", "query", sql="select n.* from notes n"), True),
        (tool("t", "query", sql="select * from extract"), False),
        (tool("t", "query", sql="summarize notes"), True),
        (tool("t", "query", sql="select n from notes n"), True),
        (tool("t", "query", sql="select key, to_json(Notes) from notes"), True),
        (tool("t", "query", sql='select about, "n"::text from extract e, notes as "n"'), True),
        (tool("t", "query", sql="select n.text, count(*) as n from extract e, notes n group by 1 order by n"), False),
        (tool("t", "query", sql="select count(*) filter (where text > '') as notes from notes where key > ''"), False),
        (tool("t", "read", source="all.csv"), True),
        (tool("t", "read", source="other.csv"), False),
        ({"id": "t", "action": "Run.", "strategy": "code", "code": "mine", "tools": ["query"]}, True),
        (tool("t", "python", code="notes", tables=["notes"]), True),
        (tool("t", "web_fetch", url="{{ input.iban }}") | {"for_each": "extract"}, True),
        (tool("t", "web_fetch", url="{{ item.about }}") | {"for_each": "extract"}, False),
        (SAVE, False),
        (tool("t", "write_table", source="extract", name="a.csv", include=["iban"]), True),
    ],
)
def test_a_tool_that_reads_a_hidden_column_holds_it_and_passes_it_on(step, holds):
    report = tool("report", "write_file", name="a.md", content=f"{{{{ steps.{step['id']} }}}}")
    columns = hidden(SHOWN, tool("all", "write_table", source="notes", name="all.csv"), step, report)
    assert [bool(columns.held_by(Step(**each))) for each in (step, report)] == [holds, holds]


@pytest.mark.parametrize(
    ("sql", "taken"),
    [
        ("select text, 'a, * b' from query_table('notes') -- not *", "named"),
        ("select n.text.upper(), v from notes n, unnest([1]) u(v), (values (1)) w(x) limit {{ item.n }}", "named"),
        ("select to_json(c) from (select text from notes) c", "named"),
        ("with c as (select count(*) as n from notes n) select n from c", "named"),
        ("select e.notes from extract e join notes using (key) union select 'none'", "named"),
        ("with c as (select text from notes order by all) from c union from c where d > date {{ today }}", "named"),
        ("selec text from notes", "named"),
        ("-- all\nfrom notes", "all"),
        ("select distinct on (text) * from notes join extract using (key)", "all"),
        ("select about from extract natural join notes", "all"),
        ("select t from query_table('notes') t", "disguised"),
        ("select t.to_json() from notes t", "disguised"),
        ("select to_json(n) as n from notes n", "disguised"),
        ("select x from query('select no' || 'tes as x from notes')", "disguised"),
        ("select #3 from notes", "disguised"),
        ("select c from notes n(a, b, c)", "disguised"),
        ("with t(a, b, c) as (from notes) select c from t", "disguised"),
        ("select c::text from (from notes) c", "disguised"),
        ("select concat(*columns(*)) from notes", "disguised"),
        ("from notes a, notes b", "disguised"),
        ("from extract union all from notes", "disguised"),
        ("unpivot notes on columns(*)", "disguised"),
        ("summarize notes", "disguised"),
        ("select {% if key %} text {% else %} 1 {% endif %} from notes", "disguised"),
    ],
)
def test_how_a_query_takes_columns_that_it_does_not_name(sql, taken):
    assert columns_taken(sql, "notes") == taken


async def test_a_persons_query_passes_no_unnamed_hidden_column_to_a_model(api, outside):
    queries = {
        "packs": "select t.to_json() as whole from query_table('notes') t",
        "later": "select whole as passed from packs",
        "star": "select *, 'by star' as how from notes",
        "named": "select lower(iban) as account from notes",
        "plain": "select shop from notes",
        "unforeseen": IN_DISGUISE,
    }
    steps = [tool(name, "query", sql=sql) for name, sql in queries.items()]
    sums = {"id": "sum", "action": "Sum up.", "depends_on": list(queries)}
    rows = {"notes": {"items": [row | {"shop": {"iban": "public"}} for row in ROWS["notes"]["items"]]}}
    shown = EXTRACT | {"show": ["item.text", "item.shop"]}
    await api.finish(job(0, shown, *steps, sums, inputs=rows, success_criteria=["All is there."]))

    assert not [line for asked in outside.asked for line in asked.text.splitlines() if "SECRET" in line]
    summed = next(asked.text for asked in outside.asked if "by star" in asked.text and "secret0" in asked.text)
    assert '{"whole":' in summed
    assert "SECRET0" in str(await api.list("items", step="packs"))
    assert "public" in str(await api.list("items", step="plain"))


async def test_a_persons_other_tools_and_joins_pass_no_hidden_column_to_a_model(api, outside):
    steps = [
        tool("all", "write_table", source="notes", name="all.csv"),
        tool("lists", "python", code="[list(row.values()) for row in notes]", tables=["notes"]),
        tool("reads", "read", source="notes"),
        tool("opens", "read", source="all.csv") | {"depends_on": ["all"]},
        tool("finds", "find", source="notes", text="Delivery"),
        tool("joins", "query", sql="select *, 'joined' as how from others join notes using (key)"),
        tool("nests", "query", sql="from (select *, 'nested' as how from others join notes using (key))"),
        tool("later", "python", code="str(joins)", tables=["joins"]),
    ]
    names = [step["id"] for step in steps[1:]]
    counts = tool("counts", "python", code="len(notes)", tables=["notes"])
    sums = {"id": "sum", "action": "Sum up {{ steps.counts.result }} notes.", "depends_on": names}
    others = {"others": {"items": [note(number) | {"IBAN": "SECRET of another"} for number in range(2)]}}
    theirs = SHOWN | {"id": "theirs", "for_each": "others"}
    await api.finish(job(0, SHOWN, theirs, *steps, counts, sums, inputs=ROWS | others))

    assert not [line for asked in outside.asked for line in asked.text.splitlines() if "SECRET" in line]
    summed = next(asked.text for asked in outside.asked if "Sum up 2 notes." in asked.text)
    assert '"how":"joined"' in summed
    assert '"how":"nested"' in summed
    for name in names:
        assert "SECRET0" in str(await api.list("items", step=name))


async def test_no_model_is_told_a_databases_refusal_of_a_persons_write(launch, outside, new_database):
    crm = postgres_database(new_database("template1"))
    crm.sql("CREATE TABLE topics (key text PRIMARY KEY, about text CHECK (about = ''), iban text)")
    crm.sql("INSERT INTO topics VALUES ('n0', NULL, 'SECRET0'), ('n1', NULL, 'SECRET1')")
    verdict = {"reason": "x", "verdict": "replan_step", "message": "Mend it."}
    repair = replans(store(table="others"))
    outside.script = lambda asked: repair(asked) or (verdict if "message" in asked.wants else None)
    api = await launch(**crm.settings)
    grant = {"write_rows": {"approval": "unattended"}}
    await api.finish(job(0, SHOWN, store() | {"on_failure": "reflect"}, inputs=ROWS, tools=grant))

    assert "SECRET0" in str(await api.list("actions"))
    assert not [line for asked in outside.asked for line in asked.text.splitlines() if "SECRET" in line]
    assert sum("1 failed (tool)" in asked.text for asked in outside.asked) == 2


async def test_no_node_is_shown_a_hidden_column_and_no_plan_of_a_model_can_show_it(api, outside):
    reads = {"id": "reads", "action": "Look around.", "strategy": "react", "tools": ["read"]}
    steps = [
        SHOWN | {"checks": ["key != 'n1'"], "max_attempts": 1, "on_failure": "reflect"},
        EXTRACT | {"id": "quoted", "for_each": "extract", "evidence": True},
        SHOWN | {"id": "team", "strategy": "subplan"},
        tool("all", "query", sql="select * from notes"),
        {"id": "sum", "action": "Sum up.", "depends_on": ["all"]},
        reads,
        SAVE | {"args": SAVE["args"] | {"include": ["iban"]}},
    ]
    plans = {
        "remove": [[{"id": "more", "action": "See {{ item.iban }}.", "for_each": "notes"}], [EXTRACT | {"id": "more"}]],
        "result": [[{"id": "child", "action": "See {{ item }}."}]],
    }
    children = [{"id": "child", "action": "Read it."}, {"id": "each", "action": "Read all.", "for_each": "notes"}]

    def script(asked):
        if kind := next((name for name in plans if name in asked.wants), None):
            return {"reason": "x", "remove": [], "steps": plans[kind].pop(0) if plans[kind] else children}
        if "message" in asked.wants:
            return {"reason": "x", "verdict": "go_on", "message": ""}
        if asked.tools:
            has_read = any(message["role"] == "tool" for message in asked.body["messages"])
            return call_tool("finish", text="done") if has_read else call_tool("read", source="notes")
        if '"quote"' in str(asked.schema).replace("'", '"'):
            return {"about": {"value": "a delivery", "quote": "Delivery note"}}

    outside.script = script
    await api.finish(job(0, *steps, inputs=ROWS, success_criteria=["All is there."]), "partial")
    await api.control("replan", {"instruction": "Add a step."})
    await api.rests("partial")
    texts = [asked.text for asked in outside.asked]
    assert not [text for text in texts if "SECRET" in text]
    assert sum("keeps from models. Leave that column out" in text for text in texts) == 2
    for seen in ("how the failed item", "A job has run all", "«Delivery note»", "[n1] {"):
        assert any(seen in text for text in texts), seen
    assert len(await api.list("items", step="more", status="succeeded")) == 2


async def test_an_agent_is_not_told_an_earlier_tools_error_which_may_repeat_a_hidden_column(api, outside):
    def script(asked):
        if asked.tools:
            has_read = any(message["role"] == "tool" for message in asked.body["messages"])
            return call_tool("finish", text="done") if has_read else call_tool("read", source="extract")

    look = tool("look", "python", code="iban", variables={"iban": "{{ item.iban }}"})
    look |= {"for_each": "notes", "checks": ["key != 'n1'"], "max_attempts": 1, "on_failure": "continue"}
    reads = {"id": "reads", "action": "Look.", "strategy": "react", "tools": ["read"], "depends_on": ["extract"]}
    outside.script = script
    await api.finish(
        job(0, look, EXTRACT | {"for_each": "look", "show": ["input.text"]}, reads, inputs=ROWS), "partial"
    )

    (failed,) = await api.list("items", step="look", status="failed")
    assert "SECRET1" in failed["error"]["message"] and "[n1] [failed" in outside.asked[-1].text
    assert not [asked.text for asked in outside.asked if "SECRET" in asked.text]


async def test_no_hidden_value_comes_by_an_expressions_error_an_old_file_or_a_models_query(api, outside):
    compares = SHOWN | {"checks": ["key == 'n0' or item.iban > 0"], "max_attempts": 2, "on_failure": "reflect"}
    saves = SAVE | {"args": SAVE["args"] | {"include": ["iban"]}}
    plain = {"source": "extract", "name": "with errors.csv"}
    reads = {"id": "reads", "action": "Look.", "strategy": "react", "tools": ["find"], "depends_on": ["extract"]}
    patches = [
        {"remove": ["save"], "steps": [tool("rows", "query", sql=IN_DISGUISE)]},
        {"remove": [], "steps": [EXTRACT | {"for_each": "steps.rows.rows"}]},  # the only step that had a `show`
    ]

    def script(asked):
        if "remove" in asked.wants:
            return {"reason": "x"} | patches.pop(0)
        if "message" in asked.wants:
            return {"reason": "x", "verdict": "go_on", "message": ""}
        if asked.tools:
            has_read = any(message["role"] == "tool" for message in asked.body["messages"])
            return call_tool("finish", text="done") if has_read else call_tool("find", text="failed")

    outside.script = script
    steps = [compares, saves, SAVE | {"id": "plain", "args": plain}, reads]
    await api.finish(job(0, *steps, inputs=ROWS, success_criteria=["All is there."]), "partial")
    (failed,) = await api.list("items", step="extract", status="failed")
    assert "SECRET1" in failed["error"]["message"] and "SECRET0" in await api.artifact("notes.csv")
    for status in ("partial", "succeeded"):
        await api.control("replan", {"instruction": "Change it."})
        await api.rests(status)
    patches.append({"remove": [], "steps": [{"id": "sum", "action": "Sum up."}]})
    await api.control("replan", {"instruction": "Change it."})
    await api.rests("succeeded")

    texts = [asked.text for asked in outside.asked]
    assert not [line for text in texts for line in text.splitlines() if "SECRET" in line]
    for seen in ("An earlier try was turned down", "how the failed item", "[failed:", "Files saved (2)", '{"whole":'):
        assert any(seen in text for text in texts), seen


PICKS = tool("q", "query", sql="select text from notes")
RENAMES = tool("q", "query", sql="select text, iban as account from notes")
OVER_ROWS = SHOWN | {"id": "rows", "for_each": "steps.q.rows"}
THROUGH_TOOL = [
    RENAMES,
    tool("first", "python", code="1") | {"for_each": "steps.q.rows"},
    OVER_ROWS | {"for_each": "first", "show": ["input.text"]},
]
OWN_CODE = {"id": "own", "action": "Run.", "for_each": "notes", "strategy": "code", "code": "mine"}
GIVES_IBAN = OWN_CODE | {"args": {"iban": "{{ item.iban }}"}}


@pytest.mark.parametrize(
    ("before", "written", "is_refused"),
    [
        ([], {"id": "by", "action": "Sum.", "strategy": "reduce", "over": "extract", "by": "input.iban"}, True),
        ([], {"id": "by", "action": "Sum.", "strategy": "reduce", "over": "extract", "by": "item.about"}, False),
        ([], tool("t", "python", code="1") | {"for_each": "notes", "judge": True}, True),
        ([], tool("t", "query", sql="select iban from notes") | {"judge": True}, True),
        ([], tool("t", "python", code="1") | {"for_each": "extract", "judge": True}, False),
        ([], GIVES_IBAN, True),
        ([GIVES_IBAN], GIVES_IBAN | {"max_attempts": 5}, False),
        ([PICKS, {"id": "sum", "action": "Sum up {{ steps.q.rows }}."}], RENAMES, True),
        ([PICKS, {"id": "sum", "action": "Sum up.", "depends_on": ["q"]}], RENAMES, True),
        ([RENAMES, OVER_ROWS], RENAMES | {"max_attempts": 5}, False),
        ([RENAMES, OVER_ROWS], {"id": "next", "action": "See {{ input.account }}.", "for_each": "rows"}, True),
        ([RENAMES, OVER_ROWS], {"id": "next", "action": "See {{ input.text }}.", "for_each": "rows"}, False),
        (THROUGH_TOOL, {"id": "next", "action": "See {{ input.account }}.", "for_each": "rows"}, True),
        (THROUGH_TOOL, {"id": "next", "action": "See {{ input.text }}.", "for_each": "rows"}, False),
    ],
)
def test_a_models_step_is_refused_if_it_would_bring_a_hidden_column_to_any_model(before, written, is_refused):
    plan = [Step(**step) for step in {step["id"]: step for step in (SHOWN, *before, written)}.values()]
    with pytest.raises(Failure, match="keeps from models") if is_refused else contextlib.nullcontext():
        refuse_exposure(plan, hidden(SHOWN, *before))


@pytest.mark.parametrize("column", ["account", "text"])
def test_a_tool_that_takes_a_renamed_column_from_a_models_step_holds_it(column):
    pair = {"id": "pair", "action": "Pair them.", "strategy": "match", "for_each": "extract", "against": "rows"}
    takers = [
        tool("own", "write_table", source="rows", name="a.csv", include=[column]),
        tool("linked", "write_table", source="pair", name="b.csv", include=[f"match.{column}"]),
        tool("each", "python", code="x", variables={"x": f"{{{{ input.{column} }}}}"}) | {"for_each": "rows"},
    ]
    columns = hidden(SHOWN, RENAMES, OVER_ROWS, pair, *takers)
    assert [columns.held_by(Step(**each)) for each in takers] == [{"iban"} if column == "account" else set()] * 3


async def test_an_agent_gets_no_hidden_value_by_including_it_renamed_or_from_a_databases_error(
    launch, outside, tmp_path
):
    crm = sqlite_file(tmp_path / "crm.db")
    crm.sql('CREATE TABLE topics ("key" text PRIMARY KEY, about text, iban integer)')
    turns = [
        call_tool("write_table", source="rows", name="a.csv", include=["text", "account"]),
        call_tool("read", source="a.csv"),
        call_tool("write_rows", **store(include=["iban"])["args"]),
        call_tool("finish", text="done"),
    ]
    agent = {"id": "agent", "action": "Store.", "strategy": "react", "depends_on": ["extract", "rows"]}
    agent["tools"] = ["write_table", "read", "write_rows"]
    outside.script = lambda asked: turns.pop(0) if asked.tools else None
    api = await launch(**crm.settings)
    grant = {"write_rows": {"approval": "unattended"}}
    await api.finish(job(0, SHOWN, RENAMES, OVER_ROWS, agent, inputs=ROWS, tools=grant))

    _, read, refusal = (each["content"] for each in outside.asked[-1].body["messages"] if each["role"] == "tool")
    assert ("Delivery note" in read, "SECRET" in read, "SECRET" in refusal) == (True, False, False)
    assert "keeps from models" in refusal and "SECRET0" in str(await api.list("actions"))


async def test_a_repair_leaves_no_result_that_holds_a_column_which_its_step_no_longer_names(api, outside):
    look = tool("look", "python", code="x", variables={"x": "{{ item.iban }}"})
    look |= {"for_each": "notes", "checks": ["key != 'n1'"], "max_attempts": 1, "on_failure": "reflect"}
    repair = replans(tool("look", "python", code="x", variables={"x": "{{ item.text }}"}) | {"for_each": "notes"})
    verdict = {"reason": "x", "verdict": "replan_step", "message": "Mend it."}
    outside.script = lambda asked: repair(asked) or (verdict if "message" in asked.wants else None)
    await api.finish(job(0, SHOWN, look, inputs=ROWS, success_criteria=["All is there."]))
    assert "Step look" in outside.asked[-1].text
    assert not [asked.text for asked in outside.asked if "SECRET" in asked.text]


async def test_a_repair_of_a_step_that_has_acted_must_keep_its_hidden_column(api, outside):
    def sending(*columns):
        body = {column: f"{{{{ item.{column} }}}}" for column in columns}
        return post(outside, for_each="notes", args={"method": "POST", "url": outside.url, "json": body})

    repairs = [sending("text"), sending("text", "iban")]
    verdict = {"reason": "x", "verdict": "replan_step", "message": "Mend it."}

    def script(asked):
        if "remove" in asked.wants:
            return replans(repairs.pop(0))(asked)
        return verdict if "message" in asked.wants else None

    outside.script = script
    outside.receiver = lambda got: web.json_response(got.body, status=400 if got.body == {"iban": "SECRET1"} else 200)
    send = sending("iban") | {"on_failure": "reflect"}
    steps = [SHOWN, send, SAVE | {"depends_on": ["post"]}]
    await api.finish(job(0, *steps, inputs=ROWS, tools=granted("unattended"), success_criteria=["All is sent."]))
    assert not [asked.text for asked in outside.asked if "SECRET" in asked.text]
    assert not repairs and [action.body["iban"] for action in outside.actions].count("SECRET0") == 1


def test_a_match_within_one_input_exposes_what_either_side_shows():
    sides = {"for_each": "extract", "against": "notes", "show": ["input.iban"], "show_against": ["item.id"]}
    match = Step(id="pair", action="Pair them.", strategy="match", **sides)
    assert hidden(SHOWN).beside([match]).exposed_by(match) == {"iban", "id"}


async def test_a_quote_counts_in_a_fetched_page_and_not_in_a_hidden_column_or_a_models_text(api, outside):
    outside.receiver = lambda _: web.Response(text="Price list #0#. The price is $49 a month.")
    page = tool("page", "web_fetch", url=f"{outside.url}/prices") | {"for_each": "extract"}
    names = {"price": "The price is $49", "iban": "SECRET0", "about": "answer 0", "text": "Delivery note"}
    fields = [{"name": name} for name in names]
    quoted = {"id": "quoted", "action": "Quote.", "for_each": "page", "fields": fields, "evidence": True}
    answer = {name: {"value": quote, "quote": quote} for name, quote in names.items()}
    outside.script = lambda asked: answer if asked.wants == set(names) else None
    await api.finish(job(0, SHOWN, page, quoted, inputs=ROWS, tools={"web_fetch": {}}))
    item = (await api.list("items", step="quoted"))[0]
    assert [name for name in names if item["output"][name]] == ["price", "text"]
    text = (await api.ok("GET", "/v1/runs/job/document", params={"step": "quoted", "key": "n0"}))["text"]
    for name in ("price", "text"):
        assert text[item["evidence"][name]["start"] : item["evidence"][name]["end"]] == names[name]


async def test_evidence_over_nothing_but_a_models_text_is_refused(api):
    listing = {"id": "find", "action": "List some.", "fields": [{"name": "names", "type": "list"}]}
    quoted = EXTRACT | {"for_each": "steps.find.names", "evidence": True}
    refusal = await api.http.post("/v1/runs", json=job(0, listing, quoted))
    assert refusal.status_code == 422 and "a model's own text" in refusal.text
