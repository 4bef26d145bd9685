"""Where a whole step waits for a person: before it starts, and after its pilot."""

from ...core import revisions
from ...core.board import Board
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.job import Step
from ...core.records import Row, StepRecord, Stop
from ...core.store import calls, inputs, items, steps
from ...core.store.database import Connection
from .transitions import add_items, settle

SHOWN = 50


async def _edit(conn: Connection, board: Board, step: StepRecord, decided: Row, *, redo: bool) -> None:
    edited = Step.model_validate(decided["args"])
    if step.parent is not None:
        await revisions.revise_step(conn, board, step, edited, trusted=True, redo=redo)
        return
    plan, reason = board.plan.replacing(step.id, edited), f"Edited by {decided['decided_by']}."
    await revisions.adopt(conn, board.run.id, plan, "person", reason, [step.id] if redo else [])


async def confirm(run: ActiveRun, board: Board, step: StepRecord) -> None:
    subject = f"confirm {step.id}, version {step.version}, round {step.round}"
    decided = await people.ask(run, "plan", subject, {"step": step.spec.written()}, step=step.id)

    async def save(conn: Connection) -> None:
        if decided["decision"] == "reject":
            await add_items(conn, board, step)
            await items.reject_all(conn, board.run.id, step.id)
            await settle(conn, board, step, "rejected")
            return
        if decided["args"]:
            await _edit(conn, board, step, decided, redo=False)
        await steps.confirm(conn, board.run.id, step.id)

    await run.change(board, "verdict", save)


def pilot_size(board: Board, step: StepRecord) -> int | None:
    """How many items the step may do before a person has seen them, while that holds it back."""
    size = board.run.job.pilot
    applies = step.spec.for_each and step.parent is None and board.source(step) is None and not step.piloted
    return size if size and applies and step.total - step.count("skipped") > size else None


def pilot_end(board: Board, step: StepRecord) -> int | None:
    """The last position of the pilot. Items that `where` skips do not count."""
    size = pilot_size(board, step)
    return size and size + step.count("skipped")


def pilot_is_done(board: Board, step: StepRecord) -> bool:
    size = pilot_size(board, step)
    return size is not None and step.count("succeeded", "failed", "rejected") >= size and not step.count("running")


async def show_pilot(run: ActiveRun, board: Board, step: StepRecord) -> None:
    subject = f"pilot {step.id}, version {step.version}, round {step.round}"
    decided = await people.ask(run, "pilot", subject, await run.lease.read(_report, board, step), step=step.id)
    if decided["decision"] == "reject":
        run.halt(Stop("cancelled", "rejected", f"{decided['decided_by']} rejected the pilot of '{step.id}'."))

    async def save(conn: Connection) -> None:
        if decided["args"] and Step.model_validate(decided["args"]) != step.spec:
            await _edit(conn, board, step, decided, redo=True)
        else:
            await steps.end_pilot(conn, board.run.id, step.id)

    await run.change(board, "verdict", save)


async def _report(conn: Connection, board: Board, step: StepRecord) -> Row:
    end, left = pilot_end(board, step) or 0, step.count("pending")
    tried = [row for row in await items.page(conn, board.run.id, step.id, None, 0, end) if row["status"] != "skipped"]
    spent = await calls.totals(conn, board.run.id, step.id, step.round)
    sizes = await inputs.sizes(conn, board.run.id, board.origin(step) or "", end)
    scale = left / end
    # Output and time go by the number of items. Input also goes by how much larger or smaller the others are.
    per_byte = min(0.25, spent["input_tokens"] / max(sizes["first"], 1))
    read = max(spent["input_tokens"] * scale + (sizes["rest"] - sizes["first"] * scale) * per_byte, 0)
    written = spent["output_tokens"] * scale
    tokens_so_far = spent["input_tokens"] + spent["output_tokens"]
    forecast = {
        "items": left,
        "tokens": round(read + written),
        "cost_usd": spent["cost_usd"] and round(spent["cost_usd"] * (read + written) / tokens_so_far, 6),
        "seconds": round(spent["seconds"] * scale / max(min(board.run.job.concurrency, left), 1), 1),
    }
    shown = [{name: row[name] for name in ("key", "status", "output", "evidence", "error")} for row in tried[:SHOWN]]
    return {"step": step.spec.written(), "items": shown, "forecast": forecast}
