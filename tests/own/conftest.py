from pathlib import Path

import pytest


@pytest.fixture
def source():
    return str(Path(__file__).with_name("graphs.py"))


@pytest.fixture
async def own(launch, source):
    """The API and a worker, with the steps of `graphs.py`."""
    return await launch(tools=[source])
