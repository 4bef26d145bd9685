"""Commands that read and steer runs, in the local database or on a server."""

import contextlib
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer
from typer import Argument, Option

from ...core.spec.errors import Conflict, Invalid
from .common import launch, say

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources import Run

T = TypeVar("T")
Verdict = Literal["approve", "edit", "reject", "done", "redo", "answer"]
Status = Literal["queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"]

Thread = Annotated[str, Argument(metavar="THREAD", help="The run's thread id, as `perdure list` shows it.")]
Url = Annotated[str | None, Option(help="A server, in place of the local database.")]
Key = Annotated[str | None, Option(help="The server's API key. By default PERDURE_API_KEY.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Ids = Annotated[list[int] | None, Argument(metavar="[ID]...", help="As `perdure status` shows them.")]
Comment = Annotated[str | None, Option(help="Recorded with the decision.")]

FAILURES_SHOWN = 5
DECIDED_AT_ONCE = 1000
# What --all covers. An action in doubt is answered only by --done or --redo.
_KINDS = {
    "approve": ("tool", "plan", "pilot"),
    "reject": ("tool", "plan", "pilot", "question"),
    "answer": ("question",),
    "done": ("in_doubt",),
    "redo": ("in_doubt",),
}

commands = typer.Typer()
memories = typer.Typer(help="What earlier runs have taught the planner.", no_args_is_help=True, rich_markup_mode=None)


def ask(url: str | None, key: str | None, request: Callable[["AsyncClient"], Awaitable[T]]) -> T:
    from .connecting import through_api

    return launch(lambda settings: through_api(settings, url, key, request))


def _steer(
    url: str | None, key: str | None, as_json: bool, change: Callable[["AsyncClient"], Awaitable["Run"]]
) -> None:
    from .showing import headline, notice_lines, print_json, print_lines

    async def change_and_tell(client: "AsyncClient") -> "Run":
        run = await change(client)
        if as_json:
            print_json(run)
        else:
            print_lines([headline(run)])
            for line in notice_lines(run):
                say(line)
        return run

    ask(url, key, change_and_tell)


async def _first(found: AsyncGenerator[T], limit: int | None = None) -> list[T]:
    taken: list[T] = []
    async with contextlib.aclosing(found):
        async for each in found:
            taken.append(each)
            if len(taken) == limit:
                break
    return taken


def json_value(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"it is not JSON: {error}") from None
    return value


def _json_object(text: str) -> dict[str, Any]:
    value = json_value(text)
    if not isinstance(value, dict):
        raise typer.BadParameter('it must be a JSON object, such as {"name": "value"}')
    return value


@commands.command("list")
def list_runs(
    status: Status | None = None,
    limit: Annotated[int, Option(min=1)] = 50,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """List the runs, newest first."""
    from .showing import print_json, print_lines, run_table

    found = ask(url, key, lambda client: _first(client.list(status=status), limit + 1))
    if as_json:
        print_json(found[:limit])
    else:
        print_lines(run_table(found[:limit]))
    if len(found) > limit:
        say("There are older runs. Raise --limit to see them.")


@commands.command()
def status(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Show a run's steps, its spend, and what it waits for."""
    from .showing import print_json, print_lines, status_lines

    async def show(client: "AsyncClient") -> "Run":
        run, pending = await client.get(thread), await _first(client.approvals(thread))
        if as_json:
            print_json(run.model_dump() | {"approvals": pending})
        else:
            print_lines(status_lines(run, await _first(client.items(thread, status="failed"), FAILURES_SHOWN), pending))
        return run

    ask(url, key, show)


@commands.command()
def pause(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Start nothing new. The calls under way still land."""
    _steer(url, key, as_json, lambda client: client.pause(thread))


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

    _steer(url, key, as_json, resume_with_limits)


@commands.command()
def cancel(thread: Thread, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """End a run for good. Finished work stays readable."""
    _steer(url, key, as_json, lambda client: client.cancel(thread))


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
    _steer(url, key, as_json, lambda client: client.retry(thread, step=step, keys=item, hint=hint, redo=redo))


@commands.command()
def replan(thread: Thread, instruction: str, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Steer the unfinished part of a run, in words."""
    _steer(url, key, as_json, lambda client: client.replan(thread, instruction))


@commands.command()
def fork(
    thread: Thread,
    thread_id: Annotated[str | None, Option(help="The new run's.")] = None,
    goal: str | None = None,
    model: str | None = None,
    changes: Annotated[
        Any, Option(parser=_json_object, metavar="JSON", help="Fields of the job to replace; null removes one.")
    ] = None,
    corrections: Annotated[bool, Option(help="Take people's corrections along.")] = True,
    refresh: Annotated[bool, Option("--refresh", help="Read the connections again.")] = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Start a changed copy that pays only for calls that differ."""
    named = {"thread_id": thread_id, "goal": goal, "model": model, "corrections": None if corrections else False}
    named["refresh"] = refresh or None
    changed = (changes or {}) | {name: value for name, value in named.items() if value is not None}
    _steer(url, key, as_json, lambda client: client.fork(thread, changed))


async def _decide(
    client: "AsyncClient", thread: str, ids: list[int] | None, every: bool, verdict: Verdict, **details: Any
) -> "Run":
    if bool(ids) == every:
        raise Invalid(f"Give either the ids that `perdure status {thread}` shows, or --all.")
    if ids:
        return await client.decide(thread, ids, verdict, **details)
    if verdict == "edit":
        raise Invalid("--args replaces what one approval shows, so it takes that approval's id and not --all.")
    pending = await _first(client.approvals(thread))
    fitting = [approval.id for approval in pending if approval.kind in _KINDS[verdict]]
    for start in range(0, len(fitting), DECIDED_AT_ONCE):
        await client.decide(thread, fitting[start : start + DECIDED_AT_ONCE], verdict, **details)
    told = f"Decided {len(fitting):,} of {len(pending):,} pending approvals."
    if others := sorted({approval.kind for approval in pending} - set(_KINDS[verdict])):
        told += f" Those of kind {' and '.join(others)} need a decision of their own: see `perdure status {thread}`."
        if not fitting:
            raise Conflict(told)
    say(told)
    return await client.get(thread)


@commands.command()
def approve(
    thread: Thread,
    ids: Ids = None,
    every: Annotated[bool, Option("--all", help="Every pending approval that this decision fits.")] = False,
    args: Annotated[
        Any, Option(parser=_json_object, metavar="JSON", help="Replaces the whole of the arguments, plan or step.")
    ] = None,
    answer: Annotated[str | None, Option(help="Answers a question.")] = None,
    data: Annotated[Any, Option(parser=json_value, metavar="JSON", help="Answers an `interrupt` with JSON.")] = None,
    done: Annotated[bool, Option("--done", help="The action in doubt did happen.")] = False,
    redo: Annotated[bool, Option("--redo", help="Send the action in doubt again.")] = False,
    comment: Comment = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Approve, edit or answer what a run waits for."""
    answers = answer is not None or data is not None
    options: dict[Verdict, bool] = {"edit": args is not None, "answer": answers, "done": done, "redo": redo}
    given: list[Verdict] = [verdict for verdict, chosen in options.items() if chosen] or ["approve"]
    if len(given) > 1:
        raise typer.BadParameter("give only one of --args, --answer, --done and --redo")
    details = {"args": args, "answer": answer, "data": data, "comment": comment}
    _steer(url, key, as_json, lambda client: _decide(client, thread, ids, every, given[0], **details))


@commands.command()
def reject(
    thread: Thread,
    ids: Ids = None,
    every: Annotated[bool, Option("--all", help="Every pending approval but the actions in doubt.")] = False,
    comment: Comment = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Say no. Rejecting a first plan or a pilot cancels the run."""
    _steer(url, key, as_json, lambda client: _decide(client, thread, ids, every, "reject", comment=comment))


@memories.command("list")
def list_memories(url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """List them, newest first."""
    from .showing import memory_table, print_json, print_lines

    found = ask(url, key, lambda client: _first(client.memories()))
    if as_json:
        print_json(found)
    else:
        print_lines(memory_table(found))


@memories.command("delete")
def delete_memory(memory_id: Annotated[str, Argument(metavar="ID")], url: Url = None, key: Key = None) -> None:
    """Forget one."""
    ask(url, key, lambda client: client.delete_memory(memory_id))
