"""The person who started a job. They answer its questions truthfully, retry what fails, and make their edits."""

import asyncio
import contextlib
from dataclasses import dataclass, field

from support.api import eventually
from support.endings import ENDED, Ending, ending_of
from support.outside import Outside
from support.site import sql

from .edits import EDITS, PART_EDITS
from .recipe import HINT, STUBBORN, Recipe, corrected

PULSE = """SELECT status, reason, EXISTS (SELECT FROM approvals WHERE run_id = r.id AND status = 'pending') AS asks,
    (SELECT json_agg(json_build_array(step, key, error)) FROM items WHERE run_id = r.id AND status = 'failed') AS failed
    FROM runs r WHERE workspace = 'default' AND thread_id = %s"""
PAID = """SELECT step, key, hash FROM calls c JOIN runs r ON r.id = c.run_id
    WHERE workspace = 'default' AND thread_id = %s AND kind = 'model' AND NOT reused"""
REPLANS = "SELECT 1 FROM replans JOIN runs r ON r.id = run_id WHERE workspace = 'default' AND thread_id = %s AND open"
CLAIMS = """SELECT 1 FROM events e JOIN runs r ON r.id = e.run_id
    WHERE workspace = 'default' AND thread_id = %s AND type = 'run.running'"""


@dataclass
class Run:
    thread: str
    recipes: list[Recipe]  # each that it has had
    fate: str | None = None  # of one that is given up
    retries: int = 0
    nights: int = 0
    was_signalled: bool = False  # since its last night began
    discards_trials: bool = False
    reported_before_correction: set = field(default_factory=set)
    # Noted at the end, or before it is deleted:
    ending: Ending | None = None  # unless it was given up
    usage: dict | None = None
    paid: list = field(default_factory=list)
    claims: int = 0

    @property
    def recipe(self):
        return self.recipes[-1]

    def become(self, recipe):
        self.recipes.append(recipe)


