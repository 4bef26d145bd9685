"""Taking one batch as far as it can go now.

    packed ► submitting ► out ► ended ► gone

Creation is an action without an idempotency key. So the uploaded file's id is recorded first, as the intent, and a
keeper that finds the intent without an outcome looks for a batch with that file. The first keeper may only be frozen,
and create the batch at any moment. So before the lines go again the file is deleted, and the list is then watched for
as long as a batch that was accepted just before may take to appear in it.
"""

import contextlib
import math
import tempfile
from collections.abc import Awaitable, Callable

import structlog

from ...models.batch_api import BatchApi, Remote, input_line
from ...models.faults import Fault, classify
from ...models.lines import written
from ...services import Services
from ...spec.errors import NotFound
from ...store import batch_lines, batches, runs, usage
from ...store.database import Connection
from .results import TRIES, collect
from .turn import KeeperTurn, Overtaken, wake_lineage, write
from .waves import QUEUE_IS_FULL, send_less, send_more, stated_limit

POLLS_OF_DOUBT = 5  # for which a batch may have been created without being listed yet
BYTES_A_READ = 4_000_000
LOST_AFTER = 2 * 86_400  # seconds; until then a batch that is not found may be with another key
FILES_EXPIRE = 31 * 86_400

log = structlog.get_logger()


async def keep(services: Services, batch_id: int, worker_id: int) -> None:
    batch = await write(services, "batch_take", lambda conn: batches.take(conn, batch_id, worker_id))
    if batch:
        try:
            await _Keeper(KeeperTurn(services, await services.models.get(batch.model), batch)).go_on()
        except Overtaken:
            pass
        except Exception:
            log.exception("batch_failed", batch=batch.id)
            await services.db.read(batches.put_off, batch, services.settings.batch_poll_seconds)


