import csv
import io

import pytest

from support.sources import sqlite_file


class Thread:
    """One job, as the people who keep it work with it."""

    def __init__(self, api, outside):
        self.api, self.outside = api, outside

    async def edit(self, *steps, status="succeeded", **changes):
        """The run at rest, and the requests that the edit paid for."""
        before = len(self.outside.asked)
        await self.api.control("edit", changes | ({"plan": {"steps": steps}} if steps else {}))
        return await self.api.rests(status), self.outside.asked[before:]

    async def patch(self, key, step="extract", thread="job", **edit):
        return await self.api.ok("PATCH", f"/v1/runs/{thread}/items", {"step": step, "key": key} | edit)

    async def table(self, step="extract", **query):
        response = await self.api.http.get("/v1/runs/job/table", params={"step": step} | query)
        return {
            row.pop("key"): row
            for row in csv.DictReader(io.StringIO(response.raise_for_status().content.decode("utf-8-sig")))
        }

    async def column(self, name, step="extract", **query):
        return {key: row[name] for key, row in (await self.table(step, **query)).items()}

    async def refusal(self, **changes):
        response = await self.api.http.post("/v1/runs/job/edit", json=changes)
        return response.status_code, response.json()["code"]


@pytest.fixture
def thread(api, outside):
    return Thread(api, outside)


@pytest.fixture
def crm(tmp_path):
    return sqlite_file(tmp_path / "crm.db")