class Person:
    def __init__(self, trial, first):
        self._trial, self._api, self._fired = trial, trial.stage.api, trial.fired
        self.runs, self.replans, self._edits = [first], 0, list(trial.schedule.edits)
        self.questions, self._deleted = 0, set()
        self._called, self._has_looked = asyncio.Event(), asyncio.Event()

    @property
    def wanted_runs(self):
        return [run for run in self.runs if not run.fate]

    @property
    def actions(self):
        return self._trial.stage.outside.actions

    async def _request(self, method, path, body=None, allowed=(409,)):
        """The database may be away, or the run may have moved on; the person will look again."""
        response = await self._api.http.request(method, f"/v1/runs/{path}".rstrip("/"), json=body)
        away = response.status_code == 503 and self._trial.has_upset_the_database
        assert response.is_success or away or response.status_code in allowed, (method, path, response.text)
        return response

    async def do(self, run, verb, body=None, *, method="POST", too_early=(409,)):
        return (await self._request(method, f"{run.thread}/{verb}", body, too_early)).is_success

    async def get(self, run, what):
        response = await self._request("GET", f"{run.thread}/{what}", allowed=())
        return response.json() if response.is_success else {}

    async def have_an_assistant(self, tool, run, **arguments):
        called = {"name": tool, "arguments": {"thread_id": run.thread, **arguments}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": called}
        response = await self._api.http.post("/mcp", json=body, headers={"Accept": "application/json"})
        is_done = response.is_success and not response.json()["result"].get("isError")
        assert is_done or self._trial.has_upset_the_database or "on trial" in response.text, response.text
        return is_done

    def job_of(self, recipe):
        return recipe.job(self._trial.stage.outside.url)

    def awaits_replan(self, run):
        return bool(self._sql(REPLANS, run))

    async def sees_succeeded(self, run, step_id):
        steps = (await self.get(run, "")).get("steps", [])
        return any(step["id"] == step_id and step["succeeded"] == step["total"] > 0 for step in steps)

    async def fork(self, run, recipe, changed):
        if (await self.get(run, "")).get("on_trial", True):  # its recipe is that of the decision to come
            return False
        thread, job = f"{self.runs[0].thread}-{len(self.runs)}", self.job_of(recipe)
        if done := await self.do(run, "fork", {"thread_id": thread} | {n: job[n] for n in changed}, too_early=()):
            self.runs.append(Run(thread, [recipe], nights=run.nights, was_signalled=run.was_signalled))
            self.replans += bool(recipe.changes)  # it may inherit an instruction that is still open
        return done

    async def try_out(self, run, recipe, change):
        """It is noted as soon as it has ended, since it goes when its thread is deleted."""
        with self._trial.database_in_peace():
            await self._api.services.db.pool.check()
            response = await self._request("POST", f"{run.thread}/tryouts", {"step": "extract", "change": change})
            if response.is_success:
                self.runs.append(tryout := Run(response.json()["id"], [recipe], fate="tryout"))
                await eventually(lambda: self._sql(PULSE, tryout)[0]["status"] in ENDED)
                assert (await self.get(run, f"tryouts/{tryout.thread}"))["fields"]["about"]["tried"]["wrong"]
                await self.take_note(tryout)
                self._deleted.add(tryout.thread)
        return response.is_success

    async def hear_of_a_request(self):
        """Holds it up while an edit that is due is made, unless the person is busy."""
        if self._edits and self._edits[0].at <= self._trial.requests:
            self._has_looked.clear()
            self._called.set()
            await _at_most(0.3, self._has_looked)

    async def see_it_through(self):
        is_done = False
        while not is_done or self._edits:
            self._called.clear()
            while self._edits and (is_done or self._edits[0].at <= self._trial.requests) and await self._edit():
                is_done = False
            self._has_looked.set()
            is_done = all([await self._attend_to(run) for run in self.runs if run.thread not in self._deleted])
            await _at_most(0 if is_done else 0.05, self._called)

    async def _edit(self):
        edit, runs = self._edits[0], self.wanted_runs
        if done := await (EDITS | PART_EDITS)[edit.kind][edit.variant](self, runs[edit.run % len(runs)]):
            self._fired[f"{edit.kind}, {edit.variant}"] += 1
            self._trial.follow(self._edits.pop(0))
        return done

    async def _attend_to(self, run):
        """Whether nothing is left to do about it."""
        (pulse,) = self._sql(PULSE, run)
        status = pulse["status"]
        may_act = self._trial.schedule.eager_person or status not in ("queued", "running")
        if run.fate and status not in ENDED:
            self._fired["cancel"] += await self.do(run, "cancel")
        elif status == "paused":
            assert pulse["reason"]["code"] in ("requested", "crash_loop"), pulse
            await self.do(run, "resume")
        elif pulse["asks"] and may_act:
            for approval in (await self.get(run, "approvals?status=pending")).get("data", []):
                await self._decide(run, approval)
        elif status == "waiting" and (pulse["reason"] or {}).get("code") == "signal":
            run.was_signalled = True  # also one whose answer is lost may have been taken
            self._fired["signal"] += await self.do(run, "signals", {"name": "closed"})
        elif run.fate == "delete":
            await self._delete(run)
        elif pulse["failed"] and may_act and not run.fate:
            await self._retry(run, pulse["failed"])
        else:
            return status in ENDED
        return False

    async def _retry(self, run, failed):
        complaint = f"An item has failed that does not in an undisturbed run: {failed}"
        assert [place for *place, _ in failed] == [["extract", STUBBORN]], complaint
        if await self.do(run, "retry", {"step": "extract", "hint": HINT}):
            self._fired["retry"] += 1
            run.retries += 1
        assert run.retries <= len({recipe.changes for recipe in run.recipes} | {frozenset()}), complaint

    async def _decide(self, run, approval):
        request, decision = approval["request"], {"decision": "approve"}
        body = request.get("args", {}).get("json", {})
        if approval["kind"] == "in_doubt":
            await self._trial.crew.until_nobody_sleeps()
            arrived = self._trial.has(request["idempotency_key"])
            decision = {"decision": "done" if arrived else "redo"}
            if not arrived and any(each.fate and each.thread == approval["thread_id"] for each in self.runs):
                self._trial.may_land_late.add(request["idempotency_key"])
        elif approval["kind"] == "pilot":
            decision = {"decision": "reject" if run.discards_trials else "approve"}
        elif "value" in request:  # a graph's interrupt
            decision = {"decision": "answer", "answer": f"Yes. {request['value']}"}
        elif body.get("key") == "n3":
            decision = {"decision": "reject"}
        elif body.get("key") == "n0":
            decision = {"decision": "edit", "args": request["args"] | {"json": body | {"edited": True}}}
        elif body.get("key") in run.reported_before_correction and body["about"] == corrected(body["key"]):
            assert "already_done" in request, f"The person was not told of the earlier action: {request}"
            self._fired["told of an earlier action"] += 1
        self._fired[f"decision, {decision['decision']}"] += await self.do(run, f"approvals/{approval['id']}", decision)

    async def _delete(self, run):
        with self._trial.database_in_peace():
            await self._api.services.db.pool.check()
            await self.take_note(run)
            if await self.do(run, "", method="DELETE"):
                self._deleted.add(run.thread)

    async def take_note(self, run):
        if run.thread not in self._deleted:
            run.ending = None if run.fate else await ending_of(self._api, Outside(), run.thread)
            shown = await self._api.run(run.thread)
            written_off = shown["total_usage"]["lost_calls"] - shown["usage"]["lost_calls"]  # in earlier revisions
            run.usage = shown["total_usage"] | {"unconfirmed_calls": shown["usage"]["unconfirmed_calls"] + written_off}
            run.paid, run.claims = self._sql(PAID, run), len(self._sql(CLAIMS, run))

    def _sql(self, statement, run):
        return sql(self._api.services.db.url, statement, run.thread, prepare=True)


async def _at_most(seconds, event):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
