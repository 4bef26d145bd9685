"""`perdure schedules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ...core.spec.errors import Invalid
from .control import AsJson, Key, Url, _first, _steer, ask

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources import Schedule

Name = Annotated[str, Argument(metavar="NAME")]

commands = typer.Typer(help="Jobs that a worker starts by the clock.", no_args_is_help=True, rich_markup_mode=None)


def _print(found: "list[Schedule]") -> None:
    from .showing import columns, one_line, print_lines

    rows = [
        (each.name, each.cron, f"{each.next_at.astimezone():%Y-%m-%d %H:%M}", each.last_error or each.last_thread_id)
        for each in found
    ]
    lines = columns([("NAME", "CRON", "NEXT", "LAST"), *([one_line(part or "") for part in row] for row in rows)])
    print_lines(lines if found else ["There are no schedules."])


@commands.command()
def add(
    name: Name,
    job_file: Annotated[Path, Argument(metavar="JOB.yaml")],
    cron: Annotated[str, Option(help='Such as "0 3 * * *", or @daily.')],
    time_zone: str = "UTC",
    incremental: Annotated[bool, Option("--incremental", help="Pay only for what is new since the last run.")] = False,
    keep: Annotated[int | None, Option(min=1, help="Delete all but this many ended runs.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Schedule a job. Its connections are read at each run; its own files are uploaded once, now."""
    from .jobs import JOB_SUFFIXES, from_arguments, read_file
    from .showing import print_json

    async def create(client: "AsyncClient") -> "Schedule":
        from ...core.spec.limits import FileLimits

        if job_file.suffix.lower() not in JOB_SUFFIXES:
            raise Invalid(f"{job_file} is no job file (.yaml).")
        local = from_arguments(str(job_file.absolute()), [], rows=False, model=None, thread_id=None)
        job, most = local.job.written(), 10 * FileLimits().max_file_bytes  # the server has the real limit
        for source, files in local.files.items():
            ids = [(await client.upload(read_file(path, most), named)).id for named, path in files]
            job["inputs"][source] |= {"rows": ids[0]} if "rows" in job["inputs"][source] else {"files": ids}
        return await client.schedule(name, cron, job, time_zone=time_zone, incremental=incremental, keep=keep)

    made = ask(url, key, create)
    print_json(made) if as_json else _print([made])


@commands.command("list")
def list_schedules(url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """List them, each with its next time and its last run."""
    from .showing import print_json

    found = ask(url, key, lambda client: _first(client.schedules()))
    print_json(found) if as_json else _print(found)


@commands.command()
def runs(
    name: Name, limit: Annotated[int, Option(min=1)] = 50, url: Url = None, key: Key = None, as_json: AsJson = False
) -> None:
    """List a schedule's runs, newest first, with what was new in each and what it cost."""
    from .progress import change_lines, spending
    from .showing import columns, print_json, print_lines

    found = ask(url, key, lambda client: _first(client.scheduled_runs(name), limit))
    rows = [(run.thread_id, run.status, spending(run), " ".join(change_lines(run))) for run in found]
    lines = columns([("THREAD", "STATUS", "SPENT", "ROWS"), *rows]) if rows else ["It has no runs yet."]
    print_json(found) if as_json else print_lines(lines)


@commands.command()
def start(name: Name, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Start a schedule's job now, as the clock would."""
    _steer(url, key, as_json, lambda client: client.run_schedule(name))


@commands.command()
def delete(name: Name, url: Url = None, key: Key = None) -> None:
    """Its runs stay, and an incremental schedule of the same name goes on from them."""
    ask(url, key, lambda client: client.delete_schedule(name))
