"""A worker's sign of life. It has a thread and a connection of its own, so that a busy worker is not taken for dead."""

import threading
import time
from collections.abc import Callable

import psycopg
import structlog

from ...core.spec.jsons import Row
from ...core.spec.settings import Settings
from ...core.store import dispatch
from ...core.store.database import SESSION, connection_options
from ...core.store.disk import is_full_disk

STUCK_SECONDS = 60  # an event loop that is blocked for this long is as good as dead

log = structlog.get_logger()


def _now() -> float:
    """Goes on while the machine is suspended, which Linux's monotonic clock does not."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Heartbeat:
    def __init__(self, url: str, settings: Settings, worker_id: int, on_full_disk: Callable[[], object]) -> None:
        self.worker_id = worker_id
        self.pruned = False
        self._url, self._settings, self._on_full_disk = url, settings, on_full_disk
        self._beaten, self._loop_seen = _now(), time.monotonic()
        self._steady_from = 0.0
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def is_fresh(self) -> bool:
        """Whether no other worker can have taken over yet."""
        return not self.pruned and _now() - self._beaten < self._settings.lease_seconds

    def is_steady(self) -> bool:
        """Whether the database has been within reach for a whole lease, so that the others could show life too."""
        return self.is_fresh() and _now() >= self._steady_from

    def loop_is_alive(self) -> None:
        self._loop_seen = time.monotonic()

    def stop(self) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        while not self._stopped.is_set() and not self.pruned:
            try:
                with psycopg.Connection[Row].connect(self._url, **connection_options()) as conn:
                    conn.execute(SESSION + "; SET synchronous_commit = off")
                    self._beat_on(conn)
            except Exception as error:
                if is_full_disk(error):
                    self._on_full_disk()
                elif not isinstance(error, psycopg.Error):
                    log.exception("heartbeat_failed")
                self._steady_from = float("inf")
                self._stopped.wait(0.1)

    def _beat_on(self, conn: psycopg.Connection[Row]) -> None:
        while not self._stopped.is_set():
            sent = _now()
            if time.monotonic() - self._loop_seen < STUCK_SECONDS:
                if not dispatch.beat(conn, self.worker_id):
                    self.pruned = True
                    return
                if self._steady_from == float("inf") or not self.is_fresh():
                    self._steady_from = _now() + self._settings.lease_seconds
                self._beaten = sent
            self._stopped.wait(self._settings.heartbeat_seconds)
