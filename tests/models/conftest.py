import contextlib

import pytest

from perdure.core.durable.batches import waves
from support.hosted import REASONER, Hosted
from support.site import in_process, quick_settings


@pytest.fixture
async def hosted():
    async with Hosted() as provider:
        yield provider


@pytest.fixture
async def use_hosted(database, hosted):
    """`await use_hosted(**model_settings)` starts Perdure with the stand-in's reasoning model."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(model=REASONER, worker=True, shared=None, **own):
            settings = quick_settings(database, hosted) | {"model": model, "models": {model: own}} | (shared or {})
            return await stack.enter_async_context(in_process(settings, worker=worker))

        yield start


@pytest.fixture(autouse=True)
def whole_batches(monkeypatch):
    """A run sends its lines once it rests. Otherwise a busy machine would decide how many a batch has."""
    monkeypatch.setattr(waves, "POLLS_OF_GATHERING", 100_000)
