"""Requests made from the OpenAPI document. `FUZZ_PATHS` is a pattern that picks some of its paths."""

import asyncio
import json
import os
import random
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest

from perdure.core.spec.job import Job
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.served import Served
from support.site import in_process, quick_settings

from .rounds import ODD, ROUNDS, TEXTS

# Most requests name things that exist, so that they get past the search for them.
KNOWN = {
    ("path.thread_id", "query.against", "body.against"): ["job", "asking"],
    ("query.step", "body.step"): ["extract", "post", "save"],
    ("query.key", "body.key"): ["n0", "n1"],
    ("query.field", "query.sort"): ["about"],
    ("path.name",): ["notes.csv", "nightly"],
    ("path.approval_id",): ["1", "2"],
    ("path.assistant_id", "body.assistant_id"): ["perdure"],
}
TURN = {"assistant_id": "perdure", "input": {"goal": "Sum up."}}
BODIES = {
    "start_run": job(1, EXTRACT, SAVE, thread_id=None),
    "create_schedule": {"name": "other", "cron": "0 3 * * *", "job": job(1, thread_id=None)},
    "replan_run": {"instruction": "Stop."},
    "correct_item": {"step": "extract", "key": "n0", "cells": {"about": "flour"}},
    "score_run": {"rows": [{"key": "n0", "about": "flour"}]},
    "query_tables": {"sql": "select * from extract"},
    "ask_tables": {"question": "How many notes?"},
    "send_message": {"step": "extract", "text": "Hurry."},
    "send_signal": {"name": "paid"},
    "decide_one": {"decision": "approve"},
    "decide_many": {"ids": [1], "decision": "edit", "args": {}},
    "query_state": {"checkpoint": {}},
    "update_state": {"as_node": "__end__"},
}
PATHS = os.environ.get("FUZZ_PATHS", ".")
ENDLESS = re.compile(r"/(events|wait|stream|join)$")  # without a worker


def configuration(known):
    lines = [f"dictionaries.d{n}.values = {json.dumps(values)}" for n, values in enumerate(known.values())]
    for n, names in enumerate(known):
        lines += [f'parameters."{name}" = {{ dictionary = "d{n}", probability = 0.8 }}' for name in names]
    return "\n".join(lines)


def tamed(app):
    """The known runs outlast a delete, and an answer that would never end is ended."""

    async def answer(scope, receive, send):
        if scope["method"] == "DELETE":
            scope["path"] = scope["path"].replace("/job", "/spare").replace("/asking", "/spare")
        sent = []

        async def note(message):
            sent.append(message)
            await send(message)

        try:
            async with asyncio.timeout(0.3 if ENDLESS.search(scope["path"]) else None):
                await app(scope, receive, note)
        except TimeoutError:
            if not sent:
                await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})

    return answer


@pytest.fixture
async def site(launch, database, outside):
    """The application, and what each parameter may name in it."""
    async with in_process(quick_settings(database, outside)) as api:
        for thread in ("job", "spare"):
            await api.finish(job(2, EXTRACT, SAVE, thread_id=thread))
        await api.finish(job(2, EXTRACT, post(outside), thread_id="asking", tools=granted("always")), "waiting")
        turn = await api.ok("POST", "/langgraph/threads/asking/runs", {"assistant_id": "perdure"})
    api = await launch(worker=False)  # so that no generated job is carried out
    await api.ok("POST", "/v1/schedules", {"name": "nightly", "cron": "0 3 * * *", "job": job(1, thread_id=None)})
    made = {
        ("path.file_id",): [await api.upload("rows.csv", b"id,about\nn0,flour\n")],
        ("path.run_id",): [turn["run_id"]],
        ("path.checkpoint_id",): [(await api.list("history"))[0]["id"]],
    }
    return api.app, KNOWN | made


def spoiled(draw, valid, names):
    """With one value in it, or one more under one of those names, that is odd."""
    if isinstance(valid, list) and valid:
        return [spoiled(draw, valid[0], []), *valid[1:]]
    if not isinstance(valid, dict) or not (valid or names):
        return draw.choice(ODD)
    name = draw.choice([*valid, *names])
    return valid | {name: spoiled(draw, valid.get(name), []) if draw.random() < 0.7 else draw.choice(ODD)}


def nearly_right(draw, document, path, operation, known):
    """The path with its query, and the body."""
    values = {name: draw.choice(each) for names, each in known.items() for name in names}
    given = {f"{each['in']}.{each['name']}": each.get("required") for each in operation.get("parameters", [])}
    chosen = {
        name: values.get(name, 1) for name, must in given.items() if must or (name in values and draw.random() < 0.5)
    }
    schema = json.dumps(operation.get("requestBody", {}))
    names = [
        name
        for kind in re.findall(r'schemas/([\w-]+)"', schema)
        for name in document["components"]["schemas"][kind].get("properties", [])
    ]
    body = BODIES.get(operation["operationId"], TURN if "_turn" in operation["operationId"] else {})
    if "requestBody" in operation and draw.random() < 0.85:
        body = spoiled(draw, body, names or list(Job.model_fields))
    elif given:
        odds = [0.1 if name == "path.thread_id" else 1 for name in given]
        chosen |= {name: draw.choice(TEXTS) for name in draw.choices(list(given), odds, k=draw.randint(1, 2))}
    places = {"path": {}, "query": {}, "header": {}}
    for name, value in chosen.items():
        place, _, name = name.partition(".")
        places[place][name] = quote(str(value), safe="", errors="surrogatepass")
    query = "&".join(f"{name}={value}" for name, value in places["query"].items())
    return f"{path.format(**places['path'])}?{query}", json.dumps(body)


@pytest.mark.timeout(3600)
async def test_no_request_that_is_nearly_right_causes_a_server_error(site):
    """These get past the validation that most of Schemathesis's do not."""
    app, known = site
    document, errors, statuses = app.openapi(), [], Counter()
    operations = [(path, *each) for path, methods in document["paths"].items() for each in methods.items()]
    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(tamed(app)), base_url="http://127.0.0.1")
    for seed in range(round(2 * ROUNDS)):
        for path, method, operation in (each for each in operations if re.search(PATHS, each[0])):
            url, body = nearly_right(random.Random(f"{seed} {method} {path}"), document, path, operation, known)
            try:
                response = await http.request(method, url, content=body, headers={"content-type": "application/json"})
                assert not response.is_server_error, response.text
                statuses[response.status_code] += 1
            except Exception as error:
                errors.append(f"{method} {url:.200} {body:.500}: {error!r:.200}")
                print(errors[-1])
        print(f"{seed + 1} requests to each operation: {dict(statuses)}")
    assert not errors
    assert statuses[200] > statuses.total() / 10


@pytest.mark.timeout(3600)
async def test_no_generated_request_causes_a_server_error(site, tmp_path):
    app, known = site
    (tmp_path / "schemathesis.toml").write_text(configuration(known))
    async with Served(tamed(app)) as served:
        fuzzer = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{served.url}/openapi.json", "--checks", "not_a_server_error", "--phases", "fuzzing"),
            *("--seed", "1", "--max-examples", str(round(2 * ROUNDS)), "--suppress-health-check", "all"),
            *("--include-path-regex", PATHS, "--no-shrink", "--max-redirects", "0"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report, _ = await fuzzer.communicate()
    print(report.decode(), len(served.requests), "requests")
    assert fuzzer.returncode == 0
    assert len(served.requests) > 10 and any(re.search("/(job|asking)/", scope["path"]) for scope in served.requests)
