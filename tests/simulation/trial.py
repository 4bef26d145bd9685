"""One seed played out: real workers and real Postgres, among a model, a receiver and a person who follow a schedule."""

import asyncio
import contextlib
import json
from collections import Counter

from aiohttp import web

from support.api import eventually
from support.outside import http_error

from .crew import Crew
from .parts import PARTS, UPLOADS
from .person import Person, Run


class Trial:
    def __init__(self, stage, fleet, thread, recipe, schedule, patch=None):
        self.stage, self.recipe, self.schedule, self._outside = stage, recipe, schedule, stage.outside
        self.fired, self.requests, self._seen, self._jolts = Counter(), 0, set(), dict(schedule.jolts)
        self.crew = Crew(fleet, schedule, self.fired, patch)
        self.person = Person(self, Run(thread, [recipe]))
        # A cancel asks about an action while its worker may still be sending it, which the person cannot know.
        self.may_land_late = set()
        self._in_peace = False

    async def play(self):
        """An undisturbed trial is left to the stage's own worker."""
        self._outside.script, self._outside.receiver = self._model, self._receiver
        for part in self.recipe.parts:
            for name, text in PARTS[part].files.items():
                UPLOADS[name] = await self.stage.api.upload(name, text.encode())
        job = self.recipe.job(self._outside.url, self.schedule.doubts_settled_by)
        await self.stage.api.start(
            job | {"thread_id": self.person.runs[0].thread, "concurrency": self.schedule.concurrency}
        )
        if self.schedule.seed is None:
            await self.person.see_it_through()
            return await self._until_no_batch_is_kept()
        async with asyncio.TaskGroup() as self._tasks:
            keeping = self._tasks.create_task(self.crew.keep_a_worker(self._tasks))
            await self.person.see_it_through()
            await self._until_no_batch_is_kept()
            await self.crew.until_nobody_sleeps()
            keeping.cancel()

    async def _until_no_batch_is_kept(self):
        """A batch outlives a run that is given up, and its files are deleted after the run has ended."""
        await eventually(lambda: not self.crew.fleet.sql("SELECT 1 FROM batches UNION ALL SELECT 1 FROM batch_lines"))

    async def take_note(self):
        self.actions = Counter(json.dumps(action.body, sort_keys=True) for action in self._outside.actions)
        self.paid_requests = len(self._outside.asked)
        self.billed_lines, self.files_left = +self._outside.billed, set(self._outside.files)
        self.batches_left, self.fired["batch"] = self._outside.out, len(self._outside.sent)
        await self.stage.api.services.db.pool.check()
        for run in self.person.runs:
            await self.person.take_note(run)

    async def clear_the_stage(self):
        outside = self._outside
        for kept in (outside.asked, outside.received, outside.billed, outside.files, outside.batches, outside.sent):
            kept.clear()
        self.crew.fleet.sql("DELETE FROM batch_lines; DELETE FROM batches")
        self.crew.fleet.sql("DELETE FROM procrastinate_workers WHERE %s", self.schedule.seed is not None)
        for run in self.crew.fleet.sql("SELECT thread_id FROM runs WHERE ended_at IS NULL"):  # which is stuck
            await self.stage.api.services.db.pool.check()
            await self.stage.api.control("cancel", thread=run["thread_id"])

    def story(self):
        """For the report of a failure."""
        statement = """SELECT thread_id, type, data FROM events e JOIN runs r ON r.id = e.run_id
            WHERE thread_id = ANY(%s) ORDER BY e.created_at, e.id"""
        events = self.crew.fleet.sql(statement, [run.thread for run in self.person.runs])
        return "\n".join([f"Fired: {dict(+self.fired)}", *(" ".join(map(str, e.values()))[:200] for e in events)])

    @property
    def has_upset_the_database(self):
        return any(self.fired[kind] for kind in ("drop connections", "freeze", "crash point, freeze"))

    @contextlib.contextmanager
    def database_in_peace(self):
        self._in_peace = True
        yield
        self._in_peace = False

    def follow(self, edit):
        """The first faults may all be spent by the time of an edit."""
        if edit.then_jolt:
            self._jolts[self.requests + 1] = edit.then_jolt
        if edit.then_crash:
            self.crew.crash_points.insert(0, edit.then_crash)
            self.crew.strike("kill")

    async def _arrive(self):
        self.requests += 1
        kind = self._jolts.get(self.requests)
        arriving = self._tasks.create_task(self._disturb(kind)) if self.schedule.seed is not None else asyncio.sleep(0)
        await asyncio.shield(arriving)  # the request may be given up meanwhile

    async def _disturb(self, kind):
        await self.person.hear_of_a_request()
        if kind is None or (kind == "drop connections" and self._in_peace):
            return
        self.fired[kind] += 1
        if not kind.startswith("pause"):
            return self.crew.strike(kind)
        run = self.person.wanted_runs[-1]
        for verb in kind.split(" and "):
            await self.person.do(run, verb, too_early=(404, 409))

    def _fault(self, request, kinds):
        first, _ = request not in self._seen, self._seen.add(request)
        return first and self.schedule.fault(request, kinds)

    async def _model(self, asked):
        if status := self._fault(asked.text.replace(self._outside.url, ""), [429, 500, 503, 200]):
            self.fired["model fault"] += 1
            self._outside.asked.remove(asked)  # which keeps only what is paid for
            await self._arrive()
            return http_error(status, "The server is overloaded.")
        await self._arrive()
        return self.recipe.answer(asked, self._outside.url)

    def has(self, key):
        return any(action.key == key for action in self._outside.actions)

    async def _receiver(self, received):
        """Afterwards `outside.actions` holds just what took effect."""
        if received.path.startswith("/has"):
            await self.crew.until_nobody_sleeps()
            self.fired["verify"] += 1
            return {"found": self.has(received.path.partition("=")[2])}
        fault = None
        if received.method == "POST":
            self._outside.received.remove(received)
            if "key" in received.body:  # the agent would take an error as news, and go another way
                fault = self._fault(json.dumps(received.body), ["refuses", "fails first", "fails afterwards"])
            repeated = self.schedule.doubts_settled_by == "idempotent" and self.has(received.key)
            if not repeated and received.key in self.may_land_late and self.has(received.key):
                self.may_land_late.remove(received.key)
                self.fired["landed after a cancel"] += (repeated := True)
            if not repeated and fault not in ("refuses", "fails first"):
                self._outside.received.append(received)
        self.fired["receiver fault"] += bool(fault)
        await self._arrive()
        return web.Response(status=429 if fault == "refuses" else 500) if fault else None
