"""Every test that needs one gets an empty database of its own, on one real PostgreSQL for the session."""

import contextlib
import gc
import os
import sys
from pathlib import Path

# Container images often forbid the bytecode cache. Each process that a test starts would then compile all it imports.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest
import structlog
import uvloop

from perdure.core.store.schema import migrate
from support.caches import read_once
from support.databases import TEMPLATE, Databases, keep_sessions
from support.fleet import Fleet
from support.outside import Outside
from support.scratch import forget_settings, hasty_postgres, set_fsync
from support.site import Processes, in_process, quick_settings
from support.tiers import is_slow


def pytest_configure():
    forget_settings()
    gc.set_threshold(20_000)
    read_once()
    keep_sessions()
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure([*structlog.get_config()["processors"][:-1], plain])  # a rich traceback takes seconds


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if is_slow(item.path.relative_to(Path(__file__).parent).as_posix(), item.fixturenames):
            item.add_marker("slow")


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}  # as the commands do


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that was imported


@pytest.fixture(scope="session")
def databases():
    with hasty_postgres() as url, contextlib.closing(Databases(url)) as server:
        migrate(server.create("template0", TEMPLATE))
        yield server


@pytest.fixture(scope="session")
def postgres(databases):
    """The URL of a server that holds a migrated template."""
    return databases.url


@pytest.fixture
def new_database(databases):
    """Makes databases that no test has used, for one that needs a second, an unmigrated one, or true statistics."""
    with contextlib.ExitStack() as stack:

        def create(template=TEMPLATE):
            stack.callback(databases.drop, url := databases.create(template))
            return url

        yield create


@pytest.fixture
def database(databases):
    with databases.lend() as url:
        yield url


@pytest.fixture
async def outside():
    async with Outside() as world:
        yield world


@pytest.fixture
async def launch(database, outside):
    """`await launch(**settings)` starts the API and a worker in this process."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(worker=True, **settings):
            site = in_process(quick_settings(database, outside) | settings, worker=worker)
            return await stack.enter_async_context(site)

        yield start


@pytest.fixture
async def api(launch):
    return await launch()


@pytest.fixture
async def processes(databases, database, outside, tmp_path):
    set_fsync(databases.admin, "on")  # or `perdure doctor` objects
    started = Processes(quick_settings(database, outside) | {"lease_seconds": 1.5}, tmp_path)
    yield started
    await started.close()
    set_fsync(databases.admin, "off")


@pytest.fixture
async def fleet(database, outside, tmp_path):
    async with Fleet(quick_settings(database, outside), tmp_path) as workers:
        yield workers
