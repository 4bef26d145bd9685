"""Long-term memory, on LangGraph's Postgres store, in one namespace for each workspace."""

from typing import Any

from ..spec.jsons import Row
from .database import Connection


def _namespace(workspace: str) -> tuple[str, ...]:
    # The store matches namespaces by LIKE and prefix: hex has no wildcards, and the last part ends the prefix.
    return (workspace.encode().hex(), "memories")


async def _apply(conn: Connection, operation: Any) -> Any:
    from langgraph.store.postgres import AsyncPostgresStore

    return (await AsyncPostgresStore(conn).abatch([operation]))[0]


async def put(conn: Connection, workspace: str, memory_id: str, memory: Row | None) -> None:
    """None forgets."""
    from langgraph.store.base import PutOp

    await _apply(conn, PutOp(_namespace(workspace), memory_id, memory))


async def exists(conn: Connection, workspace: str, memory_id: str) -> bool:
    from langgraph.store.base import GetOp

    return await _apply(conn, GetOp(_namespace(workspace), memory_id)) is not None


async def newest(conn: Connection, workspace: str, offset: int, limit: int) -> list[Row]:
    from langgraph.store.base import SearchOp

    found = await _apply(conn, SearchOp(_namespace(workspace), limit=limit, offset=offset))
    return [{"id": entry.key, **entry.value, "created_at": entry.created_at} for entry in found]
