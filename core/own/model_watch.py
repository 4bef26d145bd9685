"""Any LangChain chat model that a user's code calls, on the user's side.

A callback sees each call begin and end. A recorded reply is handed in through LangChain's model cache.
"""

import asyncio
import contextlib
import copy
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    convert_to_openai_messages,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.outputs import ChatGeneration, Generation, LLMResult
from pydantic import BaseModel

from ..models.tokens import message_text, weigh, weigh_messages
from ..models.usage import Used
from ..spec.jsons import Row, digest, show
from .bridge import Errand
from .gate import OURS, Gate, Lookout
from .model_calls import Answered, ModelErrand, OwnRequest, Unanswered
from .session import Session, plain, running
from .tasks import Task

TOKENS_TO_WEIGHT = 1.15  # kept on the high side


@dataclass
class _WatchedCall:
    task: Task
    request: OwnRequest
    errand: ModelErrand = field(default_factory=Errand)
    recorded: Row | None = None
    was_looked_up: bool = False
    has_ended: bool = False


@dataclass
class _Batch:
    """The calls of one `generate`, which all begin before the first is looked up. Nearly always there is one."""

    size: int
    calls: list[_WatchedCall] = field(default_factory=list)

    @property
    def is_under_way(self) -> bool:
        return any(call.was_looked_up and not call.has_ended for call in self.calls)


_batch: ContextVar[_Batch | None] = ContextVar("perdure_model_calls", default=None)


class ModelWatch(BaseCallbackHandler):
    """For one invocation of the graph."""

    run_inline = raise_error = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore

    def __init__(self, session: Session, gate: Gate, lookout: Lookout) -> None:
        self._session, self._gate, self._lookout = session, gate, lookout
        self._open: dict[UUID, _WatchedCall] = {}
        cache = get_llm_cache()
        if not isinstance(cache, _Replays):
            set_llm_cache(_Replays(cache))

    def on_chat_model_start(
        self, serialized: Row, messages: list[list[BaseMessage]], *, run_id: UUID, **told: Any
    ) -> None:
        params, batch = told.get("invocation_params") or {}, _batch.get()
        if params.get("_type") == OURS or (batch and batch.is_under_way):  # or a model that wraps this one pays
            return
        if batch is None or len(batch.calls) == batch.size:
            batch = _Batch(told.get("batch_size", 1))
            _batch.set(batch)
        metadata = told.get("metadata") or {}
        call = _WatchedCall(self._session.tasks.current(metadata), _request(messages[0], params, metadata))
        self._open[run_id] = call
        batch.calls.append(call)
        never_made = partial(call.errand.report, Unanswered(maybe_billed=False))
        self._gate.hold(run_id, self._lookout.watch(run_id, partial(self._wait_for_order, call, batch), never_made))
        with contextlib.suppress(RuntimeError):  # no callback tells of a task that is cancelled just past the gate
            if task := asyncio.current_task():
                task.add_done_callback(lambda ended: ended.cancelled() and _give_up(call))

    def _wait_for_order(self, call: _WatchedCall, batch: _Batch) -> None:
        session, task, errand = self._session, call.task, call.errand
        work = partial(session.model_calls.see_through, task, call.request, errand)
        try:
            session.bridge.begin(task, errand, work, blocking=True)
            if not errand.order.result():
                call.recorded = errand.answer.result()
        except BaseException:
            batch.size = len(batch.calls)
            for each in batch.calls:
                each.errand.report(Unanswered(maybe_billed=False))
            raise

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: object) -> None:
        if call := self._open.pop(run_id, None):
            call.has_ended = True
            if call.recorded is None:
                generations = [each for each in response.generations[0] if isinstance(each, ChatGeneration)]
                reply = _reply(generations)
                call.errand.report(Answered(reply, _used(generations[0].message, call, reply), call.was_looked_up))
                self._gate.hold(run_id, call.errand.answer.result)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        if call := self._open.pop(run_id, None):
            call.has_ended = True
            call.errand.report(Unanswered(maybe_billed=not _was_refused(error)))

    def close(self) -> None:
        """The code has ended or been stopped, perhaps in the middle of a stream."""
        for call in list(self._open.values()):
            _give_up(call)


def _give_up(call: _WatchedCall) -> None:
    call.errand.report(Unanswered(maybe_billed=call.errand.order.done()))


