"""Commands that measure how right a table is, and make it better."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from .api_calls import call_api, collect, save_table, steer
from .common import launch, say
from .options import AsJson, GoldMatch, Key, TableStep, Thread, Url, json_object, with_options
from .output import one_line, print_either, tokens_and_cost

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.accuracy import Audit, Reasked, RowCost, Tryout

KEYS_PRINTED = 10

commands = typer.Typer()


@commands.command()
def audit(
    thread: Thread,
    step: TableStep = None,
    size: Annotated[int | None, Option(min=1, help="Draw so many rows. A first audit takes 60.")] = None,
    field: Annotated[list[str] | None, Option(help="Draw for this field only. May be repeated.")] = None,
    within: Annotated[float, Option(min=0.1, max=50, help="The bounds that you aim at, in points each way.")] = 3,
    save: Annotated[Path | None, Option(help="Save the sample's rows, to fill in as gold.")] = None,
    gold: Annotated[Path | None, Option(help="A table of right values, in place of people's verdicts.")] = None,
    match: GoldMatch = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Say how right each column is, from a random sample that people judge. The first call draws it."""

    async def measure(client: "AsyncClient") -> "Audit":
        from .file_text import rows_of

        earlier = [] if size or field else await collect(client.audits(thread, step=step), 1)
        found = earlier[0] if earlier else await client.audit(thread, step=step, size=size, fields=field)
        if gold:
            await client.give_gold(thread, found.id, await rows_of(gold), match=match)
        if save:
            await save_table(client, thread, save, step=found.step, audit=found.id, review=True)
        return await client.get_audit(thread, found.id, within=within / 100)

    found = call_api(url, key, measure)
    print_either(found, _audit_lines(thread, found), as_json=as_json)


def _audit_lines(thread: str, found: "Audit") -> list[str]:
    lines = [f"The table of the step '{found.step}':", *(one_line(each.sentence) for each in found.fields.values())]
    if any(figure.outdated for figure in found.fields.values()):
        return [*lines, "", f"To draw a new sample: perdure audit {thread} --step {found.step} --size {found.size}"]
    if found.open:
        keys = ", ".join(one_line(each, 60) for each in list(found.open)[:KEYS_PRINTED])
        lines += ["", f"{len(found.open):,} of {found.size:,} rows are still to judge, from: {keys}."]
        lines.append("Confirm or correct them in the console, or fill in the file of --save and give it as --gold.")
    elif more := max(figure.more_rows or 0 for figure in found.fields.values()):
        lines += ["", f"To go on with more rows: perdure audit {thread} --step {found.step} --size {found.size + more}"]
    return lines


@commands.command()
def reask(
    thread: Thread,
    step: TableStep = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before paying.")] = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Ask again for the rows that are like corrected ones, with those as examples. It says the cost first."""
    found = call_api(url, key, lambda client: client.reask(thread, step=step, dry_run=not yes))
    print_either(found, [_reask_line(found)], as_json=as_json)
    if found.keys and not yes:
        if not (sys.stdin.isatty() and typer.confirm("Ask for them?", err=True)):
            return say("Nothing was asked. --yes does it.")
        call_api(url, key, lambda client: client.reask(thread, step=step))
    if found.keys:
        say("Asking again.")
        call_api(url, key, lambda client: client.get(thread))  # which says so if no worker is running


def _reask_line(found: "Reasked") -> str:
    if not found.keys:
        return "No row looks as if it shared a mistake that people have corrected."
    cost = f" About {tokens_and_cost(found.tokens, found.cost_usd)}." if found.tokens else ""
    return f"Rows that may share a corrected mistake: {len(found.keys):,}.{cost}"


@commands.command("try")
def try_out(
    thread: Thread,
    action: Annotated[str | None, Option(help="Another wording.")] = None,
    model: Annotated[str | None, Option(help="Another model.")] = None,
    changes: Annotated[
        Any, Option(parser=json_object, metavar="JSON", help="Other options of the step; null removes one.")
    ] = None,
    step: TableStep = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Try a change on the rows that people have judged. The table stays as it is."""
    change = with_options(changes, action=action or None, model=model or None)
    if not change:
        raise typer.BadParameter("Give --action, --model or --changes.")
    started = call_api(url, key, lambda client: client.try_out(thread, change, step=step))
    say(f"Asking the {started.rows:,} judged rows, as {started.id}.")
    if url is None:
        from .local_worker import work_on_thread

        launch(lambda settings: work_on_thread(settings, started.id))

    async def outcome(client: "AsyncClient") -> "Tryout":
        if reason := (await client.wait(started.id)).reason:
            say(reason.message)
        return await client.get_tryout(thread, started.id)

    found = call_api(url, key, outcome)
    print_either(found, _tryout_lines(thread, found), as_json=as_json)


def _tryout_lines(thread: str, found: "Tryout") -> list[str]:
    def times(cost: "RowCost", rows: int) -> str:
        return tokens_and_cost(cost.tokens * rows, cost.cost_usd and cost.cost_usd * rows)

    lines = [one_line(figures.sentence) for figures in found.fields.values()]
    if tried := found.row_cost_tried:
        today = f", against {times(found.row_cost_today, 100)} today" if found.row_cost_today else ""
        lines.append(f"100 rows cost {times(tried, 100)}{today}.")
    if tried and found.rows_left:
        lines.append(f"The other {found.rows_left:,} rows would cost about {times(tried, found.rows_left)}.")
    return [*lines, "", f"To make the change: perdure adopt {thread} {found.id}"]


@commands.command()
def adopt(thread: Thread, tryout: str, url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """Make the change that `try` tried. Its rows are not paid for again."""
    steer(url, key, as_json, lambda client: client.adopt(thread, tryout))
