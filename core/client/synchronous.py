"""The HTTP API for code that is not async."""

import contextlib
import functools
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal

from .asynchronous import AsyncClient

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate["Client", P], T]:
    def call(self: "Client", /, *args: P.args, **options: P.kwargs) -> T:
        return self._await(lambda: method(self._async, *args, **options))

    functools.update_wrapper(call, method)
    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    def call(self: "Client", /, *args: P.args, **options: P.kwargs) -> Iterator[T]:
        # If this generator is dropped half-way, the event loop closes the one that it reads from.
        source = method(self._async, *args, **options)
        while (found := self._await(lambda: anext(source, None))) is not None:
            yield found

    functools.update_wrapper(call, method)
    return call


class Client:
    """`AsyncClient` without `await`. Its requests run on a thread of its own, so it works in a notebook too."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        timeout: float = 600,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._async = AsyncClient(url, key=key, timeout=timeout, transport=transport)
        stack = contextlib.ExitStack()
        self._portal = stack.enter_context(start_blocking_portal())
        stack.callback(self._portal.call, self._async.close)
        self._close = weakref.finalize(self, stack.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def _await(self, operation: Callable[[], Awaitable[Any]]) -> Any:
        future = self._portal.start_task_soon(operation)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C it would go on, and hold up `close`

    upload = _blocking(AsyncClient.upload)
    start = _blocking(AsyncClient.start)
    get = _blocking(AsyncClient.get)
    list = _iterating(AsyncClient.list)
    items = _iterating(AsyncClient.items)
    table = _blocking(AsyncClient.table)
    save_table = _blocking(AsyncClient.save_table)
    diff = _blocking(AsyncClient.diff)
    score = _blocking(AsyncClient.score)
    audit = _blocking(AsyncClient.audit)
    get_audit = _blocking(AsyncClient.get_audit)
    audits = _iterating(AsyncClient.audits)
    give_gold = _blocking(AsyncClient.give_gold)
    reask = _blocking(AsyncClient.reask)
    try_out = _blocking(AsyncClient.try_out)
    get_tryout = _blocking(AsyncClient.get_tryout)
    adopt = _blocking(AsyncClient.adopt)
    query = _blocking(AsyncClient.query)
    ask = _blocking(AsyncClient.ask)
    follow = _iterating(AsyncClient.follow)
    wait = _blocking(AsyncClient.wait)
    pause = _blocking(AsyncClient.pause)
    resume = _blocking(AsyncClient.resume)
    cancel = _blocking(AsyncClient.cancel)
    retry = _blocking(AsyncClient.retry)
    replan = _blocking(AsyncClient.replan)
    edit = _blocking(AsyncClient.edit)
    preview_edit = _blocking(AsyncClient.preview_edit)
    revisions = _iterating(AsyncClient.revisions)
    job = _blocking(AsyncClient.job)
    held_files = _blocking(AsyncClient.held_files)
    cell_history = _iterating(AsyncClient.cell_history)
    take_corrections = _blocking(AsyncClient.take_corrections)
    fork = _blocking(AsyncClient.fork)
    delete = _blocking(AsyncClient.delete)
    correct = _blocking(AsyncClient.correct)
    entries = _blocking(AsyncClient.entries)
    review = _blocking(AsyncClient.review)
    approvals = _iterating(AsyncClient.approvals)
    decide = _blocking(AsyncClient.decide)
    signal = _blocking(AsyncClient.signal)
    tell = _blocking(AsyncClient.tell)
    transcript = _iterating(AsyncClient.transcript)
    download = _blocking(AsyncClient.download)
    schedule = _blocking(AsyncClient.schedule)
    schedule_thread = _blocking(AsyncClient.schedule_thread)
    schedules = _iterating(AsyncClient.schedules)
    scheduled_runs = _iterating(AsyncClient.scheduled_runs)
    run_schedule = _blocking(AsyncClient.run_schedule)
    delete_schedule = _blocking(AsyncClient.delete_schedule)
    memories = _iterating(AsyncClient.memories)
    delete_memory = _blocking(AsyncClient.delete_memory)
