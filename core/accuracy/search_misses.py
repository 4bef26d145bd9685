"""What an audit of a `match` or `dedupe` step says about the search for candidates, apart from the model's choice."""

from collections import defaultdict

from ..spec.accuracy import SearchMisses
from ..spec.jsons import show
from ..store import links
from ..store.database import Connection
from ..store.records import StepRecord
from .bounds import bounds
from .judgements import AuditedRow


async def were_missed(conn: Connection, run_id: int, step: StepRecord, sample: list[AuditedRow]) -> list[bool]:
    """For each row that has a verdict and an answer of the model's. For a duplicate, any row of its group would do."""
    field = step.spec.link or ""
    rows: list[tuple[str | None, list[str]]] = []  # the key of the right row, if there is one, and those offered
    for row in sample:
        truth, own = row.truth(field), row.item.result.own(field)
        if truth and own and not own.is_outdated:
            right = None if truth.value in (None, "") else show(truth.value)
            rows.append((right, (own.evidence or {}).get("candidates", [])))
    members = defaultdict[str | None, set[str]](set)
    if step.spec.against is None:
        for link in await links.of_step(conn, run_id, step.id, field, [right for right, _ in rows if right]):
            members[link.value].add(link.key)
    return [right is not None and {right, *members[right]}.isdisjoint(offered) for right, offered in rows]


def search_misses(missed: list[bool], size: int, rows: int) -> SearchMisses | None:
    if not missed:
        return None
    low, high = bounds(missed.count(True), missed.count(False), size, rows)
    return SearchMisses(missed=missed.count(True), of=len(missed), low=low, high=high)
