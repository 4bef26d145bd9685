"""A worker: it takes jobs from the queue, and keeps what it drives equal to what the database says that it holds."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field
from functools import partial

import psycopg
import structlog

from ...core.documents import ocr
from ...core.durable.lease import Lease
from ...core.services import Services
from ...core.spec.errors import Interruption, LeaseLost, NotFound
from ...core.store import dispatch, scans
from ...core.store.database import Connection, is_away, lift_timeout
from .batch_rounds import BatchRounds
from .driver import Driver
from .heartbeat import Heartbeat
from .scanner import Scanner
from .sweeper import rescue, sweep

SUSPECT = 2  # take-overs without progress, after which a run may be the one that kills its workers
IDLE_POLLS = 2  # for each of a worker that holds no run, and so has no pause or cancel to hear
REST_SECONDS = 1  # after an error that may well come again
_ERRORS = (Exception, Interruption, BaseExceptionGroup)  # all but cancellation and exit

log = structlog.get_logger()


@dataclass
class _HeldRun:
    driver: Driver
    task: asyncio.Task[None]
    suspect: bool
    started: float = field(default_factory=time.monotonic)


class Worker:
    """`async with` runs it. On leaving, calls under way land and the runs are handed on."""

    def __init__(self, services: Services, queues: list[str]) -> None:
        self._services, self._settings, self._db = services, services.settings, services.db
        own_code = services.toolbox.versions
        self._shared_queues = [*queues, *(dispatch.code_queue(queue, name) for queue in queues for name in own_code)]
        self._held: dict[int, _HeldRun] = {}
        self._nudge = asyncio.Event()
        self._draining = self._poll_is_broken = False
        self._batches = BatchRounds(services, lambda: self.id, attached_only=not queues)
        self._scans = ocr.runs_here(self._settings)

    @property
    def id(self) -> int:
        return self._heartbeat.worker_id

    def nudge(self) -> None:
        """Look at the queue now, not at the next poll."""
        self._nudge.set()

    async def __aenter__(self) -> "Worker":
        await self._register()
        loops = [self._poll(), self._sweep(), self._show_life(), self._batches.go_round()]
        loops += [Scanner(self._services, lambda: self.id, self.nudge).run()] if self._scans else []
        self._loops = [asyncio.create_task(loop) for loop in loops]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._draining, turns = True, self._batches.stop()
        try:
            for run in self._held.values():
                run.driver.hand_over()
            if under_way := [*turns, *(run.task for run in self._held.values())]:
                await asyncio.wait(under_way, timeout=self._settings.drain_seconds)
        finally:
            tasks = [*self._loops, *turns, *(run.task for run in self._held.values())]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)
            self._heartbeat.stop()
            with contextlib.suppress(psycopg.Error):
                await self._db.read(dispatch.unregister, self.id)

    async def _register(self) -> None:
        on_full_disk = partial(asyncio.get_running_loop().call_soon_threadsafe, self._db.disk.note_refusal)
        self._heartbeat = Heartbeat(self._db.url, self._settings, await self._db.read(dispatch.register), on_full_disk)
        if self._scans:
            await self._db.read(scans.enlist, self.id)

    async def _show_life(self) -> None:
        """A worker that cannot poll hears no cancel and starts no job, so in the end it lets others take its runs."""
        while True:
            if not self._poll_is_broken:
                self._heartbeat.loop_is_alive()
            await asyncio.sleep(1)

    async def _poll(self) -> None:
        while True:
            self._nudge.clear()
            try:
                await self._reconcile()
                self._poll_is_broken = False
            except _ERRORS as error:
                self._poll_is_broken = not is_away(error)
                if self._poll_is_broken:
                    log.exception("poll_failed")
                    await asyncio.sleep(REST_SECONDS)
                else:
                    log.warning("database_away", error=str(error).partition("\n")[0])
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._settings.poll_seconds * (1 if self._held else IDLE_POLLS)):
                    await self._nudge.wait()

    async def _sweep(self) -> None:
        while True:
            try:
                if await sweep(self._services, self._heartbeat.is_steady):
                    self.nudge()
            except _ERRORS as error:
                if not is_away(error):
                    log.exception("sweep_failed")
                    await asyncio.sleep(REST_SECONDS)
            await asyncio.sleep(self._settings.heartbeat_seconds)

    async def _reconcile(self) -> None:
        if self._heartbeat.pruned:
            log.warning("worker_taken_for_dead")
            await self._register()
        queues, slots = [dispatch.own_queue(self.id), *self._shared_queues], self._settings.worker_runs
        async with self._db.connection() as conn:
            if not self._held and not await dispatch.concerns(conn, queues, self.id):
                return
            held = await dispatch.held_by(conn, self.id)
            in_use = len(held)
            while in_use < slots and not self._draining and await dispatch.fetch(conn, queues, self.id):
                in_use += 1
            if in_use > len(held):
                held = await dispatch.held_by(conn, self.id)
            waiting = await dispatch.queued(conn, queues) if in_use >= slots else 0
        for lease_id in self._held.keys() - {row["lease_id"] for row in held}:
            self._held[lease_id].task.cancel()  # a fence stops writes, not spending
        for row in held:
            if run := self._held.get(row["lease_id"]):
                run.driver.hear(row["wake"], row["pause_requested"])
            elif not self._draining:
                self._start(row)
        self._take_turns(waiting)

    def _start(self, row: dispatch.HeldLease) -> None:
        # Suspects start one at a time, so that the innocent ones get to make progress and clear themselves.
        suspect = row["takeovers"] >= SUSPECT
        if suspect and any(run.suspect and not run.driver.lease.progressed for run in self._held.values()):
            return
        driver = Driver(self._services, Lease(self._db, row["run_id"], row["lease_id"], self._heartbeat.is_fresh))
        self._held[row["lease_id"]] = _HeldRun(driver, asyncio.create_task(self._drive(driver)), suspect)

    def _take_turns(self, waiting: int) -> None:
        """When others queue, the runs that have had their slice, and got something done in it, make room."""
        due = time.monotonic() - self._settings.slice_seconds
        for run in [run for run in self._held.values() if run.started <= due and run.driver.lease.progressed][:waiting]:
            run.driver.hand_over()

    async def _drive(self, driver: Driver) -> None:
        lease = driver.lease
        try:
            await driver.drive()
        except LeaseLost:
            log.info("run_lost")
        except NotFound as error:
            log.info("run_lost")
            await self._give_up(lease, error)  # in case it was something other than the run that was missing
        except _ERRORS as error:
            log.exception("run_crashed")
            await self._give_up(lease, error)
        finally:
            lease.close()
            del self._held[lease.lease_id]
            self.nudge()

    async def _give_up(self, lease: Lease, error: BaseException) -> None:
        cause = self._settings.redact(f"Perdure itself failed on it: {error!r}")[:500]

        async def record(conn: Connection) -> None:
            await lift_timeout(conn)
            await rescue(conn, lease.run_id, lease.lease_id, cause, failed=True)

        try:
            await self._db.patiently(lambda: self._db.write(record))
        except Exception:
            log.exception("rescue_failed")
            await asyncio.sleep(REST_SECONDS)  # the job is still this worker's, and starts again
