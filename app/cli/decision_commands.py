"""`perdure approve` and `perdure reject`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from ...core.spec.errors import Conflict, Invalid
from ...core.spec.tool_reviews import ToolReview
from .api_calls import collect, steer
from .common import say
from .options import AsJson, Key, Thread, Url, json_object, json_value

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.actions import Approval
    from ...core.spec.resources.runs import Run

Verdict = Literal["approve", "edit", "reject", "done", "redo", "answer"]
Ids = Annotated[list[int] | None, Argument(metavar="[ID]...", help="As `perdure status` shows them.")]
Comment = Annotated[str | None, Option(help="Recorded with the decision.")]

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


def _fits(approval: "Approval", verdict: Verdict) -> bool:
    review = ToolReview.of(approval.request)
    return approval.kind in _KINDS[verdict] or (review is not None and verdict in review.decisions)


async def _decide(
    client: "AsyncClient", thread: str, ids: list[int] | None, every: bool, verdict: Verdict, **details: Any
) -> "Run":
    if bool(ids) == every:
        raise Invalid(f"Give either the ids that `perdure status {thread}` shows, or --all.")
    if ids:
        return await client.decide(thread, ids, verdict, **details)
    if verdict == "edit":
        raise Invalid("--args replaces what one approval shows, so it takes that approval's id and not --all.")
    pending = await collect(client.approvals(thread))
    fitting = [approval.id for approval in pending if _fits(approval, verdict)]
    for start in range(0, len(fitting), DECIDED_AT_ONCE):
        await client.decide(thread, fitting[start : start + DECIDED_AT_ONCE], verdict, **details)
    told = f"Decided {len(fitting):,} of {len(pending):,} pending approvals."
    if others := sorted({approval.kind for approval in pending if not _fits(approval, verdict)}):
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
        Any, Option(parser=json_object, metavar="JSON", help="Replaces the whole of the arguments, plan or step.")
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
    steer(url, key, as_json, lambda client: _decide(client, thread, ids, every, given[0], **details))


@commands.command()
def reject(
    thread: Thread,
    ids: Ids = None,
    every: Annotated[bool, Option("--all", help="Every pending approval but the actions in doubt.")] = False,
    comment: Comment = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Say no. Rejecting a first plan or a pilot cancels the run."""
    steer(url, key, as_json, lambda client: _decide(client, thread, ids, every, "reject", comment=comment))
