"""`perdure schedules`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .api_calls import call_api, collect, keyed_as_in_run, steer, upload_files
from .options import AsJson, Key, Thread, Url
from .output import print_either, schedule_table, scheduled_run_table

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.runs import Run, Schedule

Name = Annotated[str, Argument(metavar="NAME")]
Cron = Annotated[str, Option(help='Such as "0 3 * * *", or @daily.')]

commands = typer.Typer(help="Jobs that a worker starts by the clock.", no_args_is_help=True, rich_markup_mode=None)


@commands.command()
def add(
    name: Name,
    job_file: Annotated[Path, Argument(metavar="JOB.yaml")],
    cron: Cron,
    time_zone: str = "UTC",
    incremental: Annotated[bool, Option("--incremental", help="Pay only for what is new since the last run.")] = False,
    keep: Annotated[int | None, Option(min=1, help="Delete all but this many ended runs.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Schedule a job. Its connections are read at each run; its own files are uploaded once, now."""
    from .jobs import from_job_file
    from .paths import with_ids

    async def create(client: "AsyncClient") -> "Schedule":
        local = from_job_file(job_file)
        inputs = dict(local.job.inputs)
        thread = await _newest_started_by(client, name) if incremental else None
        for input_name, found in local.files.items():
            files = await keyed_as_in_run(client, thread, input_name, found)
            inputs[input_name] = with_ids(inputs[input_name], await upload_files(client, files))
        job = local.job.model_copy(update={"inputs": inputs}).written()
        return await client.schedule(name, cron, job, time_zone=time_zone, incremental=incremental, keep=keep)

    _print_schedule(call_api(url, key, create), as_json=as_json)


async def _newest_started_by(client: "AsyncClient", name: str) -> "Run | None":
    """An incremental schedule goes on with the thread of an earlier one of its name."""
    starter = f"schedule:{name}"
    async with contextlib.aclosing(client.list(q=starter)) as found:
        async for run in found:
            if run.created_by == starter:
                return run
    return None


@commands.command()
def refresh(
    name: Name,
    thread: Thread,
    cron: Cron,
    time_zone: str = "UTC",
    keep: Annotated[int | None, Option(min=1, help="Drop all but this many ended revisions.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Schedule the nights of a job that exists. Each refreshes it as it stands."""
    made = call_api(url, key, lambda client: client.schedule_thread(name, cron, thread, time_zone=time_zone, keep=keep))
    _print_schedule(made, as_json=as_json)


def _print_schedule(schedule: "Schedule", *, as_json: bool) -> None:
    print_either(schedule, schedule_table([schedule]), as_json=as_json)


@commands.command("list")
def list_schedules(url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """List them, each with its next time and its last run."""
    found = call_api(url, key, lambda client: collect(client.schedules()))
    print_either(found, schedule_table(found), as_json=as_json)


@commands.command()
def runs(
    name: Name, limit: Annotated[int, Option(min=1)] = 50, url: Url = None, key: Key = None, as_json: AsJson = False
) -> None:
    """List a schedule's runs, newest first, with what was new in each and what it cost."""
    found = call_api(url, key, lambda client: collect(client.scheduled_runs(name), limit))
    print_either(found, scheduled_run_table(found), as_json=as_json)


@commands.command()
def start(name: Name, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Start a schedule's job now, as the clock would."""
    steer(url, key, as_json, lambda client: client.run_schedule(name))


@commands.command()
def delete(name: Name, url: Url = None, key: Key = None) -> None:
    """Delete a schedule. Its runs stay, and an incremental schedule of the same name goes on from them."""
    call_api(url, key, lambda client: client.delete_schedule(name))
