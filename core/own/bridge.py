"""The way from a user's code, on its own loop and threads, to the item's attempt on the worker's loop.

A call that has crossed is finished, even if the node that made it is gone. Perdure's own interruptions are never
raised into the code, which might swallow it or cancel other branches over it: the call is held, and never returns.
"""

import asyncio
import contextlib
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from typing import Any, Generic, TypeVar

from ..spec.errors import Interruption, Waiting
from ..tools.runner import CodeStopped

T = TypeVar("T")
Order = TypeVar("Order")
Report = TypeVar("Report")

# Set around a tool of the user's own, which cannot end while a call inside it is held.
when_held: contextvars.ContextVar[Callable[[Interruption], None] | None] = contextvars.ContextVar("held", default=None)


def is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _uncancellable() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class Errand(Generic[Order, Report, T]):
    """A call whose middle the user's code does itself: the worker gives the order, and is told how it went."""

    def __init__(self) -> None:
        self.order: Future[Order | None] = _uncancellable()  # None if the answer has come without one
        self.answer: Future[T] = _uncancellable()
        self.blocks_a_loop = False
        self._report: Future[Report] = _uncancellable()
        self.answer.add_done_callback(lambda _: self.order.done() or self.order.set_result(None))

    @property
    def is_reported(self) -> bool:
        return self._report.done()

    def report(self, report: Report) -> None:
        """From any thread. The first report stands."""
        with contextlib.suppress(InvalidStateError):
            self._report.set_result(report)

    async def hand_out(self, order: Order) -> Report:
        self.order.set_result(order)
        return await asyncio.wrap_future(self._report)


class Bridge:
    def __init__(self) -> None:
        self.interruption: Interruption | None = None
        self.held: dict[Future[Any], object] = {}  # each with the task that made it
        self.changed = asyncio.Event()
        self.is_closed = False
        self._loop, self._context = asyncio.get_running_loop(), contextvars.copy_context()
        self._out: dict[Future[Any], asyncio.Task[None]] = {}

    # From the user's side.

    async def cross(self, task: object, work: Callable[[], Awaitable[T]]) -> T:
        return await asyncio.wrap_future(self._send(task, work, _uncancellable(), blocks_a_loop=False))

    def cross_blocking(self, task: object, work: Callable[[], Awaitable[T]]) -> T:
        return self._send(task, work, _uncancellable(), blocks_a_loop=is_on_a_loop()).result()

    def begin(
        self, task: object, errand: Errand[Any, Any, T], work: Callable[[], Awaitable[T]], *, blocking: bool
    ) -> None:
        """The caller then waits for the errand's order: on its thread, if `blocking`."""
        errand.blocks_a_loop = blocking and is_on_a_loop()
        self._send(task, work, errand.answer, blocks_a_loop=errand.blocks_a_loop)

    def post(self, action: Callable[[], object]) -> None:
        """Done in order with the calls, unless the bridge has closed by then."""
        with contextlib.suppress(RuntimeError):  # the worker has ended
            self._loop.call_soon_threadsafe(lambda: self.is_closed or action(), context=self._context)

    def _send(
        self, task: object, work: Callable[[], Awaitable[T]], answer: Future[T], *, blocks_a_loop: bool
    ) -> Future[T]:
        if self.is_closed:
            raise CodeStopped
        call = task, work, answer, blocks_a_loop, when_held.get()
        self._loop.call_soon_threadsafe(self._take, *call, context=self._context)
        return answer

    # On the worker's side.

    def _take(
        self,
        task: object,
        work: Callable[[], Awaitable[T]],
        answer: Future[T],
        blocks_a_loop: bool,
        on_hold: Callable[[Interruption], None] | None,
    ) -> None:
        async def see_through() -> None:
            try:
                answer.set_result(await work())
            except Exception as error:
                answer.set_exception(error)
            except Interruption as interruption:
                self.interrupt(interruption)
                self.held[answer] = task
                if on_hold:
                    on_hold(interruption)
                if blocks_a_loop:  # no other branch can go on meanwhile, nor any other item
                    self.is_closed = True
                    self._let_go()

        def landed(_: asyncio.Task[None]) -> None:
            del self._out[answer]
            self.changed.set()
            if not answer.done() and (self.is_closed or answer not in self.held):
                self.held.pop(answer, None)
                answer.set_exception(CodeStopped())

        if self.is_closed:
            return answer.set_exception(CodeStopped())
        self._out[answer] = asyncio.create_task(see_through())
        self._out[answer].add_done_callback(landed)

    def break_off(self, errand: Errand[Any, Any, Any]) -> None:
        """It ends as it would in a crash."""
        if errand.answer in self._out:
            self._out[errand.answer].cancel()

    def interrupt(self, interruption: Interruption) -> None:
        """A wait gives way to any other interruption, such as a pause or a lost lease."""
        if self.interruption is None or isinstance(self.interruption, Waiting):
            self.interruption = interruption

    @property
    def is_busy(self) -> bool:
        return bool(self._out)

    async def land(self) -> None:
        while self._out:
            await asyncio.wait(self._out.values())

    def close(self) -> None:
        self.is_closed = True
        for call in self._out.values():
            call.cancel()
        self._let_go()

    def _let_go(self) -> None:
        while self.held:
            self.held.popitem()[0].set_exception(CodeStopped())
