"""Commands for whoever has the database itself: API keys, and the private server."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ...core.spec.errors import NotFound
from ...core.spec.roles import Role
from .common import launch, say

if TYPE_CHECKING:
    from ...core.spec.settings import Settings
    from ...core.store.database import Connection

T = TypeVar("T")

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True, rich_markup_mode=None)
db = typer.Typer(help="The private PostgreSQL, and restored databases.", no_args_is_help=True, rich_markup_mode=None)


def _with_database(query: Callable[["Connection"], Awaitable[T]]) -> T:
    from ...core.store.database import Database
    from ..startup import database_url

    async def command(settings: "Settings") -> T:
        async with Database(database_url(settings)) as database:
            return await database.write(query)

    return launch(command)


@keys.command()
def create(name: str, role: Annotated[Role, typer.Option()], workspace: str = "default") -> None:
    """Print a new key. It is shown only this once."""
    from ...core.control.access import Principal, create_key

    print(_with_database(lambda conn: create_key(conn, Principal(name, workspace, role))))


@keys.command("list")
def list_keys() -> None:
    """List the keys of all workspaces."""
    from ...core.store.keys import listing

    for key in _with_database(listing):
        state = f"revoked {key['revoked_at']:%Y-%m-%d}" if key["revoked_at"] else f"made {key['created_at']:%Y-%m-%d}"
        print(key["workspace"], key["name"], key["role"], state, sep="\t")


@keys.command()
def revoke(name: str, workspace: str = "default") -> None:
    """Refuse this key from now on."""
    from ...core.store import keys as stored

    async def revoke_or_refuse(conn: "Connection") -> None:
        if not await stored.revoke(conn, name, workspace):
            raise NotFound(f"The workspace '{workspace}' has no key named '{name}'.")

    _with_database(revoke_or_refuse)


@db.command()
def url() -> None:
    """Print the private database's URL, for psql or pg_dump. Starts it if need be."""
    from ..local.postgres import ensure_postgres
    from ..startup import home_of

    async def command(settings: "Settings") -> None:
        print(ensure_postgres(home_of(settings)))

    launch(command)


@db.command()
def stop() -> None:
    """Stop it. The next command that needs it starts it again."""
    from ..local.postgres import stop_postgres
    from ..startup import home_of

    async def command(settings: "Settings") -> None:
        say("Stopped." if stop_postgres(home_of(settings)) else "It was not running.")

    launch(command)


@db.command("accept-restore")
def accept_restore() -> None:
    """Let a restored database act without asking. What was sent after its backup can then be sent again."""
    from ...core.store import origin
    from ...core.store.database import Database
    from ..startup import database_url

    async def command(settings: "Settings") -> None:
        async with Database(database_url(settings)) as database:
            was_restored = await database.read(origin.accept_restore)
        accepted = "Accepted. Answer the approvals that are open, and revoke again any key revoked since the backup."
        say(accepted if was_restored else "There is no restore to accept.")

    launch(command)
