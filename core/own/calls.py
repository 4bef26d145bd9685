"""The model calls and tool calls of a user's code, on the worker's side. Each occurrence is made once."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from ..context.inbox import Inbox, as_told
from ..durable.attempt import Attempt
from ..models.requests import Message, Request, user
from ..spec.errors import Failure, Rejected
from ..spec.jsons import Row, digest
from ..spec.tools import Args
from ..store.entries import Chosen, ToolReturned
from .occurrences import Occurrences
from .tasks import Task

CUT_OFFS = 2  # each doubles the output cap


class Calls:
    def __init__(self, attempt: Attempt, occurrences: Occurrences) -> None:
        self._attempt, self._occurrences = attempt, occurrences
        self._made: dict[tuple[str, int], asyncio.Task[Any]] = {}
        self._failed: set[tuple[str, str, int]] = set()
        self._read_at: dict[int, int] = {}  # by a steering message's id, its position in the conversation
        for claim in occurrences.claims:
            self._read_at |= dict(claim.get("told", ()))
            if "acts" in claim and all(isinstance(each, ToolReturned) for each in attempt.journal.peek(claim["of"])):
                attempt.ledger.beside.add(tuple(claim["acts"]))

    def start_over(self) -> None:
        """For a new invocation of the graph, whose nodes must be given their recorded failures again."""
        self._failed.clear()

    async def close(self) -> None:
        for call in self._made.values():
            call.cancel()
        await asyncio.gather(*self._made.values(), return_exceptions=True)

    async def _next(self, task: Task, request: str, make: Callable[[int], Awaitable[Any]]) -> Any:
        """A node that LangGraph retries gets back what succeeded, and a new try of what failed."""
        while True:
            nth = task.count(request)
            try:
                return await make(nth)
            except Failure:
                if (task.name, request, nth) not in self._failed:
                    self._failed.add((task.name, request, nth))
                    raise

    def _once(self, request: str, number: int, work: Callable[[], Any]) -> asyncio.Task[Any]:
        if (request, number) not in self._made:
            self._made[request, number] = asyncio.create_task(work())
        return self._made[request, number]

    async def ask(self, task: Task, request: Request) -> Message:
        key = self._attempt.hash_of(request)

        async def told(earlier: Row | None) -> Row:
            return await self._listen(request, earlier) if request.tools else {}

        async def make(nth: int) -> Message:
            claim = await self._occurrences.claim(key, task.name, nth, is_turn=bool(request.tools), details=told)
            return await self._once(key, claim["n"], lambda: self._ask(request, claim))

        return await self._next(task, key, make)

    async def _listen(self, request: Request, earlier: Row | None) -> Row:
        """Which steering messages this turn is shown: all so far, or in a fork those that the parent's turn had."""
        if earlier and not earlier.get("told"):
            return {}
        places = dict(earlier["told"]) if earlier else None
        sent = await Inbox(self._attempt).unread()
        heard = [each for each in sent if places is None or each["id"] in places]
        if new := [each for each in heard if each["id"] not in self._read_at]:
            self._read_at |= {each["id"]: (places or {}).get(each["id"], len(request.messages)) for each in new}
            self._attempt.journal.put("message", digest("message", new), Chosen({"messages": new}))
        return {"told": [[each["id"], (places or self._read_at)[each["id"]]] for each in heard]} if heard else {}

    async def _ask(self, request: Request, claim: Row) -> Message:
        messages = list(request.messages)
        if "told" in claim:
            texts = {each["id"]: each["text"] for each in await Inbox(self._attempt).unread()}
            for message_id, place in reversed(claim["told"]):
                while place < len(messages) and messages[place]["role"] in ("tool", "system"):
                    place += 1  # a call's results must follow it
                messages.insert(place, user(as_told(texts[message_id])))
        request = replace(request, messages=messages, occurrence=claim["n"])
        while True:
            try:
                return await self._attempt.ask(request)
            except Failure as failure:
                if failure.code != "cut_off" or request.cut_offs == CUT_OFFS:
                    raise
                request = replace(request, cut_offs=request.cut_offs + 1)

    async def recall(self, task: Task, request: str, work: Callable[[], Awaitable[Row]]) -> Row:
        """What the work gave when this node first came here in this attempt."""

        async def outcome(_: Row | None) -> Row:
            return {"outcome": await work()}

        nth = task.count(request)
        return (await self._occurrences.claim(request, task.name, nth, inherits=False, details=outcome))["outcome"]

    async def use(self, task: Task, name: str, args: Args) -> Any:
        attempt, occurrences = self._attempt, self._occurrences
        is_wait = attempt.is_wait(name)
        key = digest("wait", args.get("signal")) if is_wait else digest("tool", name, args)

        async def first_until(_: Row | None) -> Row:  # a node that starts over may work it out from a later clock
            return {"args": args} if "until" in args else {}

        async def action(_: Row | None) -> Row:
            return {"acts": [name, digest(args)]}

        async def make(nth: int) -> Any:
            if attempt.acts(name, args):
                claim = await occurrences.claim(key, task.name, nth, inherits=False, details=action)
                return await self._act(key, claim["n"], name, args)
            claim = await occurrences.claim(
                key, task.name, nth, inherits=is_wait, details=first_until if is_wait else None
            )
            return await self._once(key, claim["n"], lambda: attempt.use(name, claim.get("args", args), claim["n"]))

        return await self._next(task, key, make)

    def _act(self, key: str, number: int, name: str, args: Args) -> asyncio.Task[Any]:
        """The ledger numbers equal actions as it sees them, so the earlier ones are made or replayed first."""

        async def after_the_last() -> Any:
            if number:
                with contextlib.suppress(Failure, Rejected):
                    await self._act(key, number - 1, name, args)
            beside, this = self._attempt.ledger.beside, (name, digest(args))
            beside.add(this)
            try:
                return await self._attempt.use(name, args)
            except (Failure, Rejected):
                beside.discard(this)  # if it may have happened, a like action needs a person's word
                raise

        return self._once(key, number, after_the_last)
