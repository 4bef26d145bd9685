"""An answer that is already open tells a revoked key nothing more."""

import contextlib

import httpx2

from perdure.app.api import guard
from perdure.core.store import keys
from support.jobs import EXTRACT, job
from support.served import Served, new_key


async def test_the_streams_and_waits_of_a_revoked_key_end_and_those_of_another_go_on(launch, monkeypatch):
    monkeypatch.setattr(guard, "RECHECK_SECONDS", 0)
    api = await launch(worker=False)
    held = {name: {"x-api-key": await new_key(api, name)} for name in ("ann", "vic")}
    api.http.headers.update(held["ann"])
    await api.ok("POST", "/langgraph/threads", {"thread_id": "job"})
    turn = await api.ok("POST", "/langgraph/threads/job/runs", {"assistant_id": "perdure", "input": job(2, EXTRACT)})
    of_turn = f"/langgraph/threads/job/runs/{turn['run_id']}"
    paths = ["/v1/runs/job/events", f"{of_turn}/stream", f"{of_turn}/join"]

    async with contextlib.AsyncExitStack() as stack:
        url = (await stack.enter_async_context(Served(api.app))).url
        http = await stack.enter_async_context(httpx2.AsyncClient(base_url=url, trust_env=False, timeout=60))
        opened = {
            (name, path): await stack.enter_async_context(http.stream("GET", path, headers=headers))
            for name, headers in held.items()
            for path in paths
        }
        assert {response.status_code for response in opened.values()} == {200}
        await api.services.db.write(keys.revoke, "vic", "default")
        await launch()
        for (name, path), response in opened.items():
            heard = ""
            with contextlib.suppress(httpx2.RemoteProtocolError):
                async for text in response.aiter_text():
                    heard += text
            assert ('"status":"succeeded"' in heard) == (name == "ann"), (name, path, heard)
