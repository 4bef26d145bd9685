"""What users' graphs keep in LangGraph's Postgres store, under a namespace for each workspace."""

from typing import Any

from langgraph.store.base import GetOp, Item, ListNamespacesOp, MatchCondition, Op, PutOp, SearchOp
from langgraph.store.postgres import AsyncPostgresStore

from ..spec.jsons import Row
from .database import Connection


async def apply(conn: Connection, workspace: str, ops: list[Op]) -> list[Any]:
    """The result of each as JSON, with the namespaces that the graph knows."""
    # The store matches namespaces by LIKE and prefix: hex has no wildcards, and the last part ends the prefix.
    root = (workspace.encode().hex(), "graphs")
    results = await AsyncPostgresStore(conn).abatch([_under(root, op) for op in ops])

    def shown(found: Item | tuple[str, ...]) -> Row | list[str]:
        if isinstance(found, Item):
            return found.dict() | {"namespace": list(found.namespace[len(root) :])}
        return list(found[len(root) :])

    return [[shown(each) for each in found] if isinstance(found, list) else found and shown(found) for found in results]


def _under(root: tuple[str, ...], op: Op) -> Op:
    match op:
        case GetOp() | PutOp():
            return op._replace(namespace=(*root, *op.namespace))
        case SearchOp():
            return op._replace(namespace_prefix=(*root, *op.namespace_prefix))
        case ListNamespacesOp():
            conditions = [
                MatchCondition("prefix", (*root, *each.path)) if each.match_type == "prefix" else each
                for each in op.match_conditions or ()
            ]
            depth = None if op.max_depth is None else op.max_depth + len(root)
            return op._replace(match_conditions=(MatchCondition("prefix", root), *conditions), max_depth=depth)
