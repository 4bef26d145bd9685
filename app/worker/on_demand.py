"""A worker that is started when there is work and ends when there is none, for jobs that no server looks after.

A folder has at most one, by a file lock. The worker looks at the queue once more after it has let go of the lock, and
whoever queues work looks at the lock afterwards, so no run is left between the two.
"""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import psycopg
from filelock import FileLock, Timeout

from ...core.services import Services
from ...core.spec.jsons import digest
from ...core.store import dispatch
from ..ops.webhooks import sending_webhooks
from ..startup import home_of, shared_queues
from .worker import Worker

IDLE_POLLS = 50  # so that it is still there for the next edit of a conversation


def _linger_seconds(services: Services) -> float:
    return IDLE_POLLS * services.settings.poll_seconds


def _lock(services: Services) -> FileLock:
    folder = home_of(services.settings) / "workers"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    name = digest(os.getcwd(), services.db.url, shared_queues(services.settings))[:16]
    return FileLock(folder / f"{name}.lock", timeout=0)


async def _has_work(services: Services) -> bool:
    """A run that sleeps counts, and one that waits for a person does not."""
    queues = shared_queues(services.settings)
    for_code = [dispatch.code_queue(queue, name) for queue in queues for name in services.toolbox.versions]
    return await services.db.read(dispatch.any_job, [*queues, *for_code])


async def work_until_idle(services: Services, stopping: asyncio.Event) -> None:
    """Starts no schedule. Returns at once if the folder has such a worker already."""
    lock, is_wanted = _lock(services), True
    while is_wanted:
        try:
            lock.acquire(timeout=1)  # whoever looks at it holds it for a moment
        except Timeout:
            return
        try:
            async with sending_webhooks(services), Worker(services, shared_queues(services.settings)):
                await _until_idle(services, stopping)
        finally:
            lock.release()
        is_wanted = not stopping.is_set() and await _has_work(services)


async def _until_idle(services: Services, stopping: asyncio.Event) -> None:
    had_work, last_work = False, time.monotonic()
    while not stopping.is_set() and time.monotonic() - last_work < _linger_seconds(services):
        await asyncio.sleep(2 * services.settings.poll_seconds)
        try:
            had_work = await _has_work(services)
        except psycopg.Error:  # work outlasts an outage, unless its database has been deleted
            had_work = had_work and home_of(services.settings).exists()
        if had_work:
            last_work = time.monotonic()


class Summoner:
    def __init__(self, services: Services) -> None:
        self._services, self._lock = services, _lock(services)
        self._children: list[subprocess.Popen[bytes]] = []
        self._started = 0.0

    async def summon(self) -> None:
        """Start the folder's worker, if there is work and it is not there."""
        self._children = [child for child in self._children if child.poll() is None]
        if not await _has_work(self._services):
            return
        if time.monotonic() - self._started < _linger_seconds(self._services):  # the last may still be starting
            return
        try:
            with self._lock:
                pass
        except Timeout:
            return
        self._started = time.monotonic()
        self._children.append(_detached(Path(self._lock.lock_file).with_suffix(".log")))


def _detached(log: Path) -> subprocess.Popen[bytes]:
    # -P, or a file in the user's folder could take the place of an installed module.
    command = [sys.executable, "-P", "-m", "perdure.app.cli.main", "worker", "--until-idle"]
    with log.open("ab") as out:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True)
