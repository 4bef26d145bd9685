"""`perdure run`: its signals, the files that it saves, and its exit code."""

import asyncio
import signal
import sys
from pathlib import Path

from ...core.control.submissions import Placement
from ...core.control.views import run_view
from ...core.services import Services
from ...core.spec.errors import Invalid
from ...core.spec.jsons import show
from ...core.spec.settings import Settings
from ...core.store import files
from ..ops.traces import export_traces
from ..startup import collect_garbage_rarely, open_services
from ..worker.worker import Worker
from .common import printable, say
from .jobs import LocalJob
from .local_worker import check_model, pause, see_through, watch
from .progress import Bar, closing_lines
from .shortfalls import tell_shortfalls

EXIT_CODES = {"succeeded": 0, "failed": 1, "cancelled": 1, "partial": 3}
UNFINISHED = 4


async def run_job(settings: Settings, local: LocalJob, out: Path, *, fresh: bool, as_json: bool) -> int:
    if out.exists() and not out.is_dir():  # noqa: ASYNC240
        raise Invalid(f"-o {out} is a file. Name a folder.")
    export_traces()
    check_model(settings, local)
    async with open_services(settings) as services:
        collect_garbage_rarely()
        run_id = await see_through(services, local, _until_rest_or_signal, fresh=fresh)
        run = await services.db.read(run_view, services, run_id)
        advice = await tell_shortfalls(services, run_id, run, say)
        await _save_artifacts(services, run_id, out)
    say("\n".join(closing_lines(run) + advice))
    if as_json:
        print(run.model_dump_json(indent=2))
    elif run.result is not None and not run.artifacts:
        is_text = isinstance(run.result, dict) and list(run.result) == ["text"]
        print(printable(show(run.result["text"] if is_text else run.result)))
    return EXIT_CODES.get(run.status, UNFINISHED)


async def _until_rest_or_signal(services: Services, worker: Worker, run_id: int, placement: Placement) -> bool:
    """Ctrl-C pauses the run, and SIGTERM leaves it for another worker. A second signal ends the process at once."""
    bar, loop = Bar("drawn" if sys.stderr.isatty() else "lines"), asyncio.get_running_loop()
    watching = asyncio.create_task(watch(services, worker, run_id, placement, bar, may_ask=sys.stdin.isatty()))
    following = asyncio.create_task(bar.follow_local_model(services.models))
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        watching.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    await asyncio.wait([watching])
    following.cancel()
    bar.hide()
    if not received:
        watching.result()
        return True
    say("Stopping once the calls under way have landed. Ctrl-C again gives them up.")
    if signal.SIGINT in received:
        await pause(services, run_id)
    return False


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
