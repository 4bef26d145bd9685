"""A user's database, reached from a child process: a slow one then holds up nothing, and can be given up at once."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from ..spec.connections import ConnectionSettings, Kind
from ..spec.errors import Failure
from ..spec.limits import FileLimits
from ..system.isolation import Stopped, run_isolated
from .faults import away, refused, require_driver


@dataclass(frozen=True)
class Address:
    kind: Kind
    place: str = field(repr=False)  # the URL after its scheme, or SQLite's path
    environment: dict[str, str] = field(repr=False)  # what the driver takes from it, since a child inherits none


@dataclass(frozen=True)
class _NamedFunction:
    """A function by its name, so that only the child imports SQLAlchemy and the drivers."""

    path: str

    def __call__(self, *args: object) -> Any:
        from pkgutil import resolve_name

        function: Callable[..., Any] = resolve_name(f"{__package__}.{self.path}")
        return function(*args)


def _sqlite_path(place: str) -> str:
    """`sqlite:///data/a.db` is relative to SQLAlchemy and absolute to most others, so the one that exists is meant."""
    written = unquote(place.partition("?")[0]).removeprefix("/")
    paths = [Path(os.path.abspath(os.path.expanduser(written))), Path("/", written)]
    found = [path for path in paths if path.is_file()] + [path for path in paths if path.parent.is_dir()]
    return str((found or paths)[0])


def _driver_variables(kind: Kind) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in ("HOME", "SSL_CERT_FILE", "SSL_CERT_DIR") or (kind == "postgresql" and name.startswith("PG"))
    }


async def in_child(
    function: str, connection: ConnectionSettings, limits: FileLimits, *args: object, files: Sequence[IO[bytes]] = ()
) -> Any:
    """The result of `function(address, *args, *files)`, which is named as `module:name` in this package."""
    if connection.kind == "mysql":
        require_driver("mysql")
    place = _sqlite_path(connection.place) if connection.kind == "sqlite" else connection.place
    address = Address(connection.kind, place, _driver_variables(connection.kind))
    seconds, memory = connection.timeout_seconds, limits.parse_memory_bytes

    def redacted(text: str) -> str:
        for password in (*connection.passwords, address.environment.get("PGPASSWORD", "")):
            text = text.replace(password, "[secret]") if len(password) > 3 else text
        return text

    try:
        return await run_isolated(
            _NamedFunction(function),
            address,
            *args,
            seconds=seconds,
            memory_bytes=memory,
            files=files,
            lane="connecting",
        )
    except Failure as failure:
        failure.args = (redacted(str(failure)),)
        raise
    except Stopped as stopped:
        if stopped.reason == "time":
            raise away(f"It did not finish within {seconds:g} s, the connection's `timeout_seconds`.") from None
        if stopped.reason == "memory":
            raise refused(
                f"Its rows need more than {memory:,} bytes of memory (`limits.parse_memory_bytes`)."
            ) from None
        raise refused(redacted(f"Its driver failed: {stopped}")) from None
