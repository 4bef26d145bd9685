"""How documents begin, for the nodes that plan and supervise. File names alone say little."""

from collections.abc import Awaitable, Callable

from ...core.context.prompts import tagged
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.durable.data import StoredData
from ...core.spec.errors import Unreadable
from ...core.spec.jsons import Row, clip, quotable
from ...core.store import inputs, items
from ...core.store.records import StepRecord

OPENINGS = 2


async def _start(run: ActiveRun, source: str, row: Row, chars: int) -> str:
    try:
        return clip((await StoredData(run).document(source, row)).text, chars)
    except Unreadable as error:
        return "(a scan, not shown here)" if error.code == "no_text_layer" else clip(f"(unreadable: {error})", chars)


async def of_inputs(run: ActiveRun, chars: int) -> list[str]:
    names = [name for name, profile in run.record.profile.items() if profile["kind"] == "files"][:OPENINGS]
    return [
        f"{row['key']} in `{name}` begins: {await _start(run, name, row, min(chars, 600))}"
        for name in names
        for row in await run.lease.read(inputs.page, run.record.id, name, 0, OPENINGS)
    ]


async def of_failures(run: ActiveRun, step: StepRecord, chars: int) -> list[str]:
    """For the first item that failed in each way."""
    origin, shown, chars = run.snapshot.origin(step), [], min(chars, 1500)
    for kind in (await run.lease.read(items.failure_kinds, run.record.id, step.id))[:OPENINGS] if origin else []:
        for item in await run.lease.read(items.page, run.record.id, step.id, origin, 0, 1, key=kind.key):
            row = {"value": item.input, "blob": item.blob}
            start = await _start(run, origin or "", row, chars) if item.blob else quotable(item.input)
            shown.append(tagged(clip(start, chars), f"how the failed item {item.key} begins"))
    return shown


async def as_first_shown(caller: Caller, read: Callable[[], Awaitable[list[str]]]) -> list[str]:
    """A call that was paid for without them is not asked again for their sake."""

    async def decide() -> list[str]:
        return [] if caller.journal.has_paid else await read()

    return await caller.choose("openings", decide)
