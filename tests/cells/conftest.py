import pytest

from support.outside import fitting


class Table:
    """A run's table, as a reviewer works with it."""

    def __init__(self, api, outside):
        self.api, self.outside = api, outside

    async def patch(self, key, thread="job", step="extract", status="succeeded", **edit):
        await self.api.ok("PATCH", f"/v1/runs/{thread}/items", {"step": step, "key": key} | edit)
        return await self.api.rests(status, thread)

    async def item(self, key, thread="job", step="extract"):
        (found,) = await self.api.list("items", thread, step=step, key=key)
        return found

    async def fork(self, name, *steps, parent="job", **changes):
        """The run, and the requests that it paid for."""
        before = len(self.outside.asked)
        changes |= {"plan": {"steps": steps}} if steps else {}
        await self.api.control("fork", {"thread_id": name} | changes, parent)
        return await self.api.rests("succeeded", name), self.outside.asked[before:]

    def change_answers(self):
        """So that a cell which is asked for again shows it."""
        self.outside.script = lambda asked: fitting(asked.schema, "later")


@pytest.fixture
def table(api, outside):
    return Table(api, outside)
