"""The `perdure` command."""

import gc
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from . import (
    accuracy_commands,
    admin_commands,
    agent_commands,
    control_commands,
    decision_commands,
    edit_commands,
    inquiry_commands,
    memory_commands,
    schedule_commands,
    table_commands,
)
from .common import OUT, launch

if TYPE_CHECKING:
    from ...core.spec.settings import Settings

START_OBJECTS = 1_000_000  # more than the imports make, which leave next to no garbage to look for

cli = typer.Typer(
    help="Long LLM agent jobs that finish, whatever crashes on the way.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"perdure {version('perdure')}")
        raise typer.Exit


@cli.callback()
def common_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@cli.command()
def run(
    target: Annotated[str, typer.Argument(metavar="JOB.yaml|GOAL", help="A job file, or a goal in words.")],
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="A goal's files or folders.")] = None,
    out: Annotated[Path, typer.Option("-o", "--out", help="Where to save the artifacts.")] = OUT,
    model: Annotated[str | None, typer.Option(help="A model's name, or `local`, which needs no key.")] = None,
    tier: Annotated[str | None, typer.Option(help="`batch` or `flex`: slower, at about half the price.")] = None,
    thread_id: Annotated[str | None, typer.Option(help="The name that the job is known by.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over, and pay and act anew.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what others have edited since.")] = False,
    rows: Annotated[bool, typer.Option("--rows", help="Read each line of a .txt as an item.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the run as JSON at the end.")] = False,
) -> None:
    """Run one job to its end. The same command again continues it; Ctrl-C pauses.

    Exit codes: 0 succeeded, 1 failed or cancelled, 2 bad usage, 3 partial, 4 paused or waiting.
    """
    gc.set_threshold(START_OBJECTS)

    async def command(settings: "Settings") -> int:
        from .jobs import from_arguments

        request = from_arguments(target, paths or [], rows=rows, model=model, thread_id=thread_id, out=out, tier=tier)
        from .run_command import run_job  # only now, so that a mistake in the job is told at once

        return await run_job(settings, replace(request, overwrites=overwrite), out, fresh=fresh, as_json=as_json)

    raise typer.Exit(launch(command))


@cli.command()
def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the runs to other processes.")] = False,
) -> None:
    """Serve the API and the console, with one worker."""
    from .. import processes

    launch(lambda settings: processes.serve(settings, host, port, with_worker=not no_worker), None)


@cli.command()
def worker(
    metrics_port: Annotated[int | None, typer.Option(help="Serve Prometheus metrics on this port.")] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for them. They need no key.")] = "127.0.0.1",
    until_idle: Annotated[bool, typer.Option("--until-idle", help="End once no run has work left.")] = False,
) -> None:
    """Run one more worker on the same database."""
    from .. import processes

    launch(lambda settings: processes.work(settings, metrics_host, metrics_port, until_idle=until_idle), None)


@cli.command()
def mcp(
    folder: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Start there. Jobs name no file outside it.")
    ] = None,
) -> None:
    """Serve an assistant over MCP, on stdio. Its jobs go on after it has gone."""
    from ..mcp.stdio import serve_stdio

    os.chdir(folder or ".")
    launch(serve_stdio)


@cli.command()
def schema() -> None:
    """Print the job format as JSON Schema, for editors and assistants."""
    from ...core.spec.job_schema import job_schema
    from ...graphs.strategies import STRATEGIES

    print(json.dumps(job_schema(STRATEGIES), indent=2))


@cli.command()
def read(
    file: Path,
    rows: Annotated[bool, typer.Option("--rows", help="Print the table as JSON lines.")] = False,
    sheet: str | None = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    earliest_year: Annotated[int | None, typer.Option(min=1000, max=3000, help="For years of two digits.")] = None,
    decimal: Literal[".", ","] | None = None,
    encoding: Annotated[str | None, typer.Option(help="Of a text file, such as cp1252. Else it is detected.")] = None,
) -> None:
    """Print the text that a model would be given."""
    from .file_text import print_file

    options = {"sheet": sheet, "date_order": date_order, "decimal": decimal}
    options |= {"header": header, "earliest_year": earliest_year}
    print_file(file, encoding, options if rows else None)


@cli.command()
def doctor() -> None:
    """Check the database and the model, and say what to fix."""
    from .doctor import examine

    raise typer.Exit(launch(examine))


cli.add_typer(control_commands.commands)
cli.add_typer(edit_commands.commands)
cli.add_typer(decision_commands.commands)
cli.add_typer(table_commands.commands)
cli.add_typer(inquiry_commands.commands)
cli.add_typer(accuracy_commands.commands)
cli.add_typer(agent_commands.commands)
cli.add_typer(schedule_commands.commands, name="schedules")
cli.add_typer(memory_commands.commands, name="memories")
cli.add_typer(admin_commands.keys, name="keys")
cli.add_typer(admin_commands.db, name="db")


def main() -> None:
    cli()


if __name__ == "__main__":
    main()
