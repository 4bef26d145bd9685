"""Whether a query takes columns without naming them, by DuckDB's own parse tree, and its rows without those."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from .confinement import confined
from .errors import Failure
from .jsons import Row
from .tags import tags_in, with_tags_replaced

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Only the columns that it names; all, under their names, as with `*`; or all, in any form, as with `to_json(t)`.
Taking = Literal["named", "all", "disguised"]

_RELATIONS = ("BASE_TABLE", "TABLE_FUNCTION", "SUBQUERY", "PIVOT")
_READ_NO_TABLE = ("unnest", "range", "generate_series", "json_each", "json_tree")


@lru_cache(maxsize=4096)
def columns_taken(sql: str, table: str, columns: frozenset[str] = frozenset()) -> Taking:
    """`sql` may be a template. A column outranks a table or an alias of the same name."""
    filled = with_tags_replaced(sql, lambda tag: "$$0$$" if tag.is_placeholder else " ")  # fits in quotes too
    try:
        taken = confined(_taken, filled, table.lower(), [column.lower() for column in columns])
    except Failure:
        return "disguised"
    # A query with a syntax error reads nothing, but a template may be sound once it is filled in.
    return taken or ("disguised" if tags_in(sql) else "named")


def without_columns(result: object, columns: Collection[str]) -> object:
    """Also under the numbers that a column gets where several have its name, as `iban_2` in a join."""
    if not columns:
        return result
    unwanted = re.compile(rf"(?:{'|'.join(map(re.escape, columns))})(?:[_:]\d+)*", re.IGNORECASE)

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {name: cleaned(part) for name, part in value.items() if not unwanted.fullmatch(name)}
        return [cleaned(part) for part in value] if isinstance(value, list) else value

    return cleaned(result)


@cache
def _parser() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def _nodes(tree: object) -> Iterator[Row]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(part)


def _names_as_values(tree: object) -> Iterator[str]:
    """The `t` of `f(t)` and of `t.f()`."""
    for node in _nodes(tree):
        path = node.get("column_names", [])
        if node.get("class") == "FUNCTION":
            path = node["qualified_name"]["path"][:-1]
        if path and {part.lower() for part in path[:-1]} <= {"memory", "main"}:
            yield path[-1].lower()


def _function(relation: Row) -> str | None:
    return relation["function"]["function_name"].lower() if relation["type"] == "TABLE_FUNCTION" else None


def _name(relation: Row) -> str:
    return (relation.get("alias") or relation.get("table_name") or _function(relation) or "unnamed_subquery").lower()


def _joined(relation: Row) -> list[Row]:
    return [*_joined(relation["left"]), *_joined(relation["right"])] if relation["type"] == "JOIN" else [relation]


def _stars(select: Row) -> list[Row]:
    """`*` and `COLUMNS`. A query that begins with FROM has one too."""
    return [node for node in _nodes(select["select_list"]) if node.get("class") == "STAR"]


def _has_star_over(relations: list[Row], selects: list[Row]) -> bool:
    names = set(map(_name, relations))
    return any(
        star["relation_name"].lower() in names
        if star.get("relation_name")
        else any(each in relations for each in _joined(select["from_table"]))
        for select in selects
        for star in _stars(select)
    )


def _taken(sql: str, table: str, columns: list[str]) -> Taking | None:
    """In the child. None if the query does not parse."""
    ((written,),) = _parser().execute("SELECT json_serialize_sql(?, skip_empty := true)", [sql]).fetchall()
    tree = json.loads(written)
    if tree["error"]:
        return None
    nodes = list(_nodes(tree))
    relations = [node for node in nodes if node.get("type") in _RELATIONS]
    relations = [node for node in relations if "class" not in node]  # a subquery can also be an expression
    own = [
        each for each in relations if each.get("table_name", "").lower() == table or _function(each) == "query_table"
    ]
    selects = [node for node in nodes if node.get("type") == "SELECT_NODE"]
    stars = [star for each in selects for star in _stars(each)] if _has_star_over(own, selects) else []
    selected = [expression for each in selects for expression in each["select_list"]]
    aliased = [each for each in selected if each.get("alias")]
    aliases = {each["alias"].lower() for each in aliased} - set(_names_as_values(aliased))
    whole = relations if stars else own  # a star may carry the rows into any other relation
    names = {table, *map(_name, whole)} - {*columns, *aliases}
    if (
        not names.isdisjoint(_names_as_values(tree))
        or any(_function(each) not in (None, "query_table", *_READ_NO_TABLE) for each in relations)
        or any(each.get("column_name_alias") for each in whole if _function(each) not in _READ_NO_TABLE)
        or any(part in whole for each in relations if each["type"] == "PIVOT" for part in _joined(each["source"]))
        or any(node.get("class") == "POSITIONAL_REFERENCE" for node in nodes)
        or any(star not in selected or star.get("alias") or star.get("rename_list") for star in stars)
        or (stars and (len(own) > 1 or any(map(_renames_columns, nodes))))
    ):
        return "disguised"
    return "all" if stars or any(node.get("ref_type") == "NATURAL" for node in nodes) else "named"


def _renames_columns(node: Row) -> bool:
    """SUMMARIZE, a UNION, or `WITH t(a, b)`."""
    return node.get("type") in ("SHOW_REF", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE") or bool(node.get("aliases"))
