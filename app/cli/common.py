"""How every command starts and how it reports a refusal. Heavy imports wait, so that `--help` is quick."""

import contextlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from ...core.spec.errors import Invalid, Refusal, TooLarge, Unreadable

if TYPE_CHECKING:
    from ...core.spec.settings import Settings

T = TypeVar("T")

FAILED = 1
BAD_USAGE = 2

OUT = Path("out")  # where results are saved, unless the user names another folder


def say(message: str) -> None:
    """For the person, on stderr. Text from documents and models cannot steer the terminal."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    """One clear message and an exit code, in place of a traceback."""
    try:
        yield
    except Unreadable as error:
        say(f"{error.code}: {error}")
        raise typer.Exit(FAILED) from None
    except Refusal as error:
        say(f"Error: {error}")
        raise typer.Exit(BAD_USAGE if isinstance(error, Invalid | TooLarge) else FAILED) from None


def launch(command: Callable[["Settings"], Awaitable[T]], log_level: str | None = "error") -> T:
    import psycopg
    import uvloop

    from ...core.spec.errors import Unavailable
    from ...core.spec.settings import load_settings
    from ...core.store.database import is_away, is_timeout
    from ...core.store.disk import FULL_MESSAGE, is_full_disk
    from ..logs import configure_logs

    async def main() -> T:
        settings = load_settings()
        configure_logs(settings, None if "log_level" in settings.model_fields_set else log_level)
        try:
            return await command(settings)
        except psycopg.Error as error:
            if is_full_disk(error):
                raise Unavailable(FULL_MESSAGE) from None
            if is_timeout(error):
                raise Unavailable("The database's statement_timeout cut this command off. Raise it.") from None
            if is_away(error):
                raise Unavailable(f"The database went away: {error}. Run the command again once it is back.") from None
            raise

    with refusals():
        return uvloop.run(main())
