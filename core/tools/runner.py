"""Runs users' code where it cannot hold up the worker."""

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any

from ..spec.errors import Failure, Invalid
from ..spec.tools import NotDone
from .flights import Flight, current_flight

TURNS_TO_SETTLE = 100  # of a loop; LangGraph takes several from a node's end until it is saved
MAX_THREADS = 2048


class CodeStopped(BaseException):
    """Unwinds code whose item has been parked or ended. Nothing that it does from here on is recorded."""


def _log_unless_stopped(loop: asyncio.AbstractEventLoop, report: dict[str, Any]) -> None:
    """Code that is stopped leaves tasks behind whose end nobody asks for, and that is no error."""
    if not isinstance(report.get("exception"), CodeStopped):
        loop.default_exception_handler(report)


class _DaemonThreads(concurrent.futures.ThreadPoolExecutor):
    """A thread for each call: one that hangs takes no place in a pool, and is not waited for at exit."""

    def __init__(self) -> None:
        super().__init__()
        self.unfinished: set[concurrent.futures.Future[Any]] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        flight = current_flight.get()
        for running in (self.unfinished, flight.parts) if flight else (self.unfinished,):
            running.add(future)
            future.add_done_callback(running.discard)
        threading.Thread(target=work, name="own-tool", daemon=True).start()
        return future


class Runner:
    """Runs one source's code, on threads and an event loop of its own.

    Code that blocks or exits harms only that source. Its tools share the loop, so they can share an async client.
    """

    def __init__(self) -> None:
        self._threads = _DaemonThreads()
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(self._threads)
        self._loop.set_exception_handler(_log_unless_stopped)
        self._closing = False
        threading.Thread(target=self._serve, name="own-tools-loop", daemon=True).start()

    def _serve(self) -> None:
        while not self._closing:
            with suppress(SystemExit, KeyboardInterrupt):  # from a task, these also end the loop
                self._loop.run_forever()
        self._loop.close()

    def close(self) -> None:
        def stop() -> None:
            self._closing = True
            self._loop.stop()

        self._loop.call_soon_threadsafe(stop)

    def start(self, work: Coroutine[Any, Any, Any], context: Context) -> concurrent.futures.Future[Any]:
        return context.run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def answers(self, seconds: float) -> bool:
        """Whether the loop gets through what is ready on it in that time, and through what that sets off."""

        async def take_turns() -> None:
            for _ in range(TURNS_TO_SETTLE):
                await asyncio.sleep(0)

        answer = asyncio.wrap_future(self.start(take_turns(), Context()))
        return bool((await asyncio.wait([answer], timeout=seconds))[0])

    def check_room(self) -> None:
        if len(self._threads.unfinished) >= MAX_THREADS:
            raise NotDone("tool_busy", f"{MAX_THREADS} calls of this module's tools have not returned. Do they hang?")

    async def call(self, function: Callable[[], Any], flight: Flight | None = None) -> Any:
        """The result of a sync or async function. Whatever it raises arrives as a `Failure`."""
        abandoned, flight = threading.Event(), flight or Flight()
        context = Context()  # an empty one, or a user's graph would take the run's own graph for its parent
        context.run(current_flight.set, flight)

        def start() -> Any:
            with _errors_as_failures():
                result = function()
                return result if inspect.isawaitable(result) else flight.land(result)

        async def finish(awaitable: Awaitable[Any]) -> Any:
            with _errors_as_failures(), flight.running():
                # A call that timed out while the loop was blocked must not begin to act afterwards.
                return None if abandoned.is_set() else flight.land(await awaitable)

        try:
            result = await asyncio.wrap_future(context.run(self._threads.submit, start))
            if not inspect.isawaitable(result):
                return result
            return await asyncio.wrap_future(self.start(finish(result), context))
        finally:
            abandoned.set()


@contextmanager
def _errors_as_failures() -> Iterator[None]:
    try:
        yield
    except Failure:
        raise
    except BaseException as error:
        raise Failure("tool", "tool_failed", str(error) if isinstance(error, Invalid) else described(error)) from error


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
