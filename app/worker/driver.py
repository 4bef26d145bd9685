"""Drives one run under its lease, until it ends, pauses, waits or is handed on."""

import time

import structlog

from ...core.durable.active import ActiveRun
from ...core.durable.lease import Lease
from ...core.durable.meter import over_budget
from ...core.runs.own_code import lacking
from ...core.runs.snapshot import Snapshot, load_snapshot
from ...core.runs.status import come_to_rest
from ...core.services import Services
from ...core.spec.resources.runs import Usage
from ...core.spec.states import PAUSED, Stop
from ...core.store import dispatch, runs, usage
from ...core.store.database import Connection
from ...core.store.moves import run_moves
from ...core.store.records import RunRecord
from ...core.system import telemetry
from ...graphs.run import advance

HAND_OVER = Stop("queued")
CLOCK_SECONDS = 10
NO_CODE = "no_code"
PASS_ON_SECONDS = 2

log = structlog.get_logger()


class Driver:
    def __init__(self, services: Services, lease: Lease) -> None:
        self.lease = lease
        self.handing_over = False
        self._services = services
        self._run: ActiveRun | None = None
        self._heard_wake = 0
        self._clock_due = time.monotonic() + CLOCK_SECONDS

    def hear(self, wake: int, pause_requested: bool) -> None:
        """Take in what the worker's poll saw of the run's row."""
        run = self._run
        if run is None:
            return
        if time.monotonic() >= self._clock_due:  # the working time is otherwise saved only with a call
            self._clock_due = time.monotonic() + CLOCK_SECONDS
            run.meter.save_time()
        if pause_requested and wake >= run.seen_wake:
            run.signal.request(PAUSED)
        elif run.meter.out_of_time and wake == run.seen_wake and not run.record.accepted:
            run.signal.request(over_budget("max_seconds", run.meter.budget))
        elif self.handing_over:
            run.signal.request(HAND_OVER)
        elif wake > self._heard_wake:
            self._heard_wake = wake
            run.signal.notify()

    def hand_over(self) -> None:
        self.handing_over = True
        if self._run:
            self._run.signal.request(HAND_OVER)

    async def drive(self) -> None:
        await self.lease.open()
        while True:
            if (claimed := await self.lease.write("claim", self._claim)) is None:
                return
            snapshot, spent = claimed
            structlog.contextvars.bind_contextvars(thread_id=snapshot.run.thread_id)
            run = self._run = ActiveRun(self._services, self.lease, snapshot, spent)
            self.hear(snapshot.run.wake, snapshot.run.pause_requested)
            with telemetry.run_span(snapshot.run.thread_id):
                await advance(run)
            if stop := await self.lease.write("release", self._release, run):
                log.info("run_released", status=stop.status, reason=stop.code)
                return

    async def _claim(self, conn: Connection) -> tuple[Snapshot, Usage] | None:
        snapshot = await load_snapshot(conn, self.lease.run_id)
        if missing := lacking(snapshot, self._services.toolbox):
            return await self._leave_to_others(conn, snapshot.run, missing[0])
        if snapshot.run.status != "running":
            await run_moves.move(conn, snapshot.run.id, "running")
        return snapshot, (await usage.of_runs(conn, [snapshot.run.id]))[snapshot.run.id]

    async def _leave_to_others(self, conn: Connection, run: RunRecord, name: str) -> None:
        """To the workers that have the code. Two that each have a part of it pass the run slowly."""
        kind, _, own = name.partition(" ")
        broken = "".join(f" {source} did not load: {why}" for source, why in self._services.toolbox.broken.items())
        message = f"It waits for a worker that has the {kind} '{own}' among its `tools`.{broken}"
        again = (run.reason or {}).get("code") == NO_CODE
        log.warning("code_missing", thread_id=run.thread_id, name=name)
        if run.pause_requested:
            return await come_to_rest(conn, run.id, PAUSED)
        await come_to_rest(conn, run.id, Stop("queued", NO_CODE, message, PASS_ON_SECONDS if again else 0))
        await dispatch.reserve_for(conn, run.id, dispatch.code_queue(run.queue, name))

    async def _release(self, conn: Connection, run: ActiveRun) -> Stop | None:
        """Let go, unless a person has acted since the run last looked: no wake-up is lost."""
        record, stop = await runs.get(conn, run.record.id), run.signal.stop
        await runs.set_seconds(conn, record.id, run.meter.seconds)
        if stop is None or (record.wake != run.seen_wake and stop is not HAND_OVER):
            return None
        if stop is PAUSED and not record.pause_requested:
            return None
        if record.pause_requested and stop.status in ("queued", "waiting"):
            stop = PAUSED
        await come_to_rest(conn, record.id, stop)
        return stop
