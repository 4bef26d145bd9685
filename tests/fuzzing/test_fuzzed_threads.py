"""Odd edits, corrections, audits and questions, one after another, to a thread that a worker carries on."""

import copy
import json
import logging
import random
import re
from collections import Counter
from urllib.parse import quote

import pytest
from structlog.testing import capture_logs

from support.jobs import EXTRACT, SAVE, job
from support.outside import note
from support.statements import LIST, PAYMENTS, Lister, list_job, statement

from .rounds import ODD, ROUNDS

ROWS = EXTRACT | {"id": "about", "for_each": "rows"}
STEPS = [LIST | {"evidence": True}, ROWS, SAVE]
WIDER = [STEPS[0], ROWS | {"fields": [*ROWS["fields"], {"name": "size", "type": "integer"}]}, SAVE]
PAYMENT = {"account": "A9", "reference": "P9", "amount": 1}
NEAR = ["extract", "about", "save", "notes", "rows", "payments", "a.txt", "n1", "key", "list", "date", 1, 2, 3, False]
NEAR += [PAYMENTS, ROWS, PAYMENT, note(1), {"thread": "job"}, {"items": []}, {"files": []}, "{{ item }}"]
COLUMNS = ["key", "*", "'nan'::double", "'inf'::float", r"'\xff'::blob", "2::hugeint << 100", "chr(0)", "[[{'a': 1}]]"]
COLUMNS += [
    "'infinity'::date",
    "'-infinity'::timestamptz",
    "'300000-01-01'::date",
    "interval 99999999 year",
    "uuid()",
]
COLUMNS += ["map {[1]: 2}", "union_value(a := 1)", "'101'::bit", "'24:00'::time", "1.5::decimal(38, 30)", "'{'::json"]
COLUMNS += ["1 as key", 'null as " "', "repeat('9', 5000)::bignum", "now()", "row(1, 2)", "(", "1; select 2", "$1", "?"]
TABLES = ["extract", "about", "notes", "rows", "cells", "save", '"extract.payments"', "nothing"]


def valid_requests(draw, entries, gaps):
    """Each is a method and a path, or `mcp` and a tool, with its arguments."""
    entry, gap, place = draw.choice(entries), draw.choice(gaps), {"step": "extract", "key": "a.txt"}
    sql = f"select {', '.join(draw.choices(COLUMNS, k=2))} from {draw.choice(TABLES)}"
    more, thread = {"rows": {"items": [note(draw.randint(0, 5))]}}, {"thread_id": "job"}
    edits = [
        {"add": more, "dry_run": False},
        {"remove": {"rows": [f"n{draw.randint(0, 5)}"]}, "dry_run": False},
        {"plan": {"steps": draw.choice([STEPS, WIDER])}, "dry_run": draw.random() < 0.3},
        {"back_to": 1, "refresh": False, "was_revision": None},
        {"inputs": more | {"notes": {"thread": "job"}}, "budget": {"max_calls": 5000}, "constraints": ["Be brief."]},
    ]
    changes = [
        {"op": "change", "id": entry, "value": {"amount": 2}, "was": None},
        {"op": "add", "after": entry, "value": PAYMENT},
        {"op": "fill", "id": gap, "value": PAYMENT},
        {"op": draw.choice(["confirm", "remove", "revert", "dismiss"]), "id": draw.choice([entry, gap])},
    ]
    changes = [{name: part for name, part in each.items() if part is not None} for each in changes]
    return [
        *(("POST", "edit", edit) for edit in edits),
        *(("PATCH", "items", place | {"entries": {"payments": [change, draw.choice(changes)]}}) for change in changes),
        *(("PATCH", "items", place | {"entries": {"payments": [change]}, "quote": "Elm Ltd"}) for change in changes),
        ("PATCH", "items", place | {"cells": {"payments": [PAYMENT]}, "comment": "All."}),
        ("PATCH", "items", {"step": "about", "key": "n1", "cells": {"about": "flour"}}),
        ("POST", "audits", {"step": draw.choice(["extract", "about"]), "size": 2}),
        ("POST", "audits/1/gold", {"rows": [{"key": "n1", "about": "flour", "payments": [PAYMENT]}], "match": "key"}),
        ("POST", "reask", {"step": "about", "dry_run": False}),
        ("POST", "tryouts", {"step": "about", "change": {"action": "Say it.", "fields": ROWS["fields"]}}),
        ("POST", "query", {"sql": sql, "revision": 1}),
        ("POST", "ask", {"question": f"«{sql}»"}),
        ("GET", "audits", {"step": "about", "within": 0.1, "after": 0}),
        ("GET", "revisions", {"after": 0, "limit": 5}),
        ("GET", "entries", place | {"field": "payments"}),
        ("GET", "items", {"step": "about", "order": "doubt", "after": "0:about", "revision": 1}),
        ("GET", "diff", {"step": "extract", "revision": 2}),
        ("mcp", "start_job", {"job": {"goal": "Sum up.", "inputs": more, "plan": {"steps": [ROWS]}, "tools": {}}}),
        ("mcp", "get_run", thread | {"with_job": True}),
        ("mcp", "list_runs", {"search": "job", "after": 0}),
        ("mcp", "edit_job", thread | {"add_fields": {"about": [{"name": "size", "type": "integer"}]}, "add": more}),
        ("mcp", "edit_job", thread | {"changes": draw.choice(edits[2::2]) | {"tools": {"*": {"rpm": 5}}}}),
        ("mcp", "edit_job", thread | {"changes": {"budget": {"max_calls": 9000}, "plan": {"steps": STEPS}}}),
        ("mcp", "steer_run", thread | {"action": draw.choice(["pause", "cancel", "retry"])}),
        ("mcp", "steer_run", thread | {"action": "resume", "budget": {"max_calls": 9000}}),
        ("mcp", "query_table", thread | {"sql": sql, "offset": 0, "limit": 2}),
        ("mcp", "get_file", thread | {"name": "notes.csv", "offset": 0}),
    ]


