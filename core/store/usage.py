"""What runs have spent and reserved. It is written as increments, so whoever has a call's bill can settle it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from psycopg.types.json import Json

from ..spec.resources.runs import Spending, Usage
from .database import Connection, change, many


@dataclass(frozen=True, slots=True)
class Reserved:
    """One call's share of the budget. It counts as unconfirmed until it is settled or released."""

    id: int
    lease_id: int | None  # whose worker has the call in flight
    request: str | None
    tokens: int
    cost_usd: float


@dataclass(slots=True)
class Charge:
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass
class Increments:
    reserved: dict[int, Reserved] = field(default_factory=dict)
    freed: list[Reserved] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)

    def free(self, reserved: Reserved) -> None:
        if self.reserved.pop(reserved.id, None) is None:
            self.freed.append(reserved)

    @property
    def params(self) -> dict[str, Any]:
        freed = [reserved.id for reserved in self.freed]
        return {"reserved": Json(list(self.reserved.values())), "freed": freed, "charges": Json(self.charges)}


# Part of the group commit.
RECORD_USAGE = """, reserved AS (
    INSERT INTO reservations (run_id, id, lease_id, request, tokens, cost_usd)
    SELECT run.id, r.* FROM run,
        json_to_recordset(%(reserved)s) AS r (id bigint, lease_id bigint, request uuid, tokens bigint, cost_usd float8)
), freed AS (
    DELETE FROM reservations WHERE run_id = (SELECT id FROM run) AND id = ANY(%(freed)s::bigint[])
), charged AS (
    INSERT INTO spending
    SELECT run.id, model, sum(calls), sum(input_tokens), sum(output_tokens), sum(cost_usd) FROM run,
        json_to_recordset(%(charges)s) AS c (
            model text, calls int, input_tokens int, output_tokens int, cost_usd float8)
    GROUP BY 1, 2
    ON CONFLICT (run_id, model) DO UPDATE SET calls = spending.calls + excluded.calls,
        input_tokens = spending.input_tokens + excluded.input_tokens,
        output_tokens = spending.output_tokens + excluded.output_tokens,
        cost_usd = coalesce(spending.cost_usd + excluded.cost_usd, spending.cost_usd, excluded.cost_usd)
)"""
_RECORD_ALONE = "WITH run AS (SELECT %(run)s::bigint AS id)" + RECORD_USAGE + " SELECT"


async def settle(conn: Connection, run_id: int, reservations: list[int], charges: list[Charge]) -> None:
    """From outside the run's worker, which sees it once the run's `wake` has been raised."""
    await change(conn, _RECORD_ALONE, **Increments(charges=charges).params | {"freed": reservations}, run=run_id)


async def record(conn: Connection, run_id: int, increments: Increments) -> None:
    """Likewise, for a call that is reserved outside the worker too."""
    await change(conn, _RECORD_ALONE, **increments.params, run=run_id)


def add_charge(spending: Spending, charge: Charge) -> None:
    spending.calls += charge.calls
    spending.input_tokens += charge.input_tokens
    spending.output_tokens += charge.output_tokens
    if charge.cost_usd is not None:
        spending.cost_usd = round((spending.cost_usd or 0) + charge.cost_usd, 12)


async def of_runs(conn: Connection, run_ids: list[int]) -> dict[int, Usage]:
    rows = await many(
        conn,
        """SELECT id, seconds, held.*, (SELECT json_agg(s ORDER BY model) FROM (
                SELECT model, calls, input_tokens, output_tokens, cost_usd FROM spending WHERE run_id = r.id
            ) s) AS spent
        FROM runs r, LATERAL (
            SELECT coalesce(sum(calls), 0) AS unconfirmed_calls, coalesce(sum(tokens), 0) AS unconfirmed_tokens,
                round(coalesce(sum(cost_usd), 0)::numeric, 12)::float8 AS unconfirmed_cost_usd,
                coalesce(sum(calls * lost), 0) AS lost_calls, coalesce(sum(tokens * lost), 0) AS lost_tokens,
                round(coalesce(sum(cost_usd * lost), 0)::numeric, 12)::float8 AS lost_cost_usd
            FROM reservations
                LEFT JOIN (SELECT reservation AS batched FROM batch_lines WHERE fault IS NULL) b ON batched = id,
                LATERAL (SELECT ((lease_id = r.lease_id) IS NOT TRUE AND batched IS NULL)::int AS lost) l
            WHERE run_id = r.id) held
        WHERE id = ANY(%s::bigint[])""",
        run_ids,
    )
    found: dict[int, Usage] = defaultdict(Usage)
    for row in rows:
        usage = found[row["id"]] = Usage(**row)
        for charge in (Charge(**spent) for spent in row["spent"] or ()):
            add_charge(usage, charge)
            if charge.model:  # release 0003 did not tell several models apart
                add_charge(usage.by_model.setdefault(charge.model, Spending()), charge)
    return found


async def start_at_zero(conn: Connection, run_id: int, total: Usage) -> None:
    """For a run that no worker holds. What is reserved for batches that are still out stays so."""
    await change(conn, "DELETE FROM spending WHERE run_id = %s", run_id)
    sql = """DELETE FROM reservations WHERE run_id = %(run)s
        AND id NOT IN (SELECT reservation FROM batch_lines WHERE run_id = %(run)s AND fault IS NULL)"""
    await change(conn, sql, run=run_id)
    earlier = total.model_dump(exclude={"unconfirmed_calls", "unconfirmed_tokens", "unconfirmed_cost_usd"})
    await change(conn, "UPDATE runs SET seconds = 0, earlier_usage = %s WHERE id = %s", Json(earlier), run_id)


def combined(usage: Usage, other: Usage, sign: int = 1) -> Usage:
    """The sum, or with a `sign` of -1 the difference."""
    result = usage.model_copy(deep=True)
    for model, spent in [(None, other), *other.by_model.items()]:
        cost = spent.cost_usd and sign * spent.cost_usd
        charge = Charge("", sign * spent.calls, sign * spent.input_tokens, sign * spent.output_tokens, cost)
        add_charge(result if model is None else result.by_model.setdefault(model, Spending()), charge)
    for name in ("seconds", "lost_calls", "lost_tokens", "lost_cost_usd"):
        setattr(result, name, max(round(getattr(usage, name) + sign * getattr(other, name), 12), 0))
    return result
