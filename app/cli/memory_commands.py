"""`perdure memories`."""

from typing import Annotated

import typer

from .api_calls import call_api, collect
from .options import AsJson, Key, Url
from .output import memory_table, print_either

commands = typer.Typer(help="What earlier runs have taught the planner.", no_args_is_help=True, rich_markup_mode=None)


@commands.command("list")
def list_memories(url: Url = None, key: Key = None, as_json: AsJson = False) -> None:
    """List them, newest first."""
    found = call_api(url, key, lambda client: collect(client.memories()))
    print_either(found, memory_table(found), as_json=as_json)


@commands.command()
def delete(memory_id: Annotated[str, typer.Argument(metavar="ID")], url: Url = None, key: Key = None) -> None:
    """Forget one."""
    call_api(url, key, lambda client: client.delete_memory(memory_id))
