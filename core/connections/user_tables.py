"""In the child: one table of a user's database.

Names are quoted by the database's own rules and values are parameters, so neither is ever read as SQL.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy
from sqlalchemy.types import TypeEngine

from ..spec.connections import Kind
from ..spec.errors import Failure
from ..spec.jsons import clip, show
from .column_types import column_type, converter
from .faults import refused

Values = Mapping[str, Any]  # by the names that the job gives the columns

_LONGEST_NAME = {"postgresql": 63, "mysql": 64}  # PostgreSQL would cut a longer one silently


@dataclass(frozen=True)
class _TableColumn:
    name: str  # as the table spells it
    type: TypeEngine[Any]
    convert: Callable[[Any], Any]


def _spelling(name: str, existing: Iterable[str]) -> str | None:
    """People write names in any letter case, as SQL without quotes lets them."""
    alike = [each for each in existing if each.lower() == name.lower()]
    if name in alike:
        return name
    if len(alike) > 1:
        raise refused(f"'{name}' could be any of {', '.join(sorted(alike))}. Spell it as the database does.")
    return alike[0] if alike else None


class UserTable:
    def __init__(self, conn: sqlalchemy.Connection, kind: Kind, shown: str, names: list[str]) -> None:
        """`names` are the columns that the job writes, among them `key`."""
        self.conn, self.shown, self._names = conn, shown, names
        self.kind: Kind = kind
        self._quote = conn.dialect.identifier_preparer.quote_identifier
        self._placeholder = "?" if kind == "sqlite" else "%s"
        self.columns: dict[str, _TableColumn] = {}  # those of `names` that it has
        self._find()
        self._check_names()

    def _run(self, statement: str, values: Any = ()) -> sqlalchemy.CursorResult[Any]:
        return self.conn.exec_driver_sql(statement, values)

    def misfit(self, cause: str) -> Failure:
        return refused(f"The table '{self.shown}' does not fit: {cause}. Change the table, or write to a new one.")

    def _find(self) -> None:
        inspector = sqlalchemy.inspect(self.conn)
        before, dot, rest = self.shown.partition(".")
        self.schema = _spelling(before, inspector.get_schema_names()) if dot else None
        name = rest if self.schema else self.shown
        found = _spelling(name, inspector.get_table_names(self.schema))
        self.name = found or name
        self.exists = found is not None or inspector.has_table(name, self.schema)
        if dot and not self.schema and not self.exists:
            raise refused(f"The database has no schema '{before}' for the table '{self.shown}'. Create it first.")
        self._sql = ".".join(map(self._quote, filter(None, (self.schema, self.name))))
        if self.exists:
            self._read_columns()

    def _check_names(self) -> None:
        most = _LONGEST_NAME.get(self.kind, 1000)
        for name in (self.name, *self._names):
            if not 0 < len(name.encode()) <= most:
                raise refused(f"This database takes names of 1 to {most} bytes, and not '{clip(name, 100)}'.")
        if len({name.lower() for name in self._names}) < len(self._names):
            listed = clip(", ".join(self._names), 500)
            raise refused(f"Two columns have the same name, apart from letter case: {listed}.")

    def _read_columns(self) -> None:
        there = {
            each["name"]: each["type"] for each in sqlalchemy.inspect(self.conn).get_columns(self.name, self.schema)
        }
        if self.kind == "mysql":  # SQLAlchemy reads them from SHOW CREATE TABLE, and leaves its escapes in
            there = {name.replace("``", "`"): kind for name, kind in there.items()}
        spelled = {name: _spelling(name, there) for name in self._names}
        self.columns = {
            name: _TableColumn(own, there[own], converter(self.kind, there[own], self._in_session_zone))
            for name, own in spelled.items()
            if own is not None
        }
        if not self._is_unique(spelled["key"]):
            has = clip(", ".join(there), 500)
            raise self.misfit(f"it needs a column `key` that is its primary key or unique (columns: {has})")

    def _in_session_zone(self, moment: datetime) -> datetime:
        return self._run("SELECT FROM_UNIXTIME(CAST(%s AS DECIMAL(20, 6)))", (f"{moment.timestamp():f}",)).scalar_one()

    def _is_unique(self, column: str | None) -> bool:
        inspector, where = sqlalchemy.inspect(self.conn), (self.name, self.schema)
        sets: list[Sequence[str | None]] = [inspector.get_pk_constraint(*where)["constrained_columns"]]
        sets += [each["column_names"] for each in inspector.get_unique_constraints(*where)]
        for index in inspector.get_indexes(*where, include_auto_indexes=True):
            # Outside a partial index a key may repeat, and an UPDATE or DELETE by that key would reach those rows too.
            if index["unique"] and f"{self.kind}_where" not in index.get("dialect_options", {}):
                sets.append(index["column_names"])
        return column is not None and [column] in sets

    def lock(self) -> None:
        """Or two runs would both find a row, or the table, missing."""
        if self.kind == "postgresql":
            self._run("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (self._sql.lower(),))
            self._find()

    @property
    def missing(self) -> list[str]:
        return [name for name in self._names if name not in self.columns]

    def add_columns(self, kinds: Mapping[str, str]) -> None:
        """Makes the table if there is none."""
        defined = {name: f"{self._quote(name)} {column_type(self.kind, kind)}" for name, kind in kinds.items()}
        if self.exists:
            for definition in defined.values():
                self._run(f"ALTER TABLE {self._sql} ADD COLUMN {definition}")
        else:
            defined["key"] += " NOT NULL PRIMARY KEY"
            self._run(f"CREATE TABLE {self._sql} ({', '.join(defined.values())})")
        self._find()

    def fitted(self, key: str, name: str, value: object) -> Any:
        column = self.columns[name]
        try:
            return None if value is None else column.convert(value)
        except (ValueError, TypeError, ArithmeticError):
            holds = f"its column `{column.name}` is {column.type}"
            raise self.misfit(f"{holds}, and the row '{key}' has {clip(show(value), 100)!r}") from None

    def _placeholders(self, count: int) -> str:
        return ", ".join([self._placeholder] * count)

    def _listed(self, names: Iterable[str]) -> list[str]:
        return [self._quote(self.columns[name].name) for name in names]

    @property
    def _key(self) -> str:
        return self._quote(self.columns["key"].name)

    def stored(self, keys: Sequence[str], *, locking: bool = False) -> dict[str, Values]:
        """The rows that have just these keys."""
        if not (keys and self.exists):
            return {}
        fitted = {key: self.fitted(key, "key", key) for key in keys}
        select = f"SELECT {', '.join(self._listed(self.columns))} FROM {self._sql}"
        select += f" WHERE {self._key} IN ({self._placeholders(len(keys))})"
        if locking and self.kind != "sqlite":
            select += " FOR UPDATE"
        # A key is also looked up as text, since SQLite may give a number back and CHAR(n) pads.
        padding = " " if self.kind == "postgresql" and isinstance(self.columns["key"].type, sqlalchemy.CHAR) else ""
        found: dict[Any, Values] = {}
        for row in self._run(select, tuple(fitted.values())):
            values = dict(zip(self.columns, row, strict=True))
            found[values["key"]] = found[str(values["key"]).rstrip(padding)] = values
        return {key: row for key in keys if (row := found.get(fitted[key]) or found.get(key))}

    def insert(self, rows: Sequence[Values]) -> None:
        if rows:
            names = self._listed(rows[0])
            statement = f"INSERT INTO {self._sql} ({', '.join(names)}) VALUES ({self._placeholders(len(names))})"
            self._run(statement, [tuple(row.values()) for row in rows])

    def update(self, changes: Mapping[str, Values]) -> None:
        """For each key, only the cells that change."""
        by_columns: dict[tuple[str, ...], list[tuple[Any, ...]]] = {}
        for key, values in changes.items():
            by_columns.setdefault(tuple(values), []).append((*values.values(), self.fitted(key, "key", key)))
        for names, rows in by_columns.items():
            settings = ", ".join(f"{name} = {self._placeholder}" for name in self._listed(names))
            self._run(f"UPDATE {self._sql} SET {settings} WHERE {self._key} = {self._placeholder}", rows)

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            statement = f"DELETE FROM {self._sql} WHERE {self._key} IN ({self._placeholders(len(keys))})"
            self._run(statement, tuple(self.fitted(key, "key", key) for key in keys))

    def stored_twins(self, keys: Sequence[str]) -> list[str]:
        """The table's keys that it takes for one of these, which it lacks as they are spelled."""
        select = f"SELECT {self._key} FROM {self._sql} WHERE {self._key} IN ({self._placeholders(len(keys))})"
        return list(self._run(select, tuple(keys)).scalars()) if keys else []
