"""Running an example's job file as written. A test's script stands in for the model's judgement, and nothing else."""

import csv
import io
import json
import re
from pathlib import Path

from perdure.app.cli.jobs import from_arguments

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(path):
    return from_arguments(str(EXAMPLES / path), [], rows=False, model=None, thread_id="job")


async def uploaded(api, path):
    """The job file as the API takes it."""
    local = load(path)
    job = local.job.written()
    for name, files in local.files.items():
        ids = [await api.upload(file.key, file.path.read_bytes()) for file in files]
        job["inputs"][name] |= {"rows": ids[0]} if "rows" in job["inputs"][name] else {"files": ids}
    return job


async def run_example(api, name, status="succeeded"):
    return await api.finish(await uploaded(api, f"{name}/job.yaml"), status)


async def table(api, name):
    return list(csv.DictReader(io.StringIO(await api.artifact(name))))


def tool_results(asked):
    said = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
    return [json.loads(re.sub(r"^\[call \d+\] ", "", each)) for each in said]
