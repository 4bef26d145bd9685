"""The workers of one trial: one at a time, each replaced when it dies or freezes."""

import asyncio
import signal

from support.api import eventually


class Crew:
    def __init__(self, fleet, schedule, fired, patch):
        self.fleet, self.crash_points = fleet, list(schedule.crash_points)
        self._thaw_seconds, self._fired, self._patch = schedule.thaw_seconds, fired, patch
        self._worker, self._sleepers = None, set()

    async def keep_a_worker(self, tasks):
        while True:
            point = self.crash_points.pop(0) if self.crash_points else ""
            worker = self._worker = self.fleet.spawn(self._patch, crash_at=point)
            await eventually(lambda worker=worker: worker.dead or worker.frozen, 120)
            if worker.fired:
                self._fired["crash point, freeze" if worker.frozen else "crash point, kill"] += 1
            if worker.frozen:
                self._sleepers.add(worker)
                tasks.create_task(self._wake_after_take_over(worker))
            elif await worker.exit_code() == -signal.SIGKILL:
                await self.fleet.bury(worker)

    async def _wake_after_take_over(self, worker):
        await eventually(lambda: not self.fleet.sql("SELECT 1 FROM procrastinate_workers WHERE id = %s", worker.id))
        await asyncio.sleep(self._thaw_seconds)
        # It may go on to meet its crash point, and freeze again.
        await eventually(lambda: worker.thaw() or worker.dead or "worker_taken_for_dead" in worker.log or not worker.id)
        worker.signal(signal.SIGTERM)
        await eventually(lambda: worker.thaw() or worker.dead)
        self._sleepers.remove(worker)

    async def until_nobody_sleeps(self):
        """A worker frozen in the very act of sending can still land its request. Nobody could know before it wakes."""
        await eventually(lambda: not self._sleepers and not (self._worker and self._worker.frozen))

    def strike(self, kind):
        if kind == "drop connections":
            self.fleet.drop_connections()
        else:
            self._worker.signal({"kill": signal.SIGKILL, "sigterm": signal.SIGTERM, "freeze": signal.SIGSTOP}[kind])
