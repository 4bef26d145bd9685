"""Commands that put a question to a thread's tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ...core.spec.jsons import Row, show
from .api_calls import call_api
from .options import AsJson, Key, Thread, Url
from .output import amounts, columns, one_line, print_either

if TYPE_CHECKING:
    from ...core.spec.inquiries import Cite, TableAnswer

ROWS_PRINTED, CITES_PRINTED = 20, 10  # beside an answer

commands = typer.Typer()


@commands.command()
def query(
    thread: Thread,
    sql: Annotated[str, Argument(help="One SELECT. Each input and step is a table, and so is `cells`.")],
    revision: Annotated[int | None, typer.Option(min=1, help="As that revision left them.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Run SQL over a run's tables. It calls no model and changes nothing."""
    rows = call_api(url, key, lambda client: client.query(thread, sql, revision=revision))
    print_either({"rows": rows}, _row_lines(rows), as_json=as_json)


@commands.command()
def ask(
    thread: Thread,
    question: str,
    model: Annotated[str | None, Option(help="By default the job's.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Answer a question from a run's tables, with the cells that the answer rests on."""
    answer = call_api(url, key, lambda client: client.ask(thread, question, model=model))
    print_either(answer, _answer_lines(answer), as_json=as_json)


def _cell(value: object) -> str:
    return "" if value is None else one_line(show(value), 200)


def _row_lines(rows: Sequence[Row]) -> list[str]:
    if not rows:
        return ["No rows."]
    return columns([list(map(one_line, rows[0])), *(list(map(_cell, row.values())) for row in rows)])


def _cite_line(cite: "Cite") -> str:
    line = f"  {cite.key}, {cite.field}: {_cell(cite.value) or '(empty)'} [{cite.state}]"
    if cite.quote:
        line += f' "{one_line(cite.quote, 200)}"'
    place = ", ".join(filter(None, [cite.file, f"page {cite.page}" if cite.page else None]))
    return "  " + one_line(f"{line} ({place})" if place else line)


def _answer_lines(answer: "TableAnswer") -> list[str]:
    lines = [one_line(answer.answer, 10_000), *(one_line(caveat.message) for caveat in answer.caveats)]
    if answer.offer:
        lines += ["", f"Add this to the step's `fields`: {show(answer.offer.field.written())}"]
    if answer.sql:
        lines += ["", one_line(answer.sql, 10_000), *_row_lines(answer.rows[:ROWS_PRINTED])]
    if len(answer.rows) > ROWS_PRINTED:
        lines.append(f"{len(answer.rows) - ROWS_PRINTED:,} more rows. --json prints them.")
    if answer.cites:
        lines += ["", "It rests on:", *map(_cite_line, answer.cites[:CITES_PRINTED])]
    unprinted = len(answer.cites[CITES_PRINTED:]) + answer.more_cites
    if unprinted:
        lines.append(f"  and {unprinted:,} more cells.")
    return [*lines, "", f"This answer took {amounts(answer.usage)}."]
