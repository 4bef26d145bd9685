"""`perdure run`: a worker for one run, with a progress bar."""

import asyncio
import contextlib
import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ...core.control import steer
from ...core.control.submit import Placement
from ...core.control.views import run_view
from ...core.services import Services
from ...core.spec.errors import Conflict, Invalid
from ...core.spec.job import Job
from ...core.spec.jsons import show
from ...core.spec.resources import Run
from ...core.spec.settings import Settings
from ...core.spec.states import ENDED
from ...core.store import files, runs
from ..local.model import is_local, require_extra
from ..ops.traces import export_traces
from ..ops.webhooks import sending_webhooks
from ..wiring import model_server_queue, open_services
from ..worker.worker import Worker
from .asking import ask_next
from .attaching import attach, is_behind
from .common import printable, say
from .gaps import tell_gaps
from .jobs import LocalJob
from .progress import Bar, closing_lines

EXIT_CODES = {"succeeded": 0, "failed": 1, "cancelled": 1, "partial": 3}
UNFINISHED = 4

Watcher = Callable[[Services, Worker, int, Placement], Awaitable[bool]]  # False if it was stopped before the run's rest


class Shows(Protocol):
    def show(self, run: Run) -> None: ...

    def hide(self) -> None: ...


async def run_job(settings: Settings, local: LocalJob, out: Path, *, fresh: bool, as_json: bool) -> int:
    if out.exists() and not out.is_dir():  # noqa: ASYNC240
        raise Invalid(f"-o {out} is a file. Name a folder.")
    export_traces()
    local = for_model(settings, local)
    async with open_services(settings) as services:
        gc.freeze()
        run_id = await see_through(services, local, _until_rest_or_signal, fresh=fresh)
        run = await services.db.read(run_view, services, run_id)
        advice = await tell_gaps(services, run_id, run, say)
        await _save_artifacts(services, run_id, out)
    say("\n".join(closing_lines(run) + advice))
    if as_json:
        print(run.model_dump_json(indent=2))
    elif run.result is not None and not run.artifacts:
        is_text = isinstance(run.result, dict) and list(run.result) == ["text"]
        print(printable(show(run.result["text"] if is_text else run.result)))
    return EXIT_CODES.get(run.status, UNFINISHED)


async def see_through(
    services: Services, local: LocalJob, until_rest: Watcher, *, fresh: bool, tell: Callable[[str], None] = say
) -> int:
    """Be the worker of the job's run. One that was left half-way is finished, then brought up to date."""
    queue = model_server_queue(services.settings, local.job.model or services.settings.model)
    async with Worker(services, []) as worker:
        while True:
            placement = Placement(queue, worker.id, local.name)
            run = await attach(services, local, placement, tell, fresh=fresh)
            behind = await services.db.read(is_behind, run)
            worker.nudge()
            async with sending_webhooks(services, run.id):
                rested = await until_rest(services, worker, run.id, placement)
            if not (
                rested and behind and (await services.db.read(runs.get, run.id)).status in ("succeeded", "partial")
            ):
                return run.id


def for_model(settings: Settings, local: LocalJob) -> LocalJob:
    return replace(local, job=_for_model(settings, local.job))


def _for_model(settings: Settings, job: Job) -> Job:
    """This process is the run's worker, so what it lacks can be told before there is a run."""
    name = job.model or settings.model
    if name is None or (job.plan and all(step.tool for step in job.plan.steps)):
        return job
    if is_local(name):
        require_extra()
        # It answers one call at a time, and an item's next call is quick only while its text is still cached.
        is_stated = "concurrency" in job.model_fields_set and job.concurrency != "auto"
        return job if is_stated else job.model_copy(update={"concurrency": 1})
    if not (settings.openai_api_key or settings.openai_base_url or name in settings.models):
        raise Invalid(f"The model '{name}' needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")
    return job


async def _until_rest_or_signal(services: Services, worker: Worker, run_id: int, placement: Placement) -> bool:
    """Ctrl-C pauses the run, and SIGTERM leaves it for another worker. A second signal ends the process at once."""
    bar, loop = Bar(), asyncio.get_running_loop()
    watching = asyncio.create_task(watch(services, worker, run_id, placement, bar, may_ask=sys.stdin.isatty()))
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        watching.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    await asyncio.wait([watching])
    bar.hide()
    if not received:
        watching.result()
        return True
    say("Stopping once the calls under way have landed. Ctrl-C again gives them up.")
    if signal.SIGINT in received:
        await pause(services, run_id)
    return False


async def pause(services: Services, run_id: int) -> None:
    with contextlib.suppress(Conflict):  # it has ended meanwhile
        async with services.db.transaction() as conn:
            await steer.pause(conn, await runs.get(conn, run_id, lock=True))


async def watch(
    services: Services, worker: Worker, run_id: int, placement: Placement, bar: Shows, *, may_ask: bool
) -> None:
    """Until the run has ended, is paused or waits for a person."""
    db, attached, told_of_batch = services.db, placement.attached_to, False
    while True:
        run = await db.patiently(lambda: db.read(run_view, services, run_id))
        if run.status in (*ENDED, "paused"):
            return
        if run.status == "waiting":
            bar.hide()
            for_signal = run.reason is not None and run.reason.code == "signal"
            if for_signal or not (may_ask and await ask_next(services, run_id)):
                return
            worker.nudge()
            continue
        # This process was suspended and has come back as a new worker, or `perdure resume` gave the run to any worker.
        let_go = run.status == "queued" and (await db.read(runs.get, run_id)).attached_to is None
        if worker.id != attached or let_go:
            attached = worker.id
            async with db.transaction() as conn:
                await steer.attach(conn, await runs.get(conn, run_id, lock=True), placement.queue, attached)
        is_out = run.status == "queued" and bool(run.batches) and all(batch.id for batch in run.batches)
        if is_out and not told_of_batch:
            told_of_batch = True
            bar.hide()
            say("The provider has the batch, and may take a day. Ctrl-C leaves, and this command comes back to it.")
        bar.show(run)
        settings = services.settings
        pause = 1 if run.reason and run.reason.code == "time" else settings.poll_seconds
        await asyncio.sleep(min(settings.batch_poll_seconds, 2) if is_out else pause)


async def _save_artifacts(services: Services, run_id: int, out: Path) -> None:
    for artifact in await services.db.read(files.artifacts, [run_id]):
        path, content = out / artifact["name"], await services.db.read(files.content, artifact["blob"])
        if content is None:
            say(f"{artifact['name']} is missing from the database.")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise Invalid(f"{path} cannot be written: {error.strerror}. The run is kept: choose another -o.") from None
        say(f"Saved {path}")
