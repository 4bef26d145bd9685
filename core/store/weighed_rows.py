"""Which rows were weighed for a stronger model, and which of them were chosen."""

from .database import Connection, change, many


async def of_wording(conn: Connection, lineage: str, wording: str, share: float) -> dict[str, bool]:
    """By content, whether it was chosen. One that was passed over for a smaller share is open again."""
    sql = "SELECT content, chosen FROM weighed_rows WHERE (lineage, wording) = (%s, %s) AND (chosen OR share >= %s)"
    return {row["content"].hex: row["chosen"] for row in await many(conn, sql, lineage, wording, share)}


async def chosen(conn: Connection, lineage: str, wording: str, most_share: float = 1) -> frozenset[str]:
    sql = "SELECT content FROM weighed_rows WHERE (lineage, wording) = (%s, %s) AND chosen AND share <= %s"
    return frozenset(row["content"].hex for row in await many(conn, sql, lineage, wording, most_share))


async def add(conn: Connection, lineage: str, wording: str, share: float, weighed: dict[str, bool]) -> None:
    await change(
        conn,
        """INSERT INTO weighed_rows AS known SELECT %s, %s, content, %s, chosen
        FROM unnest(%s::uuid[], %s::boolean[]) new (content, chosen) ORDER BY content
        ON CONFLICT (lineage, wording, content) DO UPDATE
        SET share = excluded.share, chosen = known.chosen OR excluded.chosen""",
        lineage, wording, share, list(weighed), list(weighed.values()),
    )  # fmt: skip
