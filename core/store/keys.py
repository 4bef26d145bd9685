"""API keys, stored as hashes."""

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one


async def add(conn: Connection, name: str, workspace: str, role: str, key_hash: str) -> bool:
    sql = "INSERT INTO api_keys (name, workspace, role, hash) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    return await change(conn, sql, name, workspace, role, key_hash) == 1


async def holder(conn: Connection, key_hash: str) -> Row | None:
    sql = "SELECT name, workspace, role FROM api_keys WHERE hash = %s AND revoked_at IS NULL"
    return await maybe(conn, sql, key_hash)


async def any_made(conn: Connection) -> bool:
    """Revoked keys count, so that revoking the last one does not open the server."""
    return (await one(conn, "SELECT EXISTS (SELECT FROM api_keys) AS found"))["found"]


async def listing(conn: Connection) -> list[Row]:
    return await many(conn, "SELECT name, workspace, role, created_at, revoked_at FROM api_keys ORDER BY id")


async def revoke(conn: Connection, name: str, workspace: str) -> bool:
    sql = "UPDATE api_keys SET revoked_at = now() WHERE name = %s AND workspace = %s AND revoked_at IS NULL"
    return await change(conn, sql, name, workspace) == 1
