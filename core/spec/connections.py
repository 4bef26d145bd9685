"""The operator's databases and folders, which a job names and never sees the address of."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, PositiveFloat, SecretStr, model_validator
from pydantic_settings import NoDecode

from .job import Input, Strict

Kind = Literal["postgresql", "mysql", "sqlite", "s3", "folder"]
_KINDS: dict[str, Kind] = {
    "postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite",
    "s3": "s3", "file": "folder",
}  # fmt: skip

AWAY = "connection_away"  # the code of a Failure that waiting may mend
REFUSED = "connection_refused"


def split_commas(value: object) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


class ConnectionSettings(Strict):
    url: SecretStr
    workspaces: Annotated[list[str], NoDecode, BeforeValidator(split_commas)] = ["default"]
    read_only: bool = False
    timeout_seconds: PositiveFloat = 6 * 3600
    # For S3. What is left out comes from the AWS_* variables, or the machine's role.
    endpoint: str | None = None
    region: str | None = None
    access_key_id: SecretStr | None = None
    secret_access_key: SecretStr | None = None

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self._scheme not in _KINDS or not self.place:
            raise ValueError("url must begin with postgresql://, mysql://, sqlite:///, s3:// or file:///, and go on")
        if self.kind != "s3" and (self.endpoint or self.region or self.access_key_id or self.secret_access_key):
            raise ValueError("endpoint, region, access_key_id and secret_access_key apply only to s3://")
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("access_key_id and secret_access_key go together")
        return self

    @property
    def _scheme(self) -> str:
        return self.url.get_secret_value().partition("://")[0].partition("+")[0].lower()  # as SQLAlchemy's URLs have

    @property
    def kind(self) -> Kind:
        return _KINDS[self._scheme]

    @property
    def place(self) -> str:
        """The URL after its scheme. It may hold a password."""
        return self.url.get_secret_value().partition("://")[2]

    @property
    def is_database(self) -> bool:
        return self.kind not in ("s3", "folder")

    @property
    def passwords(self) -> list[str]:
        """As written and as meant. Read by hand, since a driver that cannot parse a URL quotes the part in doubt."""
        written = self.place.rpartition("@")[0].partition(":")[2] if self.is_database else ""
        query = urlsplit("?" + self.place.partition("?")[2]).query.split("&")
        found = [written, *(pair.partition("=")[2] for pair in query if pair.startswith("password="))]
        return [spelling for each in found if each for spelling in (each, unquote(each))]


Connections = Mapping[str, ConnectionSettings]


def usable_in(workspace: str, connections: Connections) -> Connections:
    return {name: connection for name, connection in connections.items() if workspace in connection.workspaces}


def _unknown(name: str, usable: Connections) -> str:
    """The same words whether or not another workspace has it."""
    return f"this workspace has no connection '{name[:200]}' (connections: {', '.join(usable) or 'none'})"


def reading_problem(source: Input, usable: Connections) -> str | None:
    name = source.connection or ""
    if name not in usable:
        return _unknown(name, usable)
    if usable[name].is_database != (source.sql is not None):
        takes = (
            "a database, so it takes `sql`" if usable[name].is_database else "a folder, so it takes `files` or `rows`"
        )
        return f"the connection '{name}' is {takes}"
    return None


def writing_problem(name: str, usable: Connections) -> str | None:
    if name not in usable:
        return _unknown(name, usable)
    if not usable[name].is_database:
        return f"the connection '{name}' is a folder, and rows are written to a database"
    return f"the connection '{name}' is read_only" if usable[name].read_only else None
