"""In the child: bringing a user's table in step with some rows, in one transaction.

Names are quoted by the database's own rules and values are parameters, so neither is ever read as SQL.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from ..spec.connections import Kind
from ..spec.errors import Failure
from ..spec.jsons import Row, clip, show
from ..tables.sql_types import SqlType
from .column_types import column_type, converter
from .databases import Address
from .faults import COMMIT_LOST, refused
from .sessions import session

_LONGEST_NAME = {"postgresql": 63, "mysql": 64}  # PostgreSQL would cut a longer one silently


def _batches(spool: IO[bytes]) -> Iterator[list[Any]]:
    spool.seek(0)
    return map(json.loads, spool)


def _kinds(declared: dict[str, str | None], rows: IO[bytes]) -> dict[str, str]:
    """Where the plan gives a column no type, its values do."""
    found = {at: SqlType() for at, kind in enumerate(declared.values()) if kind is None}
    for batch in _batches(rows) if found else ():
        for at, kind in found.items():
            for row in batch:
                kind.see(row[at])
    return {name: kind or str(found[at]) for at, (name, kind) in enumerate(declared.items())}


class _Table:
    def __init__(self, conn: sqlalchemy.Connection, address: Address, name: str) -> None:
        self._conn, self._shown = conn, name
        self._kind: Kind = address.kind
        self._quote = conn.dialect.identifier_preparer.quote_identifier
        self._mark = "?" if address.kind == "sqlite" else "%s"
        schema, dot, rest = name.partition(".")
        in_schema = dot and schema in sqlalchemy.inspect(conn).get_schema_names()
        self._schema, self._name = (schema, rest) if in_schema else (None, name)
        self._sql = ".".join(map(self._quote, filter(None, (self._schema, self._name))))

    def _run(self, statement: str, values: Any = ()) -> sqlalchemy.CursorResult[Any]:
        return self._conn.exec_driver_sql(statement, values)

    def _misfit(self, cause: str) -> Failure:
        return refused(f"The table '{self._shown}' does not fit: {cause}. Change the table, or write to a new one.")

    def _check_names(self, names: list[str]) -> None:
        for name in (self._name, *names):
            if not 0 < len(name.encode()) <= (most := _LONGEST_NAME.get(self._kind, 1000)):
                raise refused(f"This database takes names of 1 to {most} bytes, and not '{clip(name, 100)}'.")
        if len({name.lower() for name in names}) < len(names):
            raise refused(f"Two columns have the same name, apart from letter case: {clip(', '.join(names), 500)}.")

    def _columns(self) -> dict[str, Any]:
        found = sqlalchemy.inspect(self._conn).get_columns(self._name, self._schema)
        if self._kind == "mysql":  # SQLAlchemy reads them from SHOW CREATE TABLE, and leaves its escapes in
            found = [{**column, "name": column["name"].replace("``", "`")} for column in found]
        return {column["name"]: column for column in found}

    def make_fit(self, kinds: dict[str, str]) -> list[str]:
        """Makes the table, or adds the columns that it lacks. Returns those that it added."""
        self._check_names(list(kinds))
        if self._kind == "postgresql":  # or two runs would both find a row, or the table, missing
            self._run("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (self._sql,))
        defined = {name: f"{self._quote(name)} {column_type(self._kind, kind)}" for name, kind in kinds.items()}
        key, *others = kinds
        if not sqlalchemy.inspect(self._conn).has_table(self._name, self._schema):
            columns = [f"{defined[key]} NOT NULL PRIMARY KEY", *(defined[name] for name in others)]
            self._run(f"CREATE TABLE {self._sql} ({', '.join(columns)})")
        there = self._columns()
        spelled = {name.lower(): name for name in there}
        own_names = {name: name if name in there else spelled.get(name.lower()) for name in kinds}
        if not self._is_unique(own_names[key]):
            has = clip(", ".join(there), 500)
            raise self._misfit(f"it needs a column `{key}` that is its primary key or unique (columns: {has})")
        added = [name for name in others if own_names[name] is None]
        for name in added:
            self._run(f"ALTER TABLE {self._sql} ADD COLUMN {defined[name]}")
        there = self._columns() if added else there
        self._used = [there[own_names[name] or name] for name in kinds]
        self._converters = [converter(self._kind, column["type"]) for column in self._used]
        return added

    def _is_unique(self, column: str | None) -> bool:
        inspector, where = sqlalchemy.inspect(self._conn), (self._name, self._schema)
        sets: list[Sequence[str | None]] = [inspector.get_pk_constraint(*where)["constrained_columns"]]
        sets += [each["column_names"] for each in inspector.get_unique_constraints(*where)]
        for index in inspector.get_indexes(*where, include_auto_indexes=True):
            # Outside a partial index a key may repeat, and an UPDATE or DELETE by that key would reach those rows too.
            if index["unique"] and f"{self._kind}_where" not in index.get("dialect_options", {}):
                sets.append(index["column_names"])
        return [column] in sets

    def _fitted(self, row: list[Any]) -> tuple[Any, ...]:
        fitted = []
        for value, convert, column in zip(row, self._converters, self._used, strict=False):
            try:
                fitted.append(None if value is None else convert(value))
            except (ValueError, TypeError, ArithmeticError):
                holds = f"its column `{column['name']}` is {column['type']}"
                raise self._misfit(f"{holds}, and the row '{row[0]}' has {clip(show(value), 100)!r}") from None
        return tuple(fitted)

    def _marks(self, count: int) -> str:
        return ", ".join([self._mark] * count)

    def _stored(self, keys: list[Any]) -> dict[Any, Any]:
        """The rows with these keys. Also by the key as text, since SQLite may give a number back and CHAR(n) pads."""
        names = [self._quote(column["name"]) for column in self._used]
        select = f"SELECT {', '.join(names)} FROM {self._sql} WHERE {names[0]} IN ({self._marks(len(keys))})"
        padding = " " if self._kind == "postgresql" and isinstance(self._used[0]["type"], sqlalchemy.CHAR) else ""
        return {key: row for row in self._run(select, tuple(keys)) for key in (row[0], str(row[0]).rstrip(padding))}

    def write(self, rows: list[list[Any]]) -> Counter[str]:
        """A row that the table has already is left alone, so that its triggers and its replicas see only changes."""
        key, *others = names = [self._quote(column["name"]) for column in self._used]
        fitted = list(map(self._fitted, rows))
        stored = self._stored([row[0] for row in fitted])
        new, changed = [], []
        for given, row in zip(rows, fitted, strict=True):
            if (was := stored.get(row[0]) or stored.get(given[0])) is None:
                new.append(row)
            elif any(old not in values for old, *values in zip(was[1:], row[1:], given[1:], strict=True)):
                changed.append((*row[1:], row[0]))
        if new:
            self._run(f"INSERT INTO {self._sql} ({', '.join(names)}) VALUES ({self._marks(len(names))})", new)
        if changed:
            settings = ", ".join(f"{name} = {self._mark}" for name in others)
            self._run(f"UPDATE {self._sql} SET {settings} WHERE {key} = {self._mark}", changed)
        return Counter(inserted=len(new), updated=len(changed))

    def delete(self, keys: list[str]) -> int:
        statement = f"DELETE FROM {self._sql} WHERE {self._quote(self._used[0]['name'])} IN ({self._marks(len(keys))})"
        return self._run(statement, tuple(self._fitted([key])[0] for key in keys)).rowcount


def write_rows(address: Address, name: str, columns: dict[str, str | None], rows: IO[bytes], gone: IO[bytes]) -> Row:
    """The first of `columns` is the key. Each line of the two files is a JSON array: of rows, and of keys to delete."""
    kinds, counts = _kinds(columns, rows), Counter(inserted=0, updated=0)
    with session(address, writing=True) as conn:
        table = _Table(conn, address, name)
        added = table.make_fit(kinds)
        deleted = sum(map(table.delete, _batches(gone)))
        for batch in _batches(rows):
            counts.update(table.write(batch))
        try:
            conn.commit()
        except DBAPIError as error:
            if not error.connection_invalidated:
                raise
            raise Failure("tool", COMMIT_LOST, "The connection was lost while the rows were being committed.") from None
    return {**counts, "deleted": deleted, "added_columns": added}
