"""How documents begin and what connections hold, for the nodes that plan and supervise. Names alone say little."""

import asyncio
from collections.abc import Awaitable, Callable

from ...core.connections.overview import describe
from ...core.context.prompts import tagged
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.durable.inputs.step_data import StoredData
from ...core.edits.sources import connected
from ...core.runs.sight import hidden_behind, hidden_in
from ...core.spec.connections import usable_in, writing_problem
from ...core.spec.errors import Failure, Unreadable
from ...core.spec.jsons import Row, clip, quotable, without_names
from ...core.store import inputs, items
from ...core.store.records import StepRecord

OPENINGS = 2
TABLES_SHOWN = 30


async def _start(run: ActiveRun, source: str, row: Row, chars: int) -> str:
    try:
        return clip((await StoredData(run).document(source, row)).text, chars)
    except Unreadable as error:
        return "(a scan, not shown here)" if error.code == "no_text_layer" else clip(f"(unreadable: {error})", chars)


async def of_inputs(run: ActiveRun, chars: int) -> list[str]:
    hidden = hidden_in(run.snapshot).by_input
    files = [name for name, profile in run.record.profile.items() if profile["kind"] == "files"]
    names = [name for name in files if "text" not in hidden.get(name, ())][:OPENINGS]
    return [
        f"{row['key']} in `{name}` begins: {await _start(run, name, row, min(chars, 600) * 2 // 3)}"
        for name in names
        for row in await _first_middle_and_last(run, name)
    ]


async def _first_middle_and_last(run: ActiveRun, name: str) -> list[Row]:
    """Files of one kind have like names, so the first few would all be invoices."""
    last = max(run.record.profile[name].get("count", 0) - 1, 0)
    pages = [await run.lease.read(inputs.page, run.record.id, name, after, 1) for after in sorted({0, last // 2, last})]
    return list({row["position"]: row for page in pages for row in page}.values())


async def of_failures(run: ActiveRun, step: StepRecord, chars: int) -> list[str]:
    """For the first item that failed in each way."""
    origin, shown, chars = run.snapshot.origin(step), [], min(chars, 1500)
    hidden = hidden_behind(run.snapshot, step)
    if hidden is None:
        return []
    for kind in (await run.lease.read(items.failure_kinds, run.record.id, step.id))[:OPENINGS] if origin else []:
        for item in await run.lease.read(items.page, run.record.id, step.id, origin, 0, 1, key=kind.key):
            row = {"value": item.input, "blob": item.blob}
            start = quotable(without_names(item.input, hidden))
            if item.blob and "text" not in hidden:
                start = await _start(run, origin or "", row, chars)
            shown.append(tagged(clip(start, chars), f"how the failed item {item.key} begins"))
    return shown


async def of_connections(caller: Caller, chars: int) -> list[str]:
    """Those that the job reads or may write to, with their tables or files as they were at first."""
    record, settings = caller.run.record, caller.run.services.settings
    usable = usable_in(record.workspace, settings.connections)
    read = {name: source.connection for name, source in connected(record).items()}
    writable = [name for name in usable if "write_rows" in record.job.tools and not writing_problem(name, usable)]
    shown = [name for name in usable if name in writable or name in read.values()]

    async def line(name: str) -> str:
        uses = [f"the input `{source}` was read from it" for source in read if read[source] == name]
        if name in writable:
            uses.append("write_rows can write to it")
        try:
            holds = await describe(usable[name], settings, TABLES_SHOWN)
        except Failure:
            holds = f"{usable[name].kind}, not answering now"
        return clip(f"Connection `{name}` ({'; '.join(uses)}): {holds}", chars // len(shown))

    return await caller.choose("connections", lambda: asyncio.gather(*map(line, shown))) if shown else []


async def as_first_shown(caller: Caller, read: Callable[[], Awaitable[list[str]]]) -> list[str]:
    """A call that was paid for without them is not asked again for their sake."""

    async def decide() -> list[str]:
        return [] if caller.journal.has_paid else await read()

    return await caller.choose("openings", decide)
