"""Perdure and its peers behind one interface: hand over a load, and wait for its end."""

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import httpx2
import psycopg

from .rig import PERDURE, Process, Rig, Trial, until
from .workload import WARM_UP, Load, Row

CONTENDERS = ("perdure", "loop", "loop-aiohttp", "langgraph", "langgraph-semaphore", "dbos")


class Perdure:
    """`perdure serve` with its default settings, driven over HTTP."""

    def __init__(self, trial: Trial, *options: str, **settings: object) -> None:
        self.trial = trial
        settings = {"database_url": trial.url, "http_allow": "127.0.0.1"} | settings
        self.process = trial.spawn(PERDURE, "serve", "--port", "0", *options, **settings)
        self._http = httpx2.Client(base_url=self.process.logged("listening")["url"], timeout=300, trust_env=False)

    def add_workers(self, count: int, **settings: object) -> dict[int, Process]:
        started = [self.trial.spawn(PERDURE, "worker", database_url=self.trial.url, **settings) for _ in range(count)]
        return {worker.logged("worker_started")["worker"]: worker for worker in started}

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self._http.request(method, f"/v1{path}", **options)
        if not response.is_success:
            raise RuntimeError(f"{method} {path}: {response.text}")
        return response.json() if response.content else None

    def begin(self, load: Load, source: Row | None = None) -> None:
        """For a run that exists, this changes nothing."""
        self.call("POST", "/runs", json=load.job(source))

    def at_rest(self, thread_id: str) -> Row:
        def look() -> Row | None:
            run = self.call("GET", f"/runs/{thread_id}")
            return None if run["status"] in ("queued", "running") else run

        return until(look)

    def expect(self, thread_id: str, status: str) -> None:
        """Wait for the run's rest. The table is asked, since a status with many steps would cost the server CPU."""
        sql = "SELECT status, reason FROM perdure.runs WHERE thread_id = %s"
        with psycopg.connect(self.trial.url, autocommit=True) as conn:
            while (found := conn.execute(sql, [thread_id]).fetchall()[0])[0] in ("queued", "running"):
                self.process.check()
                time.sleep(0.02)
        if found[0] != status:
            failed = self.call("GET", f"/runs/{thread_id}/items", params={"status": "failed", "limit": 1})["data"]
            raise RuntimeError(f"The run {thread_id} is {found}: {failed}")

    def run_through(self, job: Row, status: str = "succeeded") -> None:
        self.call("POST", "/runs", json=job)
        self.expect(job["thread_id"], status)

    def finish(self, load: Load) -> None:
        run = self.at_rest(load.name)
        if (run["status"], run["steps"][0]["succeeded"]) != ("succeeded", load.count):
            raise RuntimeError(f"The run is {run['status']}: {run['reason']}")


class Peer:
    def __init__(self, trial: Trial, name: str) -> None:
        self.trial = trial
        self.process = trial.spawn(sys.executable, "-m", f"{__package__}.peers", name, trial.url)

    def begin(self, load: Load) -> None:
        print(json.dumps(dataclasses.asdict(load)), file=self.process.popen.stdin, flush=True)

    def finish(self, load: Load) -> None:
        self.process.logged(f"{load.name} done")


def start(trial: Trial, name: str) -> Perdure | Peer:
    return Perdure(trial) if name == "perdure" else Peer(trial, name)


@contextlib.contextmanager
def warmed_up(rig: Rig, name: str) -> Iterator[Perdure | Peer]:
    """A new process that has done one small job, so that imports, tables and connections are left out for all."""
    with rig.trial("migrated" if name == "perdure" else "template0") as trial:
        contender = start(trial, name)
        rig.script(0)
        contender.begin(WARM_UP)
        contender.finish(WARM_UP)
        yield contender


@contextlib.contextmanager
def perdure_warmed_up(rig: Rig, **settings: object) -> Iterator[Perdure]:
    with rig.trial() as trial:
        perdure = Perdure(trial, **settings)
        rig.script(0)
        perdure.run_through(WARM_UP.job())
        yield perdure


def timed(contender: Perdure | Peer, load: Load) -> Row:
    """From handing the load over until the contender says that it is done."""
    trial = contender.trial
    trial.rig.script(load.typical_latency)
    with trial.metered() as used:
        contender.begin(load)
        trial.wait("answered", load.count)  # only then is it asked, which would cost it CPU
        contender.finish(load)
    if (asked := trial.rig.count("asked")) != load.count:
        raise RuntimeError(f"{load.count} items took {asked} calls.")
    return used
