"""Commands that follow an agent, and that tell a run something while it works."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .api_calls import call_api, steer
from .options import AsJson, Key, Thread, Url, json_value
from .output import print_lines, transcript_lines

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient

commands = typer.Typer()

Step = Annotated[str, Argument(metavar="STEP", help="The step's id.")]
ToItem = Annotated[str | None, Option(help="The key of the item that it is for. By default, every item.")]


@commands.command()
def transcript(
    thread: Thread,
    step: Step,
    item: Annotated[str | None, Option(help="The item's key, if the step has several.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the item has ended.")] = False,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Show what an agent thought, called and saw. With --json, one line for each entry, and nothing shortened."""

    async def show(client: "AsyncClient") -> None:
        attempt = 1
        async for entry in client.transcript(thread, step, item, follow=follow):
            if as_json:
                print(entry.model_dump_json(ensure_ascii=True), flush=True)
            else:
                heading = [f"Attempt {entry.attempt}"] if entry.attempt != attempt else []
                print_lines(heading + transcript_lines(entry))
            attempt = entry.attempt

    call_api(url, key, show)


@commands.command()
def tell(
    thread: Thread, step: Step, text: str, item: ToItem = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """Send a message to a running agent. It reads it at its next turn, and keeps what it has found."""
    steer(url, key, as_json, lambda client: client.tell(thread, step, text, key=item))


@commands.command()
def signal(
    thread: Thread,
    name: str,
    item: ToItem = None,
    data: Annotated[Any, Option(parser=json_value, metavar="JSON", help="What the wait returns.")] = None,
    id: Annotated[str | None, Option(help="A signal with an id that the run has had is ignored.")] = None,
    url: Url = None, key: Key = None, as_json: AsJson = False,
) -> None:  # fmt: skip
    """End a wait for the signal of this name. One that comes early is kept."""
    steer(url, key, as_json, lambda client: client.signal(thread, name, key=item, data=data, id=id))
