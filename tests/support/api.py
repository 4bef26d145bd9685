"""The HTTP API as tests use it, in this process or over a socket."""

import asyncio
import inspect

import httpx2
import psycopg

from perdure.core.store.database import one

AT_REST = ("waiting", "paused", "succeeded", "partial", "failed", "cancelled")


async def eventually(look, seconds=60):
    """The first true result of looking at state that announces no change."""
    pause = 0.01
    async with asyncio.timeout(seconds):
        while True:
            found = look()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(pause := min(pause * 1.2, 0.1))


class Api:
    def __init__(self, http: httpx2.AsyncClient):
        self.http = http
        self.services = None  # if it is in this process

    async def ok(self, method, path, body=None, **options):
        response = await self.http.request(method, path, json=body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    async def start(self, job):
        return await self.ok("POST", "/v1/runs", job)

    async def upload(self, name, content):
        return (await self.ok("POST", "/v1/files", files={"file": (name, content)}))["id"]

    async def control(self, verb, body=None, thread="job"):
        return await self.ok("POST", f"/v1/runs/{thread}/{verb}", body)

    async def run(self, thread="job"):
        return await self.ok("GET", f"/v1/runs/{thread}")

    async def until(self, condition, thread="job"):
        async def look():
            run = await self.run(thread)
            return condition(run) and run

        return await eventually(look)

    async def _may_rest(self, thread):
        """A tenth of the cost of asking the API, which then has the last word."""
        statement = "SELECT bool_or(status = ANY(%s)) IS NOT false AS rests FROM runs WHERE thread_id = %s"
        try:
            return (await self.services.db.read(one, statement, list(AT_REST), thread))["rests"]
        except psycopg.Error:
            return True

    async def rests(self, status, thread="job"):
        if self.services:
            await eventually(lambda: self._may_rest(thread))
        run = await self.until(lambda run: run["status"] in AT_REST, thread)
        failed = await self.list("items", thread, status="failed") if run["status"] != status else []
        assert run["status"] == status, (run["status"], run["reason"], failed[:3])
        return run

    async def finish(self, job, status="succeeded"):
        return await self.rests(status, (await self.start(job))["thread_id"])

    async def list(self, what, thread="job", **query):
        rows = []
        while True:
            page = await self.ok("GET", f"/v1/runs/{thread}/{what}", params={"limit": 1000} | query)
            rows += page["data"]
            if page["next"] is None:
                return rows
            query["after"] = page["next"]

    async def outputs(self, step, thread="job"):
        return {item["key"]: item["output"] for item in await self.list("items", thread, step=step, status="succeeded")}

    async def pending(self, thread="job"):
        return await self.list("approvals", thread, status="pending")

    async def decide(self, approval, decision, **more):
        return await self.control(f"approvals/{approval['id']}", {"decision": decision} | more, approval["thread_id"])

    async def artifact(self, name, thread="job"):
        return (
            (await self.http.get(f"/v1/runs/{thread}/artifacts/{name}")).raise_for_status().content.decode("utf-8-sig")
        )


def step_of(run, step_id):
    return next((step for step in run["steps"] if step["id"] == step_id), {"succeeded": 0})
