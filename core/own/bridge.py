"""The way from a user's code, on its own loop and threads, to the item's attempt on the worker's loop.

A call that has crossed is finished, even if the node that made it is gone. Perdure's own interruptions are never
raised into the code, which might swallow it or cancel other branches over it: the call is held, and never returns.
"""

import asyncio
import contextlib
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ..spec.errors import Interruption, Waiting

T = TypeVar("T")


class Stopped(BaseException):
    """Unwinds code whose item has been parked or ended. Nothing that it does from here on is recorded."""


class Bridge:
    def __init__(self) -> None:
        self.interruption: Interruption | None = None
        self.held: dict[Future[Any], object] = {}  # each with the task that made it
        self.changed = asyncio.Event()
        self.is_closed = False
        self._loop, self._context = asyncio.get_running_loop(), contextvars.copy_context()
        self._out: set[asyncio.Task[None]] = set()

    # From the user's side.

    async def cross(self, task: object, work: Callable[[], Awaitable[T]]) -> T:
        return await asyncio.wrap_future(self._send(task, work))

    def cross_blocking(self, task: object, work: Callable[[], Awaitable[T]]) -> T:
        return self._send(task, work, blocks_a_loop=asyncio._get_running_loop() is not None).result()

    def post(self, action: Callable[[], object]) -> None:
        """Done in order with the calls, unless the bridge has closed by then."""
        with contextlib.suppress(RuntimeError):  # the worker has ended
            self._loop.call_soon_threadsafe(lambda: self.is_closed or action(), context=self._context)

    def _send(self, task: object, work: Callable[[], Awaitable[T]], *, blocks_a_loop: bool = False) -> Future[T]:
        if self.is_closed:
            raise Stopped
        answer: Future[T] = Future()
        answer.set_running_or_notify_cancel()  # so that it cannot be cancelled
        self._loop.call_soon_threadsafe(self._begin, task, work, answer, blocks_a_loop, context=self._context)
        return answer

    # On the worker's side.

    def _begin(self, task: object, work: Callable[[], Awaitable[T]], answer: Future[T], blocks_a_loop: bool) -> None:
        async def see_through() -> None:
            try:
                answer.set_result(await work())
            except Exception as error:
                answer.set_exception(error)
            except Interruption as interruption:
                self.interrupt(interruption)
                self.held[answer] = task
                if blocks_a_loop:  # no other branch can go on meanwhile, nor any other item
                    self.is_closed = True
                    self._let_go()

        def landed(call: asyncio.Task[None]) -> None:
            self._out.discard(call)
            self.changed.set()
            if not answer.done() and (self.is_closed or answer not in self.held):
                self.held.pop(answer, None)
                answer.set_exception(Stopped())

        if self.is_closed:
            return answer.set_exception(Stopped())
        self._out.add(call := asyncio.create_task(see_through()))
        call.add_done_callback(landed)

    def interrupt(self, interruption: Interruption) -> None:
        """A wait gives way to any other interruption, such as a pause or a lost lease."""
        if self.interruption is None or isinstance(self.interruption, Waiting):
            self.interruption = interruption

    @property
    def is_busy(self) -> bool:
        return bool(self._out)

    async def land(self) -> None:
        while self._out:
            await asyncio.wait(self._out)

    def close(self) -> None:
        self.is_closed = True
        for call in self._out:
            call.cancel()
        self._let_go()

    def _let_go(self) -> None:
        while self.held:
            self.held.popitem()[0].set_exception(Stopped())
