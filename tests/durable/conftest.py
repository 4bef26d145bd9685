import pytest


@pytest.fixture
async def api(launch):
    """Without a worker: those come from `fleet`."""
    return await launch(worker=False)
