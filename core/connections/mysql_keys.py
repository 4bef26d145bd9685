"""In the child: keys that differ, and that MySQL takes for the same, by their letter case, accents or last spaces."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..spec.errors import Failure
from ..spec.jsons import clip
from ..tables.entries import hash_of
from .faults import refused
from .user_tables import UserTable

Batches = Callable[[], Iterable[Sequence[str]]]


class KeyCollation:
    def __init__(self, table: UserTable, charset: str, name: str) -> None:
        self._table, self._name = table, name
        quote = table.conn.dialect.identifier_preparer.quote_identifier
        self._text = f"CONVERT(%s USING {quote(charset)}) COLLATE {quote(name)}"
        self._pads = table.conn.exec_driver_sql(f"SELECT {self._text} = {self._text}", ("a", "a ")).scalar_one()

    @classmethod
    def of(cls, table: UserTable) -> "KeyCollation | None":
        """None where the table compares keys exactly, or not as text."""
        if table.kind != "mysql":
            return None
        if not table.exists:
            return cls(table, "utf8mb4", "utf8mb4_bin")
        charset, name = table.conn.exec_driver_sql(
            """SELECT character_set_name, collation_name FROM information_schema.columns
            WHERE table_schema = coalesce(%s, database()) AND table_name = %s AND column_name = %s""",
            (table.schema, table.name, table.columns["key"].name),
        ).one()
        return cls(table, charset, name) if name else None

    def _weights(self, keys: Sequence[str]) -> list[str]:
        """Equal for the keys that the table cannot tell apart."""
        select = "SELECT " + ", ".join([f"HEX(WEIGHT_STRING({self._text}))"] * len(keys))
        trimmed = tuple(key.rstrip(" ") if self._pads else key for key in keys)
        return list(self._table.conn.exec_driver_sql(select, trimmed).one())

    def _alike(self, key: str, batches: Batches) -> Iterator[str]:
        (wanted,) = self._weights([key])
        for keys in batches():
            yield from (other for other, weight in zip(keys, self._weights(keys), strict=True) if weight == wanted)

    def _clash(self, first: str, second: str) -> Failure:
        return refused(
            f"The table '{self._table.shown}' takes the keys {_shown(first)} and {_shown(second)} for the same, since "
            f"its column `key` compares text as {self._name}. Make them differ in more than letter case, accents and "
            "last spaces, or give that column a collation that tells them apart."
        )

    def refuse_twins(self, batches: Batches) -> None:
        seen = set[bytes]()
        for keys in batches():
            for key, weight in zip(keys, self._weights(keys), strict=True):
                hashed = hash_of(weight)
                if hashed in seen:
                    raise self._clash(next(self._alike(key, batches)), key)
                seen.add(hashed)

    def refuse_stored_twins(self, new_keys: Sequence[str]) -> None:
        if twins := self._table.stored_twins(new_keys):
            raise self._clash(twins[0], next(self._alike(twins[0], lambda: [new_keys])))


def _shown(key: str) -> str:
    return repr(clip(key, 200))
