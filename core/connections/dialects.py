"""In the child: connecting to each kind of database as its own client would, and getting values that JSON can hold."""

import json
import os
import sqlite3
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import ArgumentError

from .databases import Address
from .faults import refused

LOCK_SECONDS = 30
_CONNECT_SECONDS = 10
_POSTGRES_USUAL = {
    "PGCONNECT_TIMEOUT": str(_CONNECT_SECONDS),
    "PGAPPNAME": "perdure connection",
}
_MYSQL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_MYSQL_TLS_OPTIONS = (
    "ssl", "ssl_mode", "ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher", "ssl_disabled",
    "ssl_verify_cert", "ssl_verify_identity", "ssl_check_hostname",
)  # fmt: skip


def _read_as_iso(adapters: Any) -> None:
    """What Python has no value for stays text: a month, `infinity`, 24:00, or a year before 1."""
    from psycopg import DataError
    from psycopg.adapt import Loader
    from psycopg.pq import Format
    from psycopg.types.string import TextLoader

    def lenient(usual: type[Loader]) -> type[Loader]:
        class LenientLoader(Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self._usual = usual(oid, context)

            def load(self, data: Any) -> Any:
                try:
                    return self._usual.load(data)
                except DataError:
                    return bytes(data).decode()

        return LenientLoader

    adapters.register_loader("interval", TextLoader)
    for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
        adapters.register_loader(name, lenient(adapters.get_loader(adapters.types[name].oid, Format.TEXT)))


def postgres_engine(address: Address, *, writing: bool) -> sqlalchemy.Engine:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    try:
        given: dict[str, Any] = conninfo_to_dict(f"postgresql://{address.place}")
    except psycopg.ProgrammingError:  # it would quote a part of the password
        raise refused(
            "Its url is not like postgresql://user:password@host/name. Percent-encode the password."
        ) from None
    os.environ.update(_POSTGRES_USUAL | address.environment)

    def connect() -> psycopg.Connection:
        options: dict[str, Any] = {"keepalives_idle": 30} | given | {"client_encoding": "utf8"}
        conn = psycopg.connect(**options, prepare_threshold=None)
        conn.read_only = not writing
        _read_as_iso(conn.adapters)
        return conn

    return sqlalchemy.create_engine("postgresql+psycopg://", creator=connect, poolclass=sqlalchemy.NullPool)


def _mysql_mode(given: Mapping[str, str]) -> str:
    """`ssl-mode`, or what the options of PyMySQL and other clients amount to."""

    def is_on(name: str, default: str = "false") -> bool:
        return given.get(name, default).lower() not in ("false", "0", "no", "off")

    if "ssl_mode" in given:
        return given["ssl_mode"].upper().replace("-", "_")
    if is_on("ssl_disabled"):
        return "DISABLED"
    if "ssl_ca" in given or "ssl_capath" in given:
        checks_name = is_on("ssl_verify_identity", "true") and is_on("ssl_check_hostname", "true")
        return "VERIFY_IDENTITY" if checks_name else "VERIFY_CA"
    if is_on("ssl_verify_identity"):
        return "VERIFY_IDENTITY"
    if is_on("ssl_verify_cert"):
        return "VERIFY_CA"
    return "REQUIRED" if is_on("ssl") or "ssl_cert" in given or "ssl_cipher" in given else "PREFERRED"


def _mysql_tls(given: Mapping[str, str]) -> dict[str, Any]:
    mode = _mysql_mode(given)
    if mode not in _MYSQL_MODES:
        raise refused(f"Its `ssl-mode` must be one of {', '.join(_MYSQL_MODES)}.")
    if mode in ("DISABLED", "PREFERRED"):
        return {"ssl_disabled": mode == "DISABLED"}
    try:
        context = ssl.create_default_context(cafile=given.get("ssl_ca"), capath=given.get("ssl_capath"))
        if "ssl_cert" in given:
            context.load_cert_chain(given["ssl_cert"], given.get("ssl_key"))
        if "ssl_cipher" in given:
            context.set_ciphers(given["ssl_cipher"])
    except OSError as error:
        raise refused(f"Its `ssl_ca`, `ssl_cert`, `ssl_key` or `ssl_cipher` cannot be used: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificates that MySQL makes for itself would not pass
    context.check_hostname = mode == "VERIFY_IDENTITY"
    context.verify_mode = ssl.CERT_NONE if mode == "REQUIRED" else ssl.CERT_REQUIRED
    return {"ssl": context}


def mysql_engine(address: Address) -> sqlalchemy.Engine:
    from pymysql.constants import FIELD_TYPE
    from pymysql.converters import conversions

    try:
        url = sqlalchemy.make_url(f"mysql+pymysql://{address.place}")
    except (ArgumentError, ValueError):
        raise refused("Its url is not like mysql://user:password@host/name. Percent-encode the password.") from None
    os.environ.update(address.environment)
    given = {
        name.lower().replace("-", "_").replace("sslmode", "ssl_mode"): values[-1]
        for name, values in url.normalized_query.items()
    }
    tls = {name: given.pop(name) for name in _MYSQL_TLS_OPTIONS if name in given}
    decoders = {FIELD_TYPE.TIME: str, FIELD_TYPE.BIT: int.from_bytes, FIELD_TYPE.JSON: json.loads}
    options = {"connect_timeout": _CONNECT_SECONDS, "charset": "utf8mb4", "conv": conversions | decoders}
    return sqlalchemy.create_engine(
        url.set(query=given), connect_args=options | _mysql_tls(tls), poolclass=sqlalchemy.NullPool
    )


def sqlite_engine(address: Address, *, writing: bool) -> sqlalchemy.Engine:
    path = Path(address.place)
    if not writing and not path.is_file():
        raise refused(f"Its file, {path.name}, does not exist.")

    def connect() -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode={'rwc' if writing else 'ro'}"
        conn = sqlite3.connect(uri, uri=True, timeout=LOCK_SECONDS, isolation_level=None)
        conn.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        return conn

    return sqlalchemy.create_engine("sqlite://", creator=connect, poolclass=sqlalchemy.NullPool)
