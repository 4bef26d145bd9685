"""Whether a connection is away, and is waited for, or refuses, and a person has to act."""

from ..spec.connections import AWAY, REFUSED
from ..spec.errors import Failure
from ..spec.extras import Extra, is_installed
from ..spec.jsons import clip

COMMIT_LOST = "commit_lost"  # the one fault after which it is unknown whether rows were written


def away(cause: str) -> Failure:
    return Failure("tool", AWAY, clip(" ".join(cause.split()), 600))


def refused(cause: str) -> Failure:
    return Failure("tool", REFUSED, clip(" ".join(cause.split()), 1500), final=True)


def changed_while_read(path: str) -> Failure:
    return away(f"{path} changed while it was being read.")


def require_driver(extra: Extra) -> None:
    if not is_installed(extra):
        raise refused(f"Its driver is not installed. Install Perdure with the `{extra}` extra.")
