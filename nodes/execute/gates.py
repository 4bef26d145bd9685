"""Where a whole step waits for a person: before it starts, and after its pilot."""

from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.edits import adoption
from ...core.models.prices import Price
from ...core.runs.snapshot import Snapshot
from ...core.runs.step_progress import add_items, items_to_come, settle
from ...core.spec.job import Step, Tier
from ...core.spec.jsons import Row
from ...core.spec.states import Stop
from ...core.store import calls, inputs, items, steps
from ...core.store.database import Connection
from ...core.store.moves import item_moves
from ...core.store.records import ApprovalRecord, StepRecord

SHOWN = 50
BATCH_WINDOW = 86_400


async def _edit(conn: Connection, snapshot: Snapshot, step: StepRecord, decided: ApprovalRecord, *, redo: bool) -> None:
    edited = Step.model_validate(decided.args)
    if step.parent is not None:
        await adoption.revise_step(conn, snapshot, step, edited, trusted=True, redo=redo)
        return
    plan, reason = snapshot.plan.replacing(step.id, edited), f"Edited by {decided.decided_by}."
    await adoption.adopt(conn, snapshot.run.id, plan, "person", reason, [step.id] if redo else [])


async def confirm(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    subject = f"confirm {step.id}, version {step.version}, round {step.round}"
    decided = await people.ask(run, "plan", subject, {"step": step.spec.written()}, step=step.id)

    async def save(conn: Connection) -> None:
        if decided.decision == "reject":
            await add_items(conn, snapshot, step)
            await item_moves.reject_all(conn, snapshot.run.id, step.id)
            await settle(conn, snapshot, step, "rejected")
            return
        if decided.args:
            await _edit(conn, snapshot, step, decided, redo=False)
        await steps.confirm(conn, snapshot.run.id, step.id)

    await run.change(snapshot, "verdict", save)


def pilot_size(snapshot: Snapshot, step: StepRecord) -> int | None:
    """How many items the step may do before a person has seen them, while that holds it back."""
    size = snapshot.run.job.pilot
    applies = step.spec.has_items and step.parent is None and snapshot.source(step) is None and not step.piloted
    return (
        size if size and applies and step.total + items_to_come(snapshot, step) - step.count("skipped") > size else None
    )


def pilot_end(snapshot: Snapshot, step: StepRecord) -> int | None:
    """The last position of the pilot. Items that `where` skips do not count."""
    size = pilot_size(snapshot, step)
    return size and size + step.count("skipped")


def pilot_is_done(snapshot: Snapshot, step: StepRecord) -> bool:
    size = pilot_size(snapshot, step)
    return size is not None and step.count("succeeded", "failed", "rejected") >= size and not step.count("running")


async def show_pilot(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    subject = f"pilot {step.id}, version {step.version}, round {step.round}"
    price = run.services.models.price(step.spec.model or run.model_name or "")
    report = await run.lease.read(_report, snapshot, step, price, run.concurrency)
    decided = await people.ask(run, "pilot", subject, report, step=step.id)
    if decided.decision == "reject":
        run.signal.halt(Stop("cancelled", "rejected", f"{decided.decided_by} rejected the pilot of '{step.id}'."))

    async def save(conn: Connection) -> None:
        if decided.args and Step.model_validate(decided.args) != step.spec:
            await _edit(conn, snapshot, step, decided, redo=True)
        else:
            await steps.end_pilot(conn, snapshot.run.id, step.id)

    await run.change(snapshot, "verdict", save)


def _at_each_tier(paid: dict[str, float], scale: float, price: Price | None, own: Tier) -> dict[str, float]:
    """What `scale` times as much would cost at the step's tier, at the standard one, and in batches."""
    if not (paid and price):
        return {own: round(sum(paid.values()) * scale, 6)} if paid else {}
    standard = scale * sum(cost / price.share(tier) for tier, cost in paid.items())
    tiers = [own, "standard", *(["batch"] if price.profile.batch else [])]
    return {tier: round(standard * price.share(tier), 6) for tier in tiers}


async def _report(conn: Connection, snapshot: Snapshot, step: StepRecord, price: Price | None, concurrency: int) -> Row:
    end, left = pilot_end(snapshot, step) or 0, step.count("pending")
    tried = [row for row in await items.page(conn, snapshot.run.id, step.id, None, 0, end) if row.status != "skipped"]
    spent = await calls.totals(conn, snapshot.run.id, step.id, step.round)
    sizes = await inputs.sizes(conn, snapshot.run.id, snapshot.origin(step) or "", end)
    scale = left / end
    # Output and time go by the number of items. Input also goes by how much larger or smaller the others are.
    per_byte = min(0.25, spent["input_tokens"] / max(sizes["first"], 1))
    read = max(spent["input_tokens"] * scale + (sizes["rest"] - sizes["first"] * scale) * per_byte, 0)
    written = spent["output_tokens"] * scale
    tokens_so_far = spent["input_tokens"] + spent["output_tokens"]
    tier = step.spec.tier or snapshot.run.job.tier
    paid = await calls.cost_by_tier(conn, snapshot.run.id, step.id, step.round)
    costs = _at_each_tier(paid, (read + written) / max(tokens_so_far, 1), price, tier)
    forecast = {
        "items": left,
        "tokens": round(read + written),
        "cost_usd": costs.get(tier),
        "cost_usd_by_tier": costs,
        "seconds": BATCH_WINDOW
        if tier == "batch"
        else round(spent["seconds"] * scale / max(min(concurrency, left), 1), 1),
    }
    shown = [
        {name: getattr(row, name) for name in ("key", "status", "output", "evidence", "error")} for row in tried[:SHOWN]
    ]
    return {"step": step.spec.written(), "items": shown, "forecast": forecast}
