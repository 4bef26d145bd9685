"""This process as the worker of one run, for `perdure run` and `perdure.sdk.run`."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable

from ...core.control import controls
from ...core.control.submissions import Placement
from ...core.control.views import run_view
from ...core.runs.snapshot import load_snapshot
from ...core.services import Services
from ...core.spec.errors import Conflict, Invalid
from ...core.spec.settings import Settings
from ...core.spec.states import ENDED
from ...core.store import runs
from ...core.store.records import DEFAULT_WORKSPACE
from ..local.model import is_local, require_local_extra
from ..ops.webhooks import sending_webhooks
from ..startup import model_server_queue, open_services
from ..worker.worker import Worker
from .common import say
from .inline_approvals import ask_next
from .job_thread import attach, is_behind
from .jobs import LocalJob
from .progress import Bar

Watcher = Callable[[Services, Worker, int, Placement], Awaitable[bool]]  # False if it was stopped before the run's rest


async def see_through(
    services: Services, local: LocalJob, until_rest: Watcher, *, fresh: bool, tell: Callable[[str], None] = say
) -> int:
    """The id of the thread, once it rests. One on an old reading of its connections is finished, then refreshed."""
    queue = model_server_queue(services.settings, local.job.model or services.settings.model)
    async with Worker(services, []) as worker:
        while True:
            placement = Placement(queue, worker.id, local.name)
            run, what = await services.db.write(attach, services, local, placement, fresh=fresh)
            tell(what)
            behind = await services.db.read(is_behind, run)
            worker.nudge()
            async with sending_webhooks(services, run.id):
                rested = await until_rest(services, worker, run.id, placement)
            if not (rested and behind):
                return run.id
            if (await services.db.read(runs.get, run.id)).status not in ("succeeded", "partial"):
                return run.id


async def work_on_thread(settings: Settings, thread_id: str) -> None:
    """Until it rests. Any other worker takes it over if this process ends first."""
    async with open_services(settings) as services, Worker(services, []) as worker:
        async with services.db.transaction() as conn:
            run = await runs.find(conn, DEFAULT_WORKSPACE, thread_id, lock=True)
            named = [step.spec.model for step in (await load_snapshot(conn, run.id)).top if step.spec.model]
            model = next(iter(named), run.job.model or settings.model)
            placement = Placement(model_server_queue(settings, model), worker.id)
            await controls.attach(conn, run, placement.queue, worker.id)
        worker.nudge()
        bar = Bar("drawn" if sys.stderr.isatty() else "lines")
        await watch(services, worker, run.id, placement, bar, may_ask=False)
        bar.hide()


def check_model(settings: Settings, local: LocalJob) -> None:
    """This process is the worker, so a missing key or extra is refused at once."""
    job = local.job
    name = job.model or settings.model
    if name is None or (job.plan and all(step.tool for step in job.plan.steps)):
        return
    if is_local(name):
        require_local_extra()
    elif not (settings.openai_api_key or settings.openai_base_url or name in settings.models):
        raise Invalid(f"The model '{name}' needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")


async def pause(services: Services, run_id: int) -> None:
    with contextlib.suppress(Conflict):  # it has ended meanwhile
        async with services.db.transaction() as conn:
            await controls.pause(conn, await runs.get(conn, run_id, lock=True))


async def watch(
    services: Services, worker: Worker, run_id: int, placement: Placement, bar: Bar, *, may_ask: bool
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
                await controls.attach(conn, await runs.get(conn, run_id, lock=True), placement.queue, attached)
        is_out = run.status == "queued" and bool(run.batches) and all(batch.id for batch in run.batches)
        if is_out and not told_of_batch:
            told_of_batch = True
            bar.hide()
            say("The provider has the batch, and may take a day. Ctrl-C leaves, and this command comes back to it.")
        bar.show(run)
        settings = services.settings
        seconds = 1 if run.reason and run.reason.code == "time" else settings.poll_seconds
        await asyncio.sleep(min(settings.batch_poll_seconds, 2) if is_out else seconds)
