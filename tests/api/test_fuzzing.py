"""Schemathesis against the OpenAPI document. FUZZ_EXAMPLES makes it longer."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from support.jobs import EXTRACT, SAVE, job
from support.served import Served

# Half of the requests name the run that exists, so that they get past the search for it.
CONFIG = """
[dictionaries.threads]
values = ["job"]
[parameters]
"path.thread_id" = { dictionary = "threads", probability = 0.5 }
"""


@pytest.mark.timeout(1800)
@pytest.mark.slow
async def test_no_generated_request_causes_a_server_error(launch, tmp_path):
    api = await launch(worker=False)  # so that no generated job is carried out
    await api.start(job(2, EXTRACT, SAVE))
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    async with Served(api.app) as served:
        fuzzer = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{served.url}/openapi.json", "--checks", "not_a_server_error", "--phases", "fuzzing"),
            *("--seed", "1", "--max-examples", os.environ.get("FUZZ_EXAMPLES", "2"), "--suppress-health-check", "all"),
            *("--exclude-path-regex", "/(events|wait|stream)$"),  # without a worker these never end
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report, _ = await fuzzer.communicate()
    assert fuzzer.returncode == 0, report.decode()
    assert sum(scope["path"].startswith("/v1/runs/job/") for scope in served.requests) > 10
