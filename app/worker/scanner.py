"""A worker's share of OCR: it takes pages from the queue, whichever run they are for."""

import asyncio
import contextlib
from collections.abc import Callable

import structlog

from ...core.documents import ocr
from ...core.documents.drafts import Scan
from ...core.runs.status import wake
from ...core.services import Services
from ...core.spec.errors import NotFound
from ...core.store import dispatch, files, runs, scans
from ...core.store.database import Connection, is_away
from ...core.store.moves import wait_moves
from ...core.store.scans import ScanJob

IDLE_POLLS = 5  # of the worker, for each of a scanner that has nothing to do
REST_SECONDS = 1

log = structlog.get_logger()


class Scanner:
    def __init__(self, services: Services, worker_id: Callable[[], int], on_wake: Callable[[], None]) -> None:
        self._db, self._settings = services.db, services.settings
        self._worker_id, self._on_wake = worker_id, on_wake
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._nudge = asyncio.Event()
        self._last_file: tuple[str, bytes] | None = None  # its next page most likely comes next

    async def run(self) -> None:
        try:
            while True:
                self._nudge.clear()
                try:
                    await self._reconcile()
                except Exception as error:
                    if not is_away(error):
                        log.exception("scanning_failed")
                    await asyncio.sleep(REST_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(IDLE_POLLS * self._settings.poll_seconds):
                        await self._nudge.wait()
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _reconcile(self) -> None:
        worker_id, ended = self._worker_id(), [job for job, task in self._tasks.items() if task.done()]
        async with self._db.connection() as conn:
            if not self._tasks and not await dispatch.concerns(conn, [scans.QUEUE], worker_id):
                return
            await scans.requeue_orphans(conn)
            held = await scans.held_by(conn, worker_id)
            in_use = len(held)
            while in_use < self._settings.ocr_slots and await dispatch.fetch(conn, [scans.QUEUE], worker_id):
                in_use += 1
            if in_use > len(held):
                held = await scans.held_by(conn, worker_id)
        lost = self._tasks.keys() - {job.id for job in held}
        for job_id in lost.union(ended):
            self._tasks.pop(job_id).cancel()
        for job in held:
            if job.id not in self._tasks:
                self._tasks[job.id] = asyncio.create_task(self._see_through(job))
        self._last_file = self._last_file if held else None

    async def _see_through(self, job: ScanJob) -> None:
        """Each write may be repeated, and the job goes last, so a crash at any point loses at most this page."""
        db = self._db
        try:
            content = await self._content(job.blob) if job.is_wanted else None
            if content is None:
                await db.write(scans.withdraw, job)
                is_last = True
            else:
                result = await ocr.recognise(job.name, content, self._settings.limits, Scan.of(job.scan))
                is_last = await db.patiently(lambda: db.write(scans.record, job, vars(result)))
            for run_id in await db.read(scans.runs_waiting, job.blob) if is_last else ():
                with contextlib.suppress(NotFound):
                    await db.write(_release, run_id, job.blob)
                self._on_wake()
            await db.write(scans.end, job)
        except Exception as error:
            if not is_away(error):
                log.exception("scanning_failed")
            await asyncio.sleep(REST_SECONDS)  # the job is still this worker's, and starts again
        self._nudge.set()

    async def _content(self, blob: str) -> bytes | None:
        if self._last_file and self._last_file[0] == blob:
            return self._last_file[1]
        content = await self._db.read(files.content, blob)
        self._last_file = None if content is None else (blob, content)
        return content


async def _release(conn: Connection, run_id: int, blob: str) -> None:
    run = await runs.get(conn, run_id, lock=True)
    if await wait_moves.release(conn, run_id, "ocr", [blob]):
        await wake(conn, run)
