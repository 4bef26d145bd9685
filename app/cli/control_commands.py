"""Commands that read and steer runs, in the local database or on a server."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ...core.spec.states import RunStatus
from .api_calls import call_api, collect, steer
from .common import say
from .options import AsJson, JobChanges, Key, Refresh, Thread, Url, with_options
from .output import print_either, print_json, print_lines, run_table, status_lines

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.runs import Run

FAILURES_SHOWN = 5

commands = typer.Typer()


@commands.command("list")
def list_runs(
    status: RunStatus | None = None,
    limit: Annotated[int, Option(min=1)] = 50,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """List the runs, newest first."""
    found = call_api(url, key, lambda client: collect(client.list(status=status), limit + 1))
    print_either(found[:limit], run_table(found[:limit]), as_json=as_json)
    if len(found) > limit:
        say("There are older runs. Raise --limit to see them.")


@commands.command()
def status(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Show a run's steps, its spend, and what it waits for."""

    async def show(client: "AsyncClient") -> "Run":
        run, pending = await client.get(thread), await collect(client.approvals(thread))
        if as_json:
            print_json(run.model_dump() | {"approvals": pending})
        else:
            failed = await collect(client.items(thread, status="failed"), FAILURES_SHOWN)
            print_lines(status_lines(run, failed, pending))
        return run

    call_api(url, key, show)


@commands.command()
def pause(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Start nothing new. The calls under way still land."""
    steer(url, key, as_json, lambda client: client.pause(thread))


@commands.command()
def resume(
    thread: Thread,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    max_calls: int | None = None,
    max_steps: int | None = None,
    max_replans: int | None = None,
    max_seconds: float | None = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Continue a paused run. A limit is the new total, not an addition."""
    limits = {
        "max_tokens": max_tokens, "max_cost_usd": max_cost_usd, "max_calls": max_calls,
        "max_steps": max_steps, "max_replans": max_replans, "max_seconds": max_seconds,
    }  # fmt: skip

    def resume_with_limits(client: "AsyncClient") -> Awaitable["Run"]:
        from ...core.spec.job import Budget, parse

        return client.resume(thread, budget=parse(Budget, limits).written() or None)

    steer(url, key, as_json, resume_with_limits)


@commands.command()
def cancel(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """End the revision. Finished cells stay, and a later edit starts the next."""
    steer(url, key, as_json, lambda client: client.cancel(thread))


@commands.command()
def retry(
    thread: Thread,
    step: Annotated[str | None, Option(help="Only this step.")] = None,
    item: Annotated[list[str] | None, Option(help="Only the item with this key. May be repeated.")] = None,
    hint: Annotated[str | None, Option(help="Told to the model on the new attempts.")] = None,
    redo: Annotated[bool, Option("--redo", help="Also pay for the step's succeeded items again.")] = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Run the failed items again, then what depends on them."""
    steer(url, key, as_json, lambda client: client.retry(thread, step=step, keys=item, hint=hint, redo=redo))


@commands.command()
def replan(thread: Thread, instruction: str, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Steer the unfinished part of a run, in words."""
    steer(url, key, as_json, lambda client: client.replan(thread, instruction))


@commands.command()
def fork(
    thread: Thread,
    thread_id: Annotated[str | None, Option(help="The new run's.")] = None,
    goal: str | None = None,
    model: str | None = None,
    changes: JobChanges = None,
    corrections: Annotated[bool, Option(help="Take people's corrections along.")] = True,
    refresh: Refresh = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Start a separate, changed copy that pays only for calls that differ."""
    changed = with_options(changes, thread_id=thread_id, goal=goal, model=model, refresh=refresh or None)
    if not corrections:
        changed["corrections"] = False
    steer(url, key, as_json, lambda client: client.fork(thread, changed))
