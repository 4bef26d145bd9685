"""Where a LangChain callback can make the user's code wait for the worker.

A handler that runs inline shares its caller's context, but must not block an event loop. So there it only notes what
is to be waited for, and a gate that LangChain calls later does the waiting: on a thread, if the caller is async.
"""

import asyncio
import contextlib
from collections.abc import Callable
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from .bridge import is_on_a_loop

OURS = "perdure"  # marks a model or a tool that finds its own way to the attempt


class Gate(BaseCallbackHandler):
    raise_error = True
    ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore

    def __init__(self, same_as: "Gate | None" = None) -> None:
        self._waits: dict[UUID, Callable[[], object]] = same_as._waits if same_as else {}

    def hold(self, run_id: UUID, wait: Callable[[], object]) -> None:
        if is_on_a_loop():
            self._waits[run_id] = wait
        else:
            wait()

    def _pass(self, *_: object, run_id: UUID, **__: object) -> None:
        if wait := self._waits.pop(run_id, None):
            wait()

    @property
    def _is_open(self) -> bool:
        """Saves a thread for each event."""
        return not self._waits

    ignore_llm = ignore_chat_model = ignore_chain = ignore_agent = _is_open  # pyright: ignore
    on_chat_model_start = on_llm_end = on_chain_end = on_chain_error = _pass  # pyright: ignore
    on_tool_start = on_tool_end = on_tool_error = _pass  # pyright: ignore


class Lookout(BaseCallbackHandler):
    """Waits beside a model call at the gate, since no callback tells of a caller that is cancelled there."""

    ignore_llm = ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore

    def __init__(self) -> None:
        self._passages: dict[UUID, asyncio.Future[None]] = {}

    def watch(self, run_id: UUID, wait: Callable[[], object], give_up: Callable[[], None]) -> Callable[[], object]:
        """Returns the wait for the gate to hold."""
        if not is_on_a_loop():
            return wait
        loop = asyncio.get_running_loop()
        passage = self._passages[run_id] = loop.create_future()
        passage.add_done_callback(lambda _: passage.cancelled() and give_up())

        def wait_and_tell() -> None:
            try:
                wait()
            finally:
                with contextlib.suppress(RuntimeError):  # the loop has been closed
                    loop.call_soon_threadsafe(lambda: passage.done() or passage.set_result(None))

        return wait_and_tell

    async def on_chat_model_start(self, *_: object, run_id: UUID, **__: object) -> None:  # pyright: ignore
        passage = self._passages.pop(run_id, None)
        if passage and passage.get_loop() is asyncio.get_running_loop():  # else the call blocks, and is not cancelled
            await passage

    @property
    def ignore_chat_model(self) -> bool:
        """Saves a blocking call the loop that LangChain would start for this handler."""
        return not self._passages
