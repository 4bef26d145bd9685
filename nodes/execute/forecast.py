"""What a person is shown after a pilot: its results, and what approving it would set going."""

from ...core.control.admission import needs_model
from ...core.control.views import expected_items
from ...core.durable.active import ActiveRun
from ...core.models.prices import Price
from ...core.runs.snapshot import Snapshot
from ...core.spec.job import Tier
from ...core.spec.jsons import Row
from ...core.spec.resources.items import ItemError
from ...core.store import calls, inputs, items
from ...core.store.calls import ItemCost
from ...core.store.database import Connection
from ...core.store.records import ItemRecord, StepRecord

SHOWN = 50
BATCH_WINDOW = 86_400
_FREE = ItemCost(0, 0, 0, {})


async def pilot_report(conn: Connection, run: ActiveRun, snapshot: Snapshot, step: StepRecord, end: int) -> Row:
    run_id, origin = snapshot.run.id, snapshot.origin(step)
    pilot = await items.of_pilot(conn, run_id, step.id, step.pilot_from, end)
    tried = await items.at(conn, run_id, step.id, None, pilot.tried[:SHOWN])
    # Where the pilot took its answers from an earlier try, the items that have none will still cost what that did.
    now = await calls.item_cost(conn, run_id, step.id, step.pilot_from) or _FREE
    anew = now if now.input_tokens else await calls.item_cost(conn, run_id, step.id) or _FREE
    left = max(expected_items(snapshot, step) - step.count("succeeded", "failed", "skipped", "rejected"), 0)
    paying, cost = (left, now) if now.input_tokens else (left - pilot.left_with_cells, anew)

    # Output and time go by the number of items. Input also goes by how much larger or smaller the others are.
    tried_size, other_size = await inputs.mean_sizes(conn, run_id, origin or "", pilot.tried)
    per_byte = min(0.25, cost.input_tokens / max(tried_size, 1))
    each = max(cost.input_tokens + (other_size - tried_size) * per_byte, 0) + cost.output_tokens if paying else 0

    later = [_later(run, snapshot, other, step) for other in snapshot.top if step.id in snapshot.ancestors(other)]
    later = [entry for entry in later if entry["items"]]
    asking = paying + sum(entry["items"] for entry in later if entry["asks_model"])
    later_each = each or anew.input_tokens + anew.output_tokens
    tokens = paying * each + (asking - paying) * later_each
    tier = step.spec.tier or snapshot.run.job.tier
    price = run.services.models.price(step.spec.model or run.model_name or "")
    costs = _at_each_tier(anew.cost_by_tier, tokens / max(anew.input_tokens + anew.output_tokens, 1), price, tier)
    seconds = round(anew.seconds * asking / max(min(run.concurrency, asking), 1), 1)
    forecast = {
        "items": left,
        "tokens": round(tokens),
        "cost_usd": costs.get(tier),
        "cost_usd_by_tier": costs,
        "seconds": BATCH_WINDOW if tier == "batch" else seconds,
        "later_steps": later,
    }
    shown = list(map(_shown, tried))
    return {"step": step.spec.written(), "items": shown, "forecast": forecast, "trial": snapshot.is_on_trial}


def _shown(item: ItemRecord) -> Row:
    error = item.error and ItemError.model_validate(item.error).model_dump()
    return {"key": item.key, "status": item.status, "output": item.output, "evidence": item.evidence, "error": error}


def _later(run: ActiveRun, snapshot: Snapshot, step: StepRecord, tried: StepRecord) -> Row:
    """A step that approving releases. One that asks a model is taken to cost as much for an item as the tried one."""
    grants = snapshot.run.job.tools
    return {
        "step": step.id,
        "items": max(expected_items(snapshot, step) - step.count("succeeded", "skipped", "rejected"), 0),
        "asks_model": needs_model(step.spec, run.services),
        "tools": {name: grants[name].approval for name in step.spec.tool_names if name in grants},
    }


def _at_each_tier(paid: dict[str, float], scale: float, price: Price | None, own: Tier) -> dict[str, float]:
    """What `scale` times as much would cost at the step's tier, at the standard one, and in batches."""
    if not (paid and price):
        return {own: round(sum(paid.values()) * scale, 6)} if paid else {}
    standard = scale * sum(cost / price.share(tier) for tier, cost in paid.items())
    tiers = [own, "standard", *(["batch"] if price.profile.batch else [])]
    return {tier: round(standard * price.share(tier), 6) for tier in tiers}
