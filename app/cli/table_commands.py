"""Commands for a run's table, and for improving a job on a few documents before it runs on all."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .api_calls import call_api, save_table
from .common import launch
from .options import AsJson, GoldMatch, Key, TableStep, Thread, Url
from .output import print_either

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.comparisons import Score

commands = typer.Typer()


@commands.command()
def table(
    thread: Thread,
    file: Annotated[Path, Argument(help="Where to save it. The extension says how; .xlsx is laid out for review.")],
    step: TableStep = None,
    state: Annotated[str | None, Option(help="Only rows with a cell in this state, such as unproven.")] = None,
    revision: Annotated[int | None, Option(min=1, help="As that revision left it.")] = None,
    url: Url = None, key: Key = None,
) -> None:  # fmt: skip
    """Save a step's table as it stands now, with every correction."""
    call_api(url, key, lambda client: save_table(client, thread, file, step=step, state=state, revision=revision))


@commands.command()
def score(
    thread: Thread,
    gold: Annotated[str, Argument(metavar="GOLD", help="A table of right values, or a run that people reviewed.")],
    step: TableStep = None,
    match: GoldMatch = None,
    limit: Annotated[int, Option(min=0, max=1000, help="How many cells to list.")] = 20,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Count the model's right, wrong, missed and invented values."""
    from .comparisons import score_lines

    async def against_gold(client: "AsyncClient") -> "Score":
        from .file_text import rows_of
        from .jobs import ROWS_SUFFIXES

        is_table = Path(gold).is_file() or gold.lower().endswith(ROWS_SUFFIXES)  # noqa: ASYNC240
        return await client.score(thread, await rows_of(Path(gold)) if is_table else gold, step=step, match=match)

    found = call_api(url, key, against_gold)
    print_either(found, score_lines(found, limit), as_json=as_json)


@commands.command()
def diff(
    before: Thread,
    after: Annotated[str | None, Argument(metavar="[AFTER]", help="Left out, it is the same thread now.")] = None,
    revision: Annotated[int | None, Option(min=1, help="Of BEFORE. Within one thread, by default the last.")] = None,
    step: Annotated[str | None, Option(help="Only this step.")] = None,
    limit: Annotated[int, Option(min=0, max=1_000_000, help="How many cells to list.")] = 100,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show the cells in which two runs or revisions differ, and what each cost."""
    from .comparisons import diff_lines

    found = call_api(
        url, key, lambda client: client.diff(before, after, step=step, limit=limit, before_revision=revision)
    )
    print_either(found, diff_lines(found, before if after else "before", after or "now"), as_json=as_json)


@commands.command()
def prompt(
    job: Annotated[str, Argument(metavar="JOB.yaml")],
    step: Annotated[str | None, Option(help="By default the first that calls a model.")] = None,
    key: Annotated[str | None, Option(help="The item's. By default the first.")] = None,
    model: Annotated[str | None, Option(help="As for `run`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print an item's first request and its size. No model is called, and nothing is stored."""
    from .prompt_preview import print_prompt

    launch(lambda settings: print_prompt(settings, job, step, key, model, as_json=as_json))
