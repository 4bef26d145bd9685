"""A run at the terminal: a bar while it works, and a few lines at its end."""

import asyncio
import time
from datetime import timedelta
from typing import Literal, NamedTuple

from tqdm.auto import tqdm

from ...core.models.catalog import Catalog
from ...core.spec.resources.runs import Run
from ...core.spec.states import ENDED
from .common import printable, say
from .output import amounts, change_lines, model_lines, notice_lines

LINE_EVERY = 30  # seconds, where there is no terminal to draw a bar on
ASK_EVERY = 2  # seconds, of the built-in model


class _Standing(NamedTuple):
    ended: int
    total: int
    words: str  # beside the bar


def _standing(run: Run) -> _Standing:
    total = sum(step.total for step in run.steps)
    done = sum(step.succeeded + step.skipped + step.rejected for step in run.steps)
    failed, waiting = sum(step.failed for step in run.steps), sum(step.waiting for step in run.steps)
    parts = [f"{done:,}/{total:,} done, {failed:,} failed" if run.plan else "planning", amounts(run.usage)]
    parts += [f"{waiting:,} waiting"] if waiting else []
    parts += [f"{timedelta(seconds=round(run.seconds_left))} left"] if run.seconds_left else []
    parts += [run.reason.message] if run.reason and run.status in ("queued", "running") else []
    return _Standing(done + failed, total, printable(" | ".join(parts)))


class Bar:
    """Drawn at a terminal or in a notebook. For a log it is a line now and then."""

    def __init__(self, kind: Literal["drawn", "lines", "silent"]) -> None:
        self._kind = kind
        self._drawn: tqdm | None = None
        self._next_line = time.monotonic() + LINE_EVERY
        self._activity: str | None = None

    async def follow_local_model(self, models: Catalog) -> None:
        """Until it is cancelled."""
        while not models.built_in_servers:  # noqa: ASYNC110
            await asyncio.sleep(ASK_EVERY)
        import httpx2  # slow to import

        from ..local.activity import activity_of

        async with httpx2.AsyncClient(timeout=None, trust_env=False) as http:
            while True:
                found = [await activity_of(server, http) for server in models.built_in_servers]
                self._activity = next(filter(None, found), None)
                await asyncio.sleep(ASK_EVERY)

    def show(self, run: Run) -> None:
        ended, total, words = _standing(run)
        words += f" | {self._activity}" if self._activity else ""
        if self._kind == "drawn":
            self._draw(ended, total, words)
        elif self._kind == "lines" and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + LINE_EVERY
            say(words)

    def _draw(self, ended: int, total: int, words: str) -> None:
        if self._drawn is None:
            self._drawn = tqdm(bar_format="{bar:20} {desc}", leave=False, dynamic_ncols=True)
        if (ended, words) != (self._drawn.n, getattr(self._drawn, "desc", None)):
            self._drawn.n, self._drawn.total = ended, total or 1
            self._drawn.set_description_str(words)

    def hide(self) -> None:
        if self._drawn is not None:
            self._drawn.close()
        self._drawn = None


def closing_lines(run: Run) -> list[str]:
    lines = [f"{run.thread_id}: {run.status}. {_standing(run).words}"]
    lines += [run.reason.message] if run.reason else []
    lines += [*change_lines(run), *notice_lines(run), *model_lines(run)]
    if run.status not in ENDED and (out := sum(batch.requests for batch in run.batches if batch.id)):
        lines.append(f"The provider goes on with {out:,} requests meanwhile. The same command collects them.")
    advice = {
        "waiting": f"It waits for a person: see `perdure status {run.thread_id}`, decide, then run this command again.",
        "paused": "The same command continues it.",
    }
    if run.reason and run.reason.code == "signal":
        advice["waiting"] = f"Send it with `perdure signal {run.thread_id}` and its name, then run this command again."
    return [*lines, advice[run.status]] if run.status in advice else lines
