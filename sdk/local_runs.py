"""Run a job in this process, from a script or a notebook."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import structlog

from ..app.cli.common import say
from ..app.cli.jobs import LocalJob, from_document, from_job_file
from ..app.cli.local_worker import check_model, pause, see_through, watch
from ..app.cli.progress import Bar, closing_lines
from ..app.cli.shortfalls import tell_shortfalls
from ..app.logs import configure_logs
from ..app.startup import open_services
from ..app.worker.worker import Worker
from ..core.control.submissions import Placement
from ..core.control.views import run_view
from ..core.services import Services
from ..core.spec.jsons import digest
from ..core.spec.settings import Settings, load_settings
from .fields import with_fields
from .frames import with_files
from .results import LocalRun, as_api_errors, in_own_loop

JobOrPath = Mapping[str, Any] | str | os.PathLike[str]


def run(
    job: JobOrPath, *, fresh: bool = False, progress: bool = True, settings: Mapping[str, Any] | None = None
) -> LocalRun:
    """Run a job until it has ended, is paused or waits for a person. It needs no server.

    The same call again continues the run, and after an edit pays only for what has changed. A job is known by its
    `thread_id`, or else by its goal, its inputs' names and the current folder. An interrupt pauses it. A job that is
    refused raises `ApiError`.

    Args:
        job: A job, or the path of a job file. An input may be a DataFrame, a list, or `{"rows": DataFrame, "key":
            COLUMN}`. A step's `fields` or `schema` may be a Pydantic class.
        fresh: Start over, and pay and act anew.
        progress: Show a bar, and a few lines at the start and the end.
        settings: They outrank perdure.toml and the environment.
    """
    work = _Work(job, settings, fresh=fresh, progress=progress)
    try:
        return work.outcome.result()
    except KeyboardInterrupt:
        work.stop.set()
        work.outcome.exception()  # the calls under way are paid for, so they land first
        raise


async def run_async(
    job: JobOrPath, *, fresh: bool = False, progress: bool = True, settings: Mapping[str, Any] | None = None
) -> LocalRun:
    """`run`, while your event loop goes on. Cancelling it pauses the run."""
    work = _Work(job, settings, fresh=fresh, progress=progress)
    outcome = asyncio.wrap_future(work.outcome)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        work.stop.set()
        await asyncio.wait([outcome])
        raise


def _local_job(job: JobOrPath, folder: Path) -> LocalJob:
    if not isinstance(job, Mapping):
        return from_job_file(Path(job))
    document = with_files(with_fields(dict(job)), folder)
    names = sorted(map(str, inputs)) if isinstance(inputs := document.get("inputs"), dict) else []
    goal = str(document.get("goal"))
    return from_document(document, Path(), "python " + digest(os.getcwd(), goal, names), goal)


class _Work:
    """The run's worker has a thread and an event loop of its own, so it makes no difference what the caller's does."""

    def __init__(self, job: JobOrPath, overrides: Mapping[str, Any] | None, *, fresh: bool, progress: bool) -> None:
        self._fresh = fresh
        self._bar = Bar("drawn" if progress else "silent")
        self._say = say if progress else lambda _: None
        self.stop = threading.Event()
        self.outcome: Future[LocalRun] = in_own_loop(lambda: self._work(job, overrides or {}))

    async def _work(self, job: JobOrPath, overrides: Mapping[str, Any]) -> LocalRun:
        with as_api_errors(), tempfile.TemporaryDirectory() as folder:
            settings = load_settings(overrides)
            local = _local_job(job, Path(folder))
            check_model(settings, local)
            _quiet_logs(settings)
            async with open_services(settings) as services:
                run_id = await see_through(services, local, self._until_rest, fresh=self._fresh, tell=self._say)
                view = await services.db.read(run_view, services, run_id)
                advice = await tell_shortfalls(services, run_id, view, self._say)
        self._say("\n".join(closing_lines(view) + advice))
        return LocalRun.of(view, run_id, settings)

    async def _until_rest(self, services: Services, worker: Worker, run_id: int, placement: Placement) -> bool:
        watching = asyncio.create_task(watch(services, worker, run_id, placement, self._bar, may_ask=False))
        while not watching.done() and not self.stop.is_set():
            await asyncio.wait([watching], timeout=0.1)
        stopped = watching.cancel()
        await asyncio.wait([watching])
        self._bar.hide()
        if stopped:
            await pause(services, run_id)
        else:
            watching.result()
        return not stopped


def _quiet_logs(settings: Settings) -> None:
    """The logging of the program that called is its own."""
    if not structlog.is_configured():
        configure_logs(settings, None if "log_level" in settings.model_fields_set else "error", of_libraries=False)
