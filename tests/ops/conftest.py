import contextlib

import pytest

from perdure.app.ops.chores import doing_chores


@pytest.fixture
async def operate(launch):
    """`launch`, with the chores of a long-lived worker."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(**settings):
            api = await launch(**settings)
            await stack.enter_async_context(doing_chores(api.services))
            return api

        yield start