def _was_refused(error: BaseException) -> bool:
    status = getattr(error, "status_code", None)
    return isinstance(status, int) and status >= 400


class _Replays(BaseCache):
    """LangChain has one cache for the process. Outside a step, the one that the user had set goes on working."""

    def __init__(self, other: BaseCache | None) -> None:
        self._other = other

    @property
    def _outside(self) -> BaseCache | None:
        return None if running.get(None) else self._other

    def lookup(self, prompt: str, llm_string: str) -> Sequence[Generation] | None:
        return self._outside.lookup(prompt, llm_string) if self._outside else _replay()

    async def alookup(self, prompt: str, llm_string: str) -> Sequence[Generation] | None:
        return await self._outside.alookup(prompt, llm_string) if self._outside else _replay()

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        if self._outside:
            self._outside.update(prompt, llm_string, return_val)

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        if self._outside:
            await self._outside.aupdate(prompt, llm_string, return_val)

    def clear(self, **kwargs: object) -> None:
        if self._other:
            self._other.clear(**kwargs)


def _replay() -> list[Generation] | None:
    batch = _batch.get()
    call = next((call for call in batch.calls if not call.was_looked_up), None) if batch else None
    if call is None:
        return None
    call.was_looked_up = True
    if call.recorded is None:
        return None
    return [
        ChatGeneration(message=messages_from_dict([each["message"]])[0], generation_info=each["info"])
        for each in copy.deepcopy(call.recorded["generations"])
    ]


def _request(messages: list[BaseMessage], params: Row, metadata: Row) -> OwnRequest:
    said, params = _said(messages), plain(params, fallback=_described)
    tools = params.get("tools")
    if isinstance(tools, list):  # some libraries keep them in a set
        params["tools"] = sorted(tools, key=show)
    model = metadata.get("ls_model_name") or params.get("_type") or "unknown"
    weight = weigh_messages(said) + weigh(show([tools, params.get("response_format")]))
    key = digest("own model", model, params, said)
    return OwnRequest(key, model, int(weight * TOKENS_TO_WEIGHT), metadata.get("ls_max_tokens"), bool(tools))


def _described(value: object) -> Any:
    """Without its address, which differs from process to process."""
    if isinstance(value, type) and issubclass(value, BaseModel):
        return value.model_json_schema()
    return getattr(value, "__qualname__", type(value).__qualname__)


def _said(messages: list[BaseMessage]) -> list[Row]:
    """What the model reads. Tool calls are numbered, since a graph may make up their ids at random."""
    numbers: dict[str | None, int] = {}
    said: list[Row] = []
    for message in messages:
        row: Row = {"role": getattr(message, "role", message.type), "content": message.content, "name": message.name}
        if isinstance(message, AIMessage):
            calls = (*message.tool_calls, *message.invalid_tool_calls)
            row["calls"] = [[numbers.setdefault(c["id"], len(numbers)), c["name"], c["args"]] for c in calls]
        elif isinstance(message, ToolMessage):
            row["answers"] = numbers.get(message.tool_call_id)
        said.append(row)
    return plain(said, fallback=_described)


def _reply(generations: list[ChatGeneration]) -> Row:
    """As the gateway journals a reply, for people to read, and whole, for a replay."""
    first = generations[0].message
    calls = first.tool_calls if isinstance(first, AIMessage) else []
    message = convert_to_openai_messages(AIMessage(str(first.text), tool_calls=calls))
    whole = [{"message": message_to_dict(each.message), "info": each.generation_info} for each in generations]
    finish = first.response_metadata.get("finish_reason")
    return plain({"message": message, "finish": finish, "generations": whole}, fallback=str)


def _used(message: BaseMessage, call: _WatchedCall, reply: Row) -> Used:
    usage = message.usage_metadata if isinstance(message, AIMessage) else None
    if not usage or not usage.get("input_tokens"):
        return Used(call.request.input_tokens, weigh(message_text(reply["message"])), reported=False)
    read, written = usage.get("input_token_details", {}), usage.get("output_token_details", {})
    return Used(
        usage["input_tokens"],
        usage["output_tokens"],
        cached=read.get("cache_read") or 0,
        cache_written=read.get("cache_creation") or 0,
        reasoning=written.get("reasoning") or 0,
    )
