"""Against a real provider, for a few cents. It runs only when LIVE_API_KEY and LIVE_MODEL are set."""

import asyncio
import os

import pytest

from support.api import eventually
from support.jobs import job
from support.site import in_process

LIVE = {name: os.environ.get(f"LIVE_{name}") for name in ("API_KEY", "MODEL", "BASE_URL", "TIER")}
DAY = 86_400
CRATES = {"id": "count", "action": "Say how many crates came in.", "for_each": "notes", "evidence": True}
CRATES |= {"fields": [{"name": "crates", "type": "integer"}], "on_failure": "continue"}
AGENT = {"id": "agent", "strategy": "react", "tools": ["find"], "fields": CRATES["fields"], "tier": "standard"}
AGENT |= {"action": "Search the source `notes` for the word 'gate3', and say how many crates came in there."}


@pytest.mark.skipif(not (LIVE["API_KEY"] and LIVE["MODEL"]), reason="LIVE_API_KEY and LIVE_MODEL are not set")
@pytest.mark.timeout(2 * DAY if LIVE["TIER"] else 600)
async def test_a_live_provider_extracts_with_evidence_and_drives_an_agent(database):
    settings = {"database_url": database, "model": LIVE["MODEL"], "batch_poll_seconds": 10}
    settings |= {"openai_api_key": LIVE["API_KEY"], "openai_base_url": LIVE["BASE_URL"]}
    notes = [{"id": f"n{n}", "text": f"At gate{n}, {n + 20} crates came in."} for n in range(6)]
    whole = job(0, CRATES, AGENT, inputs={"notes": {"items": notes}}, concurrency="auto", budget={"max_calls": 50})

    async with in_process(settings) as api:
        await api.start(whole | {"tier": LIVE["TIER"] or "standard"})

        async def at_rest():
            await asyncio.sleep(1)
            return (run := await api.run())["status"] not in ("queued", "running") and run

        run = await eventually(at_rest, 2 * DAY)

        print(run["usage"])  # to hold against the provider's bill
        assert run["status"] == "succeeded", (run["reason"], await api.list("items", status="failed"))
        assert await api.outputs("count") == {f"n{n}": {"crates": n + 20} for n in range(6)}
        assert await api.outputs("agent") == {"agent": {"crates": 23}}
