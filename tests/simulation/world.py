"""One simulated run: real workers and real Postgres, among a model, a receiver and a person who follow a schedule."""

import asyncio
import contextlib
import json
import signal
import tempfile
from collections import Counter
from pathlib import Path

import psycopg
from aiohttp import web

from support.api import eventually
from support.endings import ENDED, assert_as_undisturbed, ending_of, events_of
from support.fleet import Fleet
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import Outside, call_tool, http_error
from support.site import in_process, quick_settings

from .schedule import Schedule

HINT = "Read the small print."
LEASE_SECONDS = 1
PULSE = """SELECT status, reason->>'code',
    EXISTS (SELECT FROM perdure.approvals WHERE run_id = r.id AND status = 'pending'),
    EXISTS (SELECT FROM perdure.items WHERE run_id = r.id AND status = 'failed')
    FROM perdure.runs r WHERE thread_id = %s"""


class Simulator:
    """Runs seeds one after another on one database."""

    @classmethod
    @contextlib.asynccontextmanager
    async def on(cls, database):
        self = cls()
        async with Outside() as self.outside:
            self.settings = quick_settings(database, self.outside) | {"lease_seconds": LEASE_SECONDS}
            async with in_process(self.settings, worker=False) as self.api:
                self.runs = 0
                self.calm, _ = await self._run(Schedule())
                assert self.calm.outcome["status"] == "succeeded"
                assert list(self.calm.actions.values()) == [1, 1, 1, 1]
                yield self

    async def check(self, seed, patch=None):
        """Raises AssertionError if a promise is broken. Returns the faults that fired."""
        schedule = Schedule.of(seed)
        ending, trial = await self._run(schedule, patch)
        claims = sum(e["type"] == "run.running" for e in events_of(self.settings["database_url"], trial.thread))
        most_lost = (claims - 1) * schedule.concurrency + trial.fired["model fault"]
        assert_as_undisturbed(ending, self.calm, most_lost=most_lost)
        return trial.fired

    async def _run(self, schedule, patch=None):
        self.runs += 1
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(self, Fleet(self.settings, Path(folder)), schedule, patch)
            try:
                async with trial.fleet, asyncio.timeout(120):
                    await trial.play()
            finally:
                trial.fleet.sql("DELETE FROM procrastinate_workers")
                await self.api.services.db.pool.check()
                await self.api.http.post(f"/v1/runs/{trial.thread}/cancel")  # if it is stuck, it ends here
                ending = await ending_of(self.api, self.outside, trial.thread)
            for worker in trial.fleet.started:
                assert "Traceback" not in worker.log, worker.log
        # How often steps reopen and the table is written depends on when the person retries.
        timeless = (event for event in ending.events.elements() if event[0].startswith("item.") and event[1] != "save")
        ending.events = Counter(timeless)
        ending.outcome["items"].pop(("save", "save"), None)
        ending.outcome.pop("result")  # the table's version; its content is compared
        return ending, trial


