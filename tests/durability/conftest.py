import pytest

from support.fleet import Fleet
from support.site import quick_settings


@pytest.fixture
async def api(launch):
    """Without a worker: those come from `fleet`."""
    return await launch(worker=False)


@pytest.fixture
async def fleet(database, outside, tmp_path):
    async with Fleet(quick_settings(database, outside), tmp_path) as workers:
        yield workers
