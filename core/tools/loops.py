"""Event loops for users' steps. Each run at work has one to itself, so a node that blocks stalls no other run."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable
from functools import partial

from .runner import Runner

BLOCKED_SECONDS = 5


class Loops:
    """A loop is reused and stays open, since a client that the code keeps works only on the loop that made it."""

    def __init__(self) -> None:
        self._users: Counter[Runner] = Counter()  # has every loop, oldest first
        self._of_run: dict[int, Runner] = {}

    async def take(self, run_id: int) -> tuple[Runner, Callable[[], None]]:
        """The run's loop, and a function to call, from any thread, once the code has ended."""
        while (runner := self._of_run.get(run_id)) and not await runner.answers(BLOCKED_SECONDS):
            if self._of_run.get(run_id) is runner:  # the run's other items need not wait for it either
                del self._of_run[run_id]
        if run_id not in self._of_run:
            self._of_run[run_id] = next((each for each, users in self._users.items() if not users), None) or Runner()
        runner = self._of_run[run_id]
        runner.check_room()
        self._users[runner] += 1
        return runner, partial(self._give_back_soon, asyncio.get_running_loop(), run_id, runner)

    def _give_back_soon(self, loop: asyncio.AbstractEventLoop, run_id: int, runner: Runner) -> None:
        with contextlib.suppress(RuntimeError):  # the worker has ended
            loop.call_soon_threadsafe(self._give_back, run_id, runner)

    def _give_back(self, run_id: int, runner: Runner) -> None:
        self._users[runner] -= 1
        if not self._users[runner] and self._of_run.get(run_id) is runner:
            del self._of_run[run_id]

    def close(self) -> None:
        for runner in self._users:
            runner.close()
