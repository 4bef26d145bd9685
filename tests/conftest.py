"""Every test that needs one gets an empty database of its own, on one real PostgreSQL for the session."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

# Container images often forbid the bytecode cache. Each process that a test starts would then compile all it imports.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from perdure.app.local.postgres import SETTINGS, ensure_postgres, stop_postgres
from perdure.core.store.schema import migrate
from support.fleet import Fleet
from support.outside import Outside
from support.site import Processes, in_process, quick_settings

_numbers = itertools.count()


def pytest_configure():
    """No test may pick up the developer's own key or database."""
    for name in [name for name in os.environ if name.startswith(("PERDURE_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_"))]:
        del os.environ[name]
    os.environ["PERDURE_CONFIG"] = os.devnull


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server that holds a migrated template."""
    home = Path(tempfile.mkdtemp(prefix="perdure-tests-"))
    home.chmod(0o755)  # as root, PostgreSQL runs as nobody
    with mock.patch.dict(SETTINGS, fsync="off", full_page_writes="off"):  # no test cuts this machine's power
        url = ensure_postgres(home / "home")
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute("CREATE DATABASE migrated")
    migrate(make_conninfo(url, dbname="migrated"))
    yield url
    stop_postgres(home / "home")
    shutil.rmtree(home)


@pytest.fixture
def new_database(postgres):
    names = []

    def create(template="migrated"):
        names.append(f"test_{next(_numbers)}")
        with psycopg.connect(postgres, autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template}")
        return make_conninfo(postgres, dbname=names[-1])

    yield create
    with psycopg.connect(postgres, autocommit=True) as conn:
        for name in names:
            conn.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def database(new_database):
    return new_database()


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
async def processes(database, outside, tmp_path):
    started = Processes(quick_settings(database, outside) | {"lease_seconds": 1.5}, tmp_path)
    yield started
    await started.close()


@pytest.fixture
async def fleet(database, outside, tmp_path):
    async with Fleet(quick_settings(database, outside), tmp_path) as workers:
        yield workers