def places(value):
    for name in value if isinstance(value, dict) else range(len(value)):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from places(value[name])


def spoiled(draw, valid):
    """One in three is left whole, so that the thread moves on."""
    body = json.loads(json.dumps(valid))
    holder, name = draw.choice(list(places(body)))
    odd, way = copy.deepcopy(draw.choice(draw.choice([ODD, NEAR]))), draw.random()
    if way < 0.5:
        holder[name] = odd
    elif way < 0.67:
        moved = holder.pop(name)
        if isinstance(holder, dict) and isinstance(odd, str):
            holder[odd] = moved
    return body


def answering():
    lister = Lister(lambda number, _: number == 3)

    def script(asked):
        if "sql" in asked.wants:
            sql = re.search("«(.*)»|$", asked.text)[1]
            return {
                "sql": sql,
                "sources": [{"table": sql.split()[-1], "where": "TRUE"}] if sql else [],
                "missing": None,
            }
        return lister(asked) if "payments" in asked.wants else None

    return script


async def outcome(http, method, name, body):
    """Whether it was taken. A failure of Perdure's own is raised."""
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    url = f"/v1/runs/job/{name}"
    if method == "mcp":
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": body}}
        response = await http.post("/mcp", content=json.dumps(call), headers=headers)
        assert response.is_client_error or "result" in response.json(), response.text
        return response.is_success and not response.json()["result"].get("isError")
    if method == "GET":
        pairs = ([quote(str(each), errors="surrogatepass") for each in pair] for pair in body.items())
        response = await http.get(f"{url}?{'&'.join(map('='.join, pairs))}")
    else:
        response = await http.request(method, url, content=json.dumps(body), headers=headers)
    assert not response.is_server_error, response.text
    return response.is_success


@pytest.mark.timeout(3600)
async def test_no_odd_request_fails_the_server_or_the_worker(launch, outside, caplog):
    outside.script, api = answering(), await launch()
    errors, taken = [], Counter()
    with capture_logs() as logs:
        for seed in range(round(ROUNDS)):
            draw = random.Random(seed)
            if seed % 5 == 0:  # before too little is left of it
                await api.http.delete("/v1/runs/job")
                first = await list_job(api, statement(12), steps=STEPS)
                first["inputs"]["rows"] = {"items": [note(number) for number in range(3)]}
                await api.finish(first)
                found = await api.ok("GET", "/v1/runs/job/entries?step=extract&key=a.txt&field=payments")
                ids = [[each["id"] for each in found[kind]] for kind in ("entries", "gaps")]
            requests = valid_requests(draw, *ids)
            for method, name, valid in draw.sample(requests, len(requests)):
                body = spoiled(draw, valid)
                try:
                    name = name.replace("/1/", f"/{max(taken['POST audits', True], 1)}/")
                    taken[f"{method} {name.rpartition('/')[2]}", await outcome(api.http, method, name, body)] += 1
                    run = await api.until(lambda run: run["status"] not in ("queued", "running"))
                    assert (run["reason"] or {}).get("code") != "crash_loop", run["reason"]
                    assert not [log for log in logs if log["log_level"] == "error"]
                    assert not [record.exc_text for record in caplog.records if record.levelno >= logging.ERROR]
                except Exception as error:
                    errors.append(f"{seed}: {method} {name} {json.dumps(body):.700}: {error!r:.3000}")
                    print(errors[-1])
                    logs.clear()
                    caplog.clear()
    print(sorted(taken.items()))
    assert not errors
    assert 0.2 < sum(count for (_, was_taken), count in taken.items() if was_taken) / taken.total() < 0.8


@pytest.mark.timeout(3600)
async def test_any_value_of_sql_is_given_or_refused(api, outside):
    outside.script, errors, taken = answering(), [], 0
    await api.finish(job(2))
    for column in COLUMNS[: round(2 * ROUNDS)]:
        sql = f"select {column} from extract"
        for request in (
            ("mcp", "query_table", {"thread_id": "job", "sql": sql}),
            ("POST", "ask", {"question": f"«{sql}»"}),
        ):
            try:
                taken += await outcome(api.http, *request)
            except Exception as error:
                errors.append(f"{request}: {error!r:.500}")
    assert not errors, "\n".join(errors)
    assert taken > min(2 * ROUNDS, len(COLUMNS))