class _Keeper:
    def __init__(self, turn: KeeperTurn) -> None:
        self._turn, self._batch, self._services = turn, turn.batch, turn.services
        self._api, self._poll = BatchApi(turn.model.chat), turn.services.settings.batch_poll_seconds

    async def go_on(self) -> None:
        batch, db, wait = self._batch, self._services.db, self._poll
        try:
            if batch.state == "packed":
                await self._submit()
            elif batch.state == "submitting":
                await self._resolve_doubt()
            elif batch.state == "out":
                await self._look()
            if batch.state == "ended":
                return await self._delete_files()
            batch.problem = None
        except Fault as fault:
            problem = batch.problem = self._turn.complaint(fault)
            wait = max(wait, min(fault.retry_after or 0, 3600))
            log.warning("batch_fault", model=batch.model, state=batch.state, complaint=problem)
            if fault.kind in ("unusable", "refused") and batch.state != "ended":
                await db.patiently(lambda: db.write(self._turn.pause_run, problem))
        await db.patiently(lambda: db.read(batches.save, batch, wait))

    async def _is_wanted(self, *, unless_paused: bool = False) -> bool:
        async def read(conn: Connection) -> bool:
            try:
                run = await runs.get(conn, self._batch.run_id)
            except NotFound:
                return False
            if run.ended_at or (unless_paused and run.status == "paused"):
                return False
            return await batch_lines.any_wanted(conn, self._batch.id)

        return await self._services.db.read(read)

    async def _submit(self) -> None:
        batch = self._batch
        if batch.turn > 1:
            await self._delete_uploads()
        if not await self._is_wanted(unless_paused=True):
            return await self._end(self._gather_again)
        try:
            batch.file_ids, batch.state = [await self._upload()], "submitting"
            try:
                await write(self._services, "batch_intent", self._turn.save)
            except Overtaken:
                await self._api.delete(batch.file_ids[0])
                raise
            remote = await self._api.create(batch.file_ids[0], batch.api)
        except Fault as fault:
            if fault.kind == "broken":
                raise
            return await self._end(lambda conn, fault=fault: self._turned_down(conn, fault))
        try:
            await self._note_sent(remote)
        except Overtaken:
            await self._cancel_if_given_up(remote)
            raise

    async def _delete_uploads(self) -> None:
        """An upload may have arrived whose id was never recorded."""
        with contextlib.suppress(Fault):
            file_ids = await self._api.files_named(self._batch.file_name)
            if await self._services.db.read(batches.hold, self._batch) is None:  # the next keeper's may be among them
                raise Overtaken
            for file_id in file_ids:
                await self._api.delete(file_id)

    async def _cancel_if_given_up(self, remote: Remote) -> None:
        """For a provider that makes a batch even of a deleted file. Its lines are in another by now."""
        db = self._services.db
        if await db.patiently(lambda: db.read(batches.is_given_up, self._batch.id)):
            with contextlib.suppress(Fault):
                await self._api.cancel(remote.id)

    async def _upload(self) -> str:
        batch, after = self._batch, 0
        with tempfile.TemporaryFile() as file:
            while page := await self._services.db.read(batch_lines.bodies, batch.id, after, BYTES_A_READ):
                file.writelines(input_line(number, batch.api, body) for number, body in page)
                after = page[-1][0]
            file.seek(0)
            return await self._api.upload(batch.file_name, file)

    async def _note_sent(self, remote: Remote) -> None:
        batch = self._batch
        batch.state, batch.remote_id, batch.remote_status = "out", remote.id, remote.status
        await write(self._services, "batch_id", self._turn.save)
        log.info("batch_sent", model=batch.model, batch=remote.id, requests=batch.requests)

    async def _resolve_doubt(self) -> None:
        batch, file_id, doubt = self._batch, self._batch.file_ids[0], POLLS_OF_DOUBT * self._poll
        remote = await self._api.find(file_id, batch.since)
        if remote:
            await self._note_sent(remote)
        elif batch.withdrawn_for is None and batch.age >= doubt:
            await self._api.delete(file_id)
            await self._services.db.read(batches.note_withdrawn, batch)
        elif batch.withdrawn_for is not None and batch.withdrawn_for >= doubt:
            await self._end(self._gather_again)

    async def _look(self) -> None:
        batch = self._batch
        assert batch.remote_id
        try:
            remote = await self._api.look(batch.remote_id)
            batch.remote_status, batch.finished = remote.status, remote.finished
            if remote.has_ended:
                return await self._collect(remote)
        except Fault as fault:
            if fault.status == 404 and (batch.age > LOST_AFTER or not await self._is_wanted()):
                return await self._end(self._write_off)
            raise
        if remote.status != "cancelling" and not await self._is_wanted():
            with contextlib.suppress(Fault):  # it may just be ending; if not, the next look asks again
                await self._api.cancel(remote.id)

    async def _collect(self, remote: Remote) -> None:
        """Finished lines are billed, however the batch ended."""
        batch = self._batch
        batch.file_ids = [batch.file_ids[0], *remote.result_files]
        faults = [await collect(self._turn, file_id) for file_id in remote.result_files]

        async def deal_with_the_rest(conn: Connection) -> None:
            if remote.status == "failed":
                refusal = classify(400, remote.errors or "No cause is given.", {}, self._turn.model.profile)
                return await self._turned_down(conn, refusal)
            if remote.status == "completed":
                await send_more(conn, batch)
                await self._count_missing(conn)
            await self._gather_again(conn)
            unusable = next(filter(None, faults), None)
            if unusable:
                await self._turn.pause_run(conn, self._turn.complaint(unusable))

        await self._end(deal_with_the_rest)
        log.info("batch_collected", model=batch.model, batch=remote.id, status=remote.status)

    async def _end(self, deal_with_lines: Callable[[Connection], Awaitable[None]]) -> None:
        """No line is in the batch after this."""
        batch = self._batch

        async def end(conn: Connection) -> None:
            await wake_lineage(conn, batch.run_id, batch.lineage)
            if await batches.hold(conn, batch) != "ended":
                await deal_with_lines(conn)
            await self._turn.save(conn)

        batch.state = "ended"
        await write(self._services, "batch_end", end)

    async def _gather_again(self, conn: Connection, delay: float = 0, *, counted: bool = False) -> None:
        left = await batch_lines.left_in(conn, self._batch.id)
        await batch_lines.gather_again(conn, list(left), delay, counted=counted)

    async def _give_back(self, conn: Connection, ids: list[int], fault: Fault) -> None:
        if not fault.maybe_billed:
            lines = await batch_lines.in_batch(conn, self._batch.id, ids)
            await usage.settle(conn, self._batch.run_id, [line.reservation for line in lines], [])
        await batch_lines.give_back(
            conn, dict.fromkeys(ids, written(fault, self._turn.complaint(fault), is_lost=fault.maybe_billed))
        )

    async def _count_missing(self, conn: Connection) -> None:
        left = await batch_lines.left_in(conn, self._batch.id)
        spent = [number for number, tries in left.items() if tries + 1 >= TRIES]
        if spent:
            await self._give_back(conn, spent, Fault("broken", "The results had no line for it."))
        await self._gather_again(conn, self._poll, counted=True)

    async def _write_off(self, conn: Connection) -> None:
        """What the provider no longer has may have been billed, so it stays charged."""
        lost = Fault("broken", "The provider no longer has its batch.", maybe_billed=True)
        await self._give_back(conn, list(await batch_lines.left_in(conn, self._batch.id)), lost)

    async def _turned_down(self, conn: Connection, fault: Fault) -> None:
        """The provider has run none of it."""
        batch, complaint = self._batch, self._turn.complaint(fault)
        left = await batch_lines.left_in(conn, batch.id)
        log.warning("batch_refused", model=batch.model, complaint=complaint)
        is_too_large = fault.kind == "too_long" or QUEUE_IS_FULL.search(f"{fault.code} {fault}")
        never_fits = fault.status == 413 or batch.tokens > (stated_limit(complaint) or math.inf)
        if is_too_large and never_fits and batch.requests == 1:
            await self._give_back(conn, list(left), Fault("too_long", complaint))
        elif is_too_large:
            await send_less(conn, batch, complaint)
            await self._gather_again(conn, self._poll)
        elif fault.kind == "throttled":
            await self._gather_again(conn, max(self._poll, min(fault.retry_after or 0, 3600)))
        else:
            await self._gather_again(conn, self._poll, counted=True)
            if fault.kind == "unusable" or min(left.values(), default=0) >= 1:
                await self._turn.pause_run(conn, complaint)

    async def _delete_files(self) -> None:
        batch = self._batch
        if batch.age < FILES_EXPIRE:
            for file_id in batch.file_ids:
                await self._api.delete(file_id)
        await write(self._services, "batch_gone", lambda conn: batches.remove(conn, batch.id))
