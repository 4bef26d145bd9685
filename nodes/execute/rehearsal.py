"""An item's work up to its first request, by the code that a run uses, inside a transaction that is rolled back."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from ...core.durable.active import ActiveRun
from ...core.durable.attempt import Attempt, OpenStep
from ...core.durable.inputs.step_data import StoredData
from ...core.durable.lease import Lease
from ...core.durable.window import NO_END
from ...core.models.requests import Message, Request
from ...core.runs.snapshot import Snapshot, load_snapshot, own_list
from ...core.runs.step_progress import add_items, open_step
from ...core.services import Services
from ...core.spec import references
from ...core.spec.errors import Failure, Halted, Interruption, Invalid, NotFound
from ...core.spec.jsons import Row, clip
from ...core.spec.resources.runs import Usage
from ...core.spec.shapes import columns_of
from ...core.spec.tools import Args
from ...core.store import items
from ...core.store.database import Connection
from ...core.store.records import OpenItem, StepRecord
from ..connections import read_connections
from .open_steps import list_for, load_step

ITEMS_TRIED = 10_000


@dataclass(frozen=True)
class Shown:
    step: str
    key: str
    request: Request
    stand_ins: list[str]  # the earlier steps whose results are made up


class _Asked(Interruption):
    def __init__(self, request: Request) -> None:
        self.request = request


class _InTransaction(Lease):
    """Reads and writes on one connection, and records nothing of the attempt."""

    def __init__(self, conn: Connection, services: Services, run_id: int) -> None:
        super().__init__(services.db, run_id, 0, lambda: True)
        self._conn, self._one_at_a_time = conn, asyncio.Lock()

    async def read(self, query: Callable[..., Awaitable[Any]], *args: Any, **kw: Any) -> Any:
        async with self._one_at_a_time:
            return await query(self._conn, *args, **kw)

    write_shared = read

    async def write(self, name: Any, query: Callable[..., Awaitable[Any]], *args: Any, **kw: Any) -> Any:
        return await self.read(query, *args, **kw)

    async def _write_group(self) -> None:
        pass


class _Rehearsed(Attempt):
    def __init__(self, run: ActiveRun, step: OpenStep, item: OpenItem) -> None:
        super().__init__(run, step, item)
        self.data = StoredData(run, step.record, item, may_wait=False)  # no OCR is started or paid for

    async def ask(self, request: Request) -> Message:
        raise _Asked(request)

    async def use(self, name: str, args: Args, occurrence: int | None = None) -> Any:
        raise Failure("logic", "uses_tool", f"It uses the tool '{name}' before it asks a model.", final=True)


async def first_request(conn: Connection, services: Services, run_id: int, name: str | None, key: str | None) -> Shown:
    snapshot = await load_snapshot(conn, run_id)
    record = _step_named(snapshot, services, name)
    run = ActiveRun(services, _InTransaction(conn, services, run_id), snapshot, Usage())
    try:
        await read_connections(run)
        record = run.snapshot.steps[record.id]
        step = await _opened(run, record)
        attempts = await _attempts(run, step, await _items(conn, run, record, key), is_named=key is not None)
        try:
            if len(attempts) > 1 and step.strategy.share_out:
                await step.strategy.share_out(attempts)
            await step.strategy.run(attempts[0])
        except _Asked as asked:
            return Shown(record.id, attempts[0].item.key, asked.request, [need.id for need in snapshot.needs(record)])
    except Failure as failure:
        raise Invalid(f"The step '{record.id}' does not get as far as a request: {failure}", failure.code) from None
    except Halted:
        raise Invalid(run.signal.stop.message or "" if run.signal.stop else "The step cannot start.") from None
    raise Invalid(f"The step '{record.id}' asks no model for this item.")


def _step_named(snapshot: Snapshot, services: Services, name: str | None) -> StepRecord:
    # A user's own code could act before it asks.
    asking = [s for s in snapshot.top if services.strategies[s.spec.strategy].calls_model and not s.spec.code]
    if found := next((step for step in asking if name in (None, step.id)), None):
        return found
    ids = ", ".join(step.id for step in asking) or "none"
    raise NotFound(f"There is no such step with a prompt of Perdure's. Those with one: {ids}.")


def _stand_in(step: StepRecord) -> Row:
    lists = {field.name for field in step.spec.fields or [] if field.type == "list"}
    texts = {name: f"‹{step.id}.{name}›" for name in columns_of(step.spec) or ["rows"]}
    return {name: [text] if name in lists else text for name, text in texts.items()}


async def _opened(run: ActiveRun, record: StepRecord) -> OpenStep:
    snapshot = run.snapshot
    for need in snapshot.needs(record):
        need.state = "done"
    named = references.outputs_read(record.spec)
    step = await load_step(run, snapshot, record)
    return replace(
        step,
        outputs={need.id: _stand_in(need) for need in snapshot.needs(record) if need.id in named},
        context=step.context and "‹the results of earlier steps›",
        shape=None,
        where=None if snapshot.needs(record) else step.where,
    )


async def _items(conn: Connection, run: ActiveRun, step: StepRecord, key: str | None) -> list[OpenItem]:
    """From the one with that key on."""
    snapshot = run.snapshot
    first, source = snapshot.first_of_chain(step), snapshot.source(step)
    run_id, origin, after = snapshot.run.id, snapshot.origin(step), 0
    if step.spec.by and snapshot.needs(step):
        raise Invalid(f"The groups of '{step.id}' are known only once the steps before it have run.")
    if origin == own_list(first) and not step.spec.by:
        found = [OpenItem(step.id, 1, "1", 0, input=f"‹an entry of {first.spec.for_each or first.id}›")]
    else:
        await open_step(conn, snapshot, first, await list_for(run, snapshot, first))
        if key is not None:
            await add_items(conn, snapshot, first)
            if not (named := await items.page(conn, run_id, first.id, origin, 0, 1, key=key)):
                keys = ", ".join(item.key for item in await items.page(conn, run_id, first.id, origin, 0, 3))
                raise NotFound(f"The step '{step.id}' has no item '{clip(key, 200)}'. Its first are: {keys}.")
            after = named[0].position - 1
        found = await items.ready(conn, run_id, first, origin, None, after, NO_END, [], ITEMS_TRIED)
    return [replace(item, step=step.id, source_output=source and _stand_in(source)) for item in found]


async def _attempts(run: ActiveRun, step: OpenStep, found: list[OpenItem], *, is_named: bool) -> list[Attempt]:
    attempts: list[Attempt] = []
    for item in found:
        attempt = _Rehearsed(run, step, item)
        try:
            is_wanted = await attempt.prepare()
        except Failure:
            if is_named and not attempts:
                raise
            continue
        if is_named and not (is_wanted or attempts):
            raise Invalid(f"The step's `where` skips '{item.key}'.")
        if is_wanted:
            attempts.append(attempt)
        if len(attempts) == step.spec.batch:
            break
    if not attempts:
        raise Invalid(f"None of the first {len(found):,} items can be read and passes the step's `where`.")
    return attempts