class Trial:
    def __init__(self, simulator, fleet, schedule, patch):
        self.api, self.outside, self.fleet = simulator.api, simulator.outside, fleet
        self.schedule, self.patch, self.thread = schedule, patch, f"run-{simulator.runs}"
        self.fired, self.requests, self.seen = Counter(), 0, set()
        self.worker, self.sleepers = None, set()

    def job(self):
        verify = {
            "tool": "http_request",
            "args": {"url": f"{self.outside.url}/has?key={{{{ idempotency_key }}}}"},
            "checks": ["output.body.found"],
        }
        ways = {"person": {}, "verify": {"verify": verify}, "idempotent": {"idempotent": True}}
        agent = {"id": "agent", "action": "Order a crate.", "strategy": "react", "tools": ["http_request"]}
        steps = EXTRACT | {"max_attempts": 2}, post(self.outside), agent, SAVE
        tools = granted("always", **ways[self.schedule.doubts_settled_by])
        return job(4, *steps, thread_id=self.thread, tools=tools, concurrency=self.schedule.concurrency)

    async def play(self):
        self.outside.script, self.outside.receiver = self.model, self.receiver
        await self.api.start(self.job())
        async with asyncio.TaskGroup() as self.tasks:
            keeping = self.tasks.create_task(self.keep_a_worker())
            await self.be_the_person()
            await self.until_nobody_sleeps()
            keeping.cancel()

    async def keep_a_worker(self):
        points = list(self.schedule.crash_points)
        while True:
            worker = self.worker = self.fleet.spawn(self.patch, crash_at=points.pop(0) if points else "")
            await eventually(lambda worker=worker: worker.dead or worker.frozen, 120)
            if worker.fired:
                self.fired["crash point, freeze" if worker.frozen else "crash point, kill"] += 1
            if worker.frozen:
                self.sleepers.add(worker)
                self.tasks.create_task(self.wake_after_take_over(worker))
            elif await worker.exit_code() == -signal.SIGKILL:
                await self.fleet.bury(worker)

    async def wake_after_take_over(self, worker):
        await eventually(lambda: not self.fleet.sql("SELECT 1 FROM procrastinate_workers WHERE id = %s", worker.id))
        await asyncio.sleep(self.schedule.thaw_seconds)
        # It may go on to meet its crash point, and freeze again.
        await eventually(lambda: worker.thaw() or worker.dead or "worker_taken_for_dead" in worker.log)
        worker.signal(signal.SIGTERM)
        await eventually(lambda: worker.thaw() or worker.dead)
        self.sleepers.remove(worker)

    async def until_nobody_sleeps(self):
        """A worker frozen in the very act of sending can still land its request. Nobody could know before it wakes."""
        await eventually(lambda: not self.sleepers and not self.worker.frozen)

    async def do(self, verb, body=None):
        """The database may be away, or the run may have moved on; the person will look again."""
        response = await self.api.http.post(f"/v1/runs/{self.thread}/{verb}", json=body)
        assert response.status_code in (200, 409, 503), response.text
        return response.is_success

    async def be_the_person(self):
        with psycopg.connect(self.fleet.settings["database_url"], autocommit=True) as conn:
            while True:
                status, reason, asked, failed = conn.execute(PULSE, [self.thread]).fetchone()
                may_act = self.schedule.eager_person or status not in ("queued", "running")
                if status == "paused":
                    assert reason in ("requested", "crash_loop")
                    await self.do("resume")
                elif asked and may_act:
                    await self.decide()
                elif failed and may_act:
                    self.fired["retry"] += await self.do("retry", {"step": "extract", "hint": HINT})
                    assert self.fired["retry"] <= 1, "An item has failed that does not in an undisturbed run."
                elif status in ENDED:
                    return
                await asyncio.sleep(0.03)

    async def decide(self):
        listed = await self.api.http.get(f"/v1/runs/{self.thread}/approvals?status=pending")
        for approval in listed.json().get("data", []):
            request, decision = approval["request"], {"decision": "reject" if approval["key"] == "n3" else "approve"}
            if approval["kind"] == "in_doubt":
                await self.until_nobody_sleeps()
                decision = {"decision": "done" if self.has(request["idempotency_key"]) else "redo"}
            elif approval["key"] == "n0":
                decision = {"decision": "edit", "args": request["args"] | {"json": {"key": "n0", "edited": True}}}
            self.fired[f"decision, {decision['decision']}"] += await self.do(f"approvals/{approval['id']}", decision)

    async def jolt(self):
        self.requests += 1
        if kind := dict(self.schedule.jolts).get(self.requests):
            self.fired[kind] += 1
            await asyncio.shield(self.tasks.create_task(self.strike(kind)))  # the request may be given up meanwhile

    async def strike(self, kind):
        if kind == "drop connections":
            self.fleet.drop_connections()
        elif kind.startswith("pause"):
            await self.do("pause")
            if kind == "pause and resume":
                await self.do("resume")
        else:
            self.worker.signal({"kill": signal.SIGKILL, "sigterm": signal.SIGTERM, "freeze": signal.SIGSTOP}[kind])

    def fault(self, request, kinds):
        first, _ = request not in self.seen, self.seen.add(request)
        return first and self.schedule.fault(request, kinds)

    async def model(self, asked):
        if status := self.fault(asked.text, [429, 500, 503, 200]):
            self.fired["model fault"] += 1
            self.outside.asked.remove(asked)  # which keeps only what is paid for
            await self.jolt()
            return http_error(status, "The server is overloaded.")
        await self.jolt()
        if asked.tools:
            return [
                call_tool("http_request", url=f"{self.outside.url}/stock"),
                call_tool("http_request", method="POST", url=f"{self.outside.url}/hook", json={"crates": 1}),
                call_tool("finish", text="Ordered."),
            ][sum(message["role"] == "tool" for message in asked.body["messages"])]
        cured_by = {1: "turned down", 2: HINT}.get(asked.number, "")
        return None if cured_by in asked.text else "No JSON."

    def has(self, key):
        return any(action.key == key for action in self.outside.actions)

    async def receiver(self, received):
        """Afterwards `outside.actions` holds just what took effect."""
        if received.path.startswith("/has"):
            await self.until_nobody_sleeps()
            self.fired["verify"] += 1
            return {"found": self.has(received.path.partition("=")[2])}
        fault = None
        if received.method == "POST":
            self.outside.received.remove(received)
            if "key" in received.body:  # the agent would take an error as news, and go another way
                fault = self.fault(json.dumps(received.body), ["refuses", "fails first", "fails afterwards"])
            repeated = self.schedule.doubts_settled_by == "idempotent" and self.has(received.key)
            if not repeated and fault not in ("refuses", "fails first"):
                self.outside.received.append(received)
        self.fired["receiver fault"] += bool(fault)
        await self.jolt()
        return web.Response(status=429 if fault == "refuses" else 500) if fault else None
