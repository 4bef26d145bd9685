"""Runs seeds one after another."""

import asyncio
import contextlib
import itertools
import os
import pickle
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from perdure.app.startup import shared_queues
from perdure.app.worker.worker import Worker
from perdure.core.spec.jsons import digest
from support.api import Api
from support.fleet import Fleet
from support.site import in_process, quick_settings

from . import promises
from .parts import PARTS, World
from .recipe import Recipe
from .schedule import Schedule
from .trial import Trial

MOST_SECONDS = 120
DISTURBED = {"lease_seconds": 1, "poll_seconds": 0.15, "heartbeat_seconds": 0.25}
UNDISTURBED = {"poll_seconds": 0.2, "heartbeat_seconds": 5}  # its worker is in this process


@dataclass
class Stage:
    settings: dict
    outside: World
    api: Api

    @classmethod
    @contextlib.asynccontextmanager
    async def on(cls, database, **settings):
        async with World() as outside:
            settings = quick_settings(database, outside) | settings
            async with in_process(_with_parts(settings, PARTS), worker=False) as api:
                yield cls(settings, outside, api)


def _with_parts(settings, parts):
    return settings | {name: value for part in parts for name, value in PARTS[part].settings.items()}


class Simulator:
    def __init__(self, disturbed, undisturbed, folder):
        self._disturbed, self._undisturbed, self._folder = disturbed, undisturbed, folder
        self._numbers = itertools.count(1)

    @classmethod
    @contextlib.asynccontextmanager
    async def on(cls, database, other_database, folder):
        """`folder` keeps what undisturbed runs left. Simulators may share it."""
        async with (
            Stage.on(database, **DISTURBED) as disturbed,
            Stage.on(other_database, **UNDISTURBED) as undisturbed,
        ):
            yield cls(disturbed, undisturbed, folder)

    async def check(self, schedule, patch=None):
        """Raises AssertionError if a promise is broken. Returns the faults and edits that fired."""
        async with self._played(self._disturbed, Recipe(frozenset(schedule.parts)), schedule, patch) as trial:
            await promises.check(trial, self.calm)
        return +trial.fired

    async def calm(self, recipe):
        kept = self._folder / digest([sorted(part) for part in astuple(recipe)], recipe.notes)
        if not kept.exists():
            services = self._undisturbed.api.services
            worker = Worker(services, shared_queues(services.settings))
            async with worker, self._played(self._undisturbed, recipe, Schedule()) as trial:
                assert trial.person.runs[0].ending.outcome["status"] == "succeeded"
                assert set(trial.actions.values()) == {1} and len(trial.actions) >= len(recipe.notes) - 1
            (draft := self._folder / str(os.getpid())).write_bytes(pickle.dumps(promises.Calm.of(trial)))
            draft.rename(kept)
        return pickle.loads(kept.read_bytes())

    @contextlib.asynccontextmanager
    async def _played(self, stage, recipe, schedule, patch=None):
        with tempfile.TemporaryDirectory() as folder:
            fleet = Fleet(_with_parts(stage.settings, recipe.parts), Path(folder))
            trial = Trial(stage, fleet, f"run-{next(self._numbers)}", recipe, schedule, patch)
            try:
                try:
                    async with fleet, asyncio.timeout(MOST_SECONDS):
                        await trial.play()
                finally:
                    for worker in fleet.started:
                        assert "Traceback" not in worker.log, worker.log
                await trial.take_note()
                yield trial
            except Exception as error:
                error.add_note(trial.story())
                raise
            finally:
                await trial.clear_the_stage()
