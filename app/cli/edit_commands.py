"""Commands that edit a job in place, and that show its revisions."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ...core.spec.errors import Invalid
from .api_calls import call_api, collect, keyed_as_in_run, steer, upload_files
from .options import AsJson, JobChanges, Key, Refresh, Thread, Url, with_options
from .output import amounts, columns, one_line, print_either, print_json, tokens_and_cost

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.runs import EditPreview, Run

commands = typer.Typer()


@commands.command()
def edit(
    thread: Thread,
    goal: str | None = None,
    model: str | None = None,
    changes: JobChanges = None,
    add: Annotated[list[str] | None, Option(metavar="PATH", help="More files or a folder. May be repeated.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="KEY", help="Erase this row. May be repeated.")] = None,
    input: Annotated[str | None, Option(help="The one to add to or remove from, if the job has several.")] = None,
    refresh: Refresh = False,
    back_to: Annotated[int | None, Option(min=1, help="Take up the job and plan of this revision again.")] = None,
    pilot: Annotated[int | None, Option(min=1, help="Try the change on so many rows first.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would ask and cost.")] = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Change a job in place. Only the change is paid for."""
    from .paths import keyed_files

    async def body(client: "AsyncClient") -> dict[str, Any]:
        whole = with_options(changes, goal=goal, model=model, refresh=refresh or None, back_to=back_to, pilot=pilot)
        if add or remove:
            run = await client.get(thread)
            name = input or _only_input(run)
            if add:
                found = keyed_files(add, Path())
                files = await keyed_as_in_run(client, run, name, found, is_adding=True, removed=remove or ())
                whole["add"] = {name: {"files": await upload_files(client, files)}}
            if remove:
                whole["remove"] = {name: remove}
        return whole

    async def make(client: "AsyncClient") -> "Run":
        return await client.edit(thread, await body(client))

    async def preview(client: "AsyncClient") -> "EditPreview":
        return await client.preview_edit(thread, await body(client))

    if not dry_run:
        return steer(url, key, as_json, make)
    found = call_api(url, key, preview)
    print_either(found, _preview_lines(found), as_json=as_json)


def _only_input(run: "Run") -> str:
    if len(run.inputs) != 1:
        raise Invalid(f"Name one with --input. The job has: {', '.join(run.inputs) or 'none'}.")
    return next(iter(run.inputs))


def _preview_lines(preview: "EditPreview") -> list[str]:
    rows = [(step.id, f"{step.kept:,}", f"{step.redone:,}", f"{step.asked:,}") for step in preview.steps]
    return [
        *map(one_line, preview.changes),
        *columns([("STEP", "KEPT", "REDONE", "ASKED"), *rows]),
        f"It would ask for at most {preview.asked:,} items: about {tokens_and_cost(preview.tokens, preview.cost_usd)}.",
        *(f"Set aside: {one_line(each.key)}, {one_line(each.field)}: {each.reason}" for each in preview.set_aside[:20]),
        *preview.unknown,
    ]


@commands.command()
def history(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """List a job's revisions: when, by whom, what changed, and what it cost."""
    found = call_api(url, key, lambda client: collect(client.revisions(thread)))
    rows = [
        (
            str(each.number),
            f"{each.created_at:%Y-%m-%d %H:%M}",
            each.by,
            each.cause.replace("_", " "),
            each.status,
            amounts(each.usage),
            one_line(" ".join(each.changes)),
        )
        for each in found
    ]
    print_either(
        found, columns([("REVISION", "UTC", "BY", "CAUSE", "STATUS", "SPENT", "CHANGES"), *rows]), as_json=as_json
    )


@commands.command()
def job(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Print a job as YAML, with the plan in use, ready to edit and run."""
    from ruamel.yaml import YAML

    async def read(client: "AsyncClient") -> dict[str, Any]:
        revision = (await client.get(thread)).revision  # first, so that an edit meanwhile does not count as seen
        return {"was_revision": revision} | await client.job(thread)

    found = call_api(url, key, read)
    if as_json:
        return print_json(found)
    yaml = YAML()
    yaml.width = 120
    yaml.dump(found, sys.stdout)


@commands.command("take-corrections")
def take_corrections(thread: Thread, source: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Take over the corrections that a fork or the parent has had since."""
    steer(url, key, as_json, lambda client: client.take_corrections(thread, source))
