"""Schemathesis against the OpenAPI document. `FUZZ_PATHS` is a pattern that picks some of its paths."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from support.jobs import EXTRACT, SAVE, granted, job, post
from support.served import Served
from support.site import in_process, quick_settings

from .rounds import ROUNDS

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


@pytest.mark.timeout(3600)
@pytest.mark.slow
async def test_no_generated_request_causes_a_server_error(launch, database, outside, tmp_path):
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
    (tmp_path / "schemathesis.toml").write_text(configuration(KNOWN | made))
    async with Served(tamed(api.app)) as served:
        fuzzer = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{served.url}/openapi.json", "--checks", "not_a_server_error", "--phases", "fuzzing"),
            *("--seed", "1", "--max-examples", str(round(2 * ROUNDS)), "--suppress-health-check", "all"),
            *("--include-path-regex", os.environ.get("FUZZ_PATHS", "."), "--no-shrink", "--max-redirects", "0"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report, _ = await fuzzer.communicate()
    print(report.decode(), len(served.requests), "requests")
    assert fuzzer.returncode == 0
    assert len(served.requests) > 10 and any(re.search("/(job|asking)/", scope["path"]) for scope in served.requests)
