"""Start-up: from settings to the services of a process."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import structlog
from pydantic import SecretStr

from ..core.models.catalog import BuiltIn, Catalog
from ..core.models.profiles import OPENAI
from ..core.services import Services
from ..core.spec.errors import Unavailable
from ..core.spec.jsons import digest
from ..core.spec.settings import ModelSettings, Settings
from ..core.store import dispatch, origin
from ..core.store.database import Database
from ..core.store.schema import migrate
from ..core.tools.builtin import BUILTIN
from ..core.tools.discovery import open_toolbox
from ..core.upgrades.without_cells import give_cells
from ..graphs.strategies import STRATEGIES
from .local.home import default_home
from .local.model import is_local, serve_local
from .local.postgres import ensure_postgres

LOCAL_CALL_TIMEOUT = 3600
WATCH_SECONDS = 5

log = structlog.get_logger()


def home_of(settings: Settings) -> Path:
    return (settings.home or default_home()).expanduser()


def database_url(settings: Settings) -> str:
    """Of a database that is up and migrated."""
    url = settings.database_url.get_secret_value() if settings.database_url else ensure_postgres(home_of(settings))
    migrate(url, lambda: _upgrade_runs(url, settings))
    return url


def _upgrade_runs(url: str, settings: Settings) -> None:
    with ThreadPoolExecutor(1) as apart:  # the caller may have an event loop
        apart.submit(asyncio.run, give_cells(url, settings)).result()


def model_server_queue(settings: Settings, model: str | None) -> str:
    """Where a run that `perdure run` left behind waits for a worker with the same model server."""
    if model and is_local(model):
        return "server:" + digest(model)
    own = settings.models.get(model or "", ModelSettings())
    return "server:" + digest((own.base_url or settings.openai_base_url or OPENAI).rstrip("/"))


def shared_queues(settings: Settings) -> list[str]:
    servers = {model_server_queue(settings, name) for name in (None, settings.model, *settings.models)}
    return [dispatch.ANY_WORKER, *sorted(servers)]


async def _keep_private_database_up(home: Path) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        with contextlib.suppress(Unavailable):
            if home.exists():  # noqa: ASYNC240  # one that was deleted is not made anew
                await asyncio.to_thread(ensure_postgres, home)


async def _warn_if_restored(db: Database) -> None:
    """The first look also notes where the database is, before it holds anything that a backup could take along."""
    with contextlib.suppress(psycopg.errors.DiskFull):  # a process must start all the same, and an action looks again
        if await db.read(origin.restore_noticed_at):
            log.warning("database_restored", effect="each action asks a person, until `perdure db accept-restore`")


@contextlib.asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    url = await asyncio.to_thread(database_url, settings)
    async with contextlib.AsyncExitStack() as stack:

        async def start_if_local(name: str) -> ModelSettings | None:
            if not is_local(name):
                return None
            wanted = settings.models.get(name, ModelSettings())
            starting = serve_local(name, home_of(settings), wanted.context_tokens or settings.context_tokens)
            server = await asyncio.to_thread(stack.enter_context, starting)
            return ModelSettings(
                base_url=server.base_url,
                api_key=SecretStr(server.api_key),
                context_tokens=server.context_tokens,
                max_in_flight=server.slots,
                output_tokens=wanted.output_tokens or 1024,
                call_timeout=wanted.call_timeout or settings.call_timeout or LOCAL_CALL_TIMEOUT,
                plans="tables" if name == "local" and "plans" not in wanted.model_fields_set else wanted.plans,
                params={"temperature": 0} | wanted.params,
            )

        if settings.database_url is None:
            stack.callback(asyncio.create_task(_keep_private_database_up(home_of(settings))).cancel)
        db = await stack.enter_async_context(Database(url, settings.pool_size))
        await _warn_if_restored(db)
        toolbox = await stack.enter_async_context(open_toolbox(settings, BUILTIN))
        models = Catalog(settings, db, BuiltIn(is_local, start_if_local))
        stack.push_async_callback(models.close)
        yield Services(settings, db, toolbox, STRATEGIES, models)


def collect_garbage_rarely() -> None:
    """For a process of our own. By default the collector walks all imports, and each item in flight many times."""
    gc.freeze()
    gc.set_threshold(20_000)
