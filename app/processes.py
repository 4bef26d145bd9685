"""The long-lived processes: `perdure serve` and `perdure worker`."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import AsyncIterator, Iterator

import prometheus_client
import structlog
import uvicorn

from ..core.services import Services
from ..core.spec.errors import Invalid, Unavailable
from ..core.spec.settings import Settings
from ..core.store import keys
from .api.guard import is_loopback
from .api.server import create_app
from .local.model import is_local
from .ops.chores import doing_chores
from .ops.traces import export_traces
from .ops.webhooks import signers_of
from .startup import collect_garbage_rarely, open_services, shared_queues
from .worker.on_demand import work_until_idle
from .worker.worker import Worker

log = structlog.get_logger()


def _until_signalled() -> asyncio.Event:
    """The first signal asks for a clean stop. A second one ends the process at once, as a crash would."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        stopping.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    return stopping


@contextlib.asynccontextmanager
async def _working(services: Services) -> AsyncIterator[Worker]:
    settings = services.settings
    for source, why in services.toolbox.broken.items():
        log.warning("tools_not_loaded", source=source, cause=why)
    if settings.model and not is_local(settings.model):
        await services.models.get(settings.model)  # its imports would hold up the first run
    collect_garbage_rarely()
    async with doing_chores(services), Worker(services, shared_queues(settings)) as worker:
        log.info("worker_started", worker=worker.id)
        yield worker


def _prepare(settings: Settings) -> None:
    signers_of(settings)  # a wrong secret is refused now, also by a server that sends no webhooks itself
    export_traces()


@contextlib.contextmanager
def _binding(host: str, port: int, option: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OverflowError) as error:
        raise Unavailable(f"Cannot listen on {host}:{port}: {error}. Choose another {option}.") from None


async def work(settings: Settings, metrics_host: str, metrics_port: int | None, *, until_idle: bool = False) -> None:
    _prepare(settings)
    if metrics_port is not None:
        with _binding(metrics_host, metrics_port, "--metrics-port"):
            server, _ = prometheus_client.start_http_server(metrics_port, metrics_host)
        log.info("serving_metrics", url=f"http://{metrics_host}:{server.server_port}/metrics")
    async with open_services(settings) as services:
        stopping = _until_signalled()
        if until_idle:
            collect_garbage_rarely()
            return await work_until_idle(services, stopping)
        async with _working(services):
            await stopping.wait()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again before the worker has handed its runs on


def _listen(host: str, port: int) -> socket.socket:
    with _binding(host, port, "--port"):
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )


async def serve(settings: Settings, host: str, port: int, *, with_worker: bool) -> None:
    _prepare(settings)
    async with open_services(settings) as services, contextlib.AsyncExitStack() as stack:
        if not is_loopback(host) and not await services.db.read(keys.any_made):
            raise Invalid(
                f"Without an API key the server listens on loopback only, not on {host}. "
                "Make one first: perdure keys create NAME --role operator"
            )
        stopping = _until_signalled()
        worker = await stack.enter_async_context(_working(services)) if with_worker else None
        app = create_app(services, on_change=worker.nudge if worker else None)
        listener = stack.enter_context(_listen(host, port))
        # Open event streams would block the shutdown.
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stopping.set())
        log.info("listening", url=f"http://{host}:{listener.getsockname()[1]}")
        await stopping.wait()
        server.should_exit = True
        await serving
