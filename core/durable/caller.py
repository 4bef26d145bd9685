"""Journalled model calls, for items and for the nodes that plan and reflect alike."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from ..models.requests import Message, Request, assistant, read_json, usable_message, user
from ..spec.errors import Deferred, Failure, Interruption, TooLong
from ..spec.job import Tier
from ..spec.jsons import clip, digest, show
from ..spec.shapes import Shape
from ..spec.states import Stop
from ..store.entries import Chosen, Entry, Overlong, Replied
from ..store.records import OpenItem
from .active import ActiveRun
from .batches.deferrals import Deferral, park, tier_for_next_call
from .journal import Journal
from .meter import HeldForBatches
from .run_payer import ensure_tiers, gateway_for

T = TypeVar("T")


class Caller:
    def __init__(self, run: ActiveRun, item: OpenItem, model: str | None = None, tier: Tier | None = None) -> None:
        self.run, self.item, self.model = run, item, model or run.model_name
        self.tier: Tier = tier or run.record.job.tier
        self.journal = Journal(run, item)
        self._choices: dict[str, Any] = {}

    @classmethod
    async def for_node(cls, run: ActiveRun, node: str, subject: str) -> "Caller":
        record = run.record
        reuse = bool(record.ancestors or record.edited_in) and not record.restarts
        node_round = record.edited_in * 1_000_000 + record.restarts  # after an edit or a restart, it chooses anew
        tier = "standard" if record.job.tier == "batch" else None  # the whole run would wait a day for each call
        caller = cls(run, OpenItem(f"@{node}", 0, subject, node_round, reuse=reuse), tier=tier)
        await caller.journal.load()
        return caller

    def hash_of(self, request: Request) -> str:
        plain = digest(self.model, request.messages, request.schema, request.tools)
        if request.tool_choice or request.occurrence:
            return digest(plain, request.tool_choice, request.occurrence)
        return plain

    async def has_answer(self, request: Request) -> bool:
        """Whether asking would cost nothing."""
        request_hash = self.hash_of(request)
        return bool(self.journal.peek(request_hash) or await self.journal.earlier(request_hash))

    async def ask(self, request: Request) -> Message:
        request_hash = self.hash_of(request)
        entry = self.journal.replay(request_hash) or await self._inherit(request, request_hash)
        if entry is None:
            async with self.journal.alone_with(request_hash) as look_again:
                deferral = None
                if self.tier == "batch":
                    deferral = Deferral(self.run, self.item, self.journal, self.model, request_hash)
                    await deferral.wait_if_out()
                entry = await self._inherit(request, request_hash) if look_again or deferral else None
                entry = entry or await self._pay(request, request_hash, deferral)
        if isinstance(entry, Overlong):
            raise TooLong(request.weight, entry.room)
        assert isinstance(entry, Replied)
        return usable_message(entry.reply)

    async def _pay(self, request: Request, request_hash: str, deferral: Deferral | None) -> Entry:
        run = self.run
        try:
            await ensure_tiers(run)
            async with tier_for_next_call(run, self.item, self.model, self.tier) as tier:
                if deferral and tier == "batch":
                    await deferral.defer(request)
                paid = await gateway_for(run, request_hash).call(self.model, request, tier)
                entry = Replied(paid.reply)
                self.journal.put(request.purpose, request_hash, entry, **paid.bill)
                await run.lease.flush(self.item)
        except TooLong as error:
            entry = Overlong(error.room, await self._stated_window())
            self.journal.put("split", request_hash, entry)
        except HeldForBatches:
            wait = run.meter.wait_for_money
            if self.item.step.startswith("@"):  # a node, which cannot be parked
                run.signal.halt(Stop("queued", wait.kind, f"{wait.reason} The run goes on by itself.", 3600))
            await park(run, self.item, wait)
        return entry

    async def _inherit(self, request: Request, request_hash: str) -> Entry | None:
        entry = await self.journal.earlier(request_hash)
        if entry is None or (isinstance(entry, Overlong) and entry.window != await self._stated_window()):
            return None
        self.journal.put(request.purpose, request_hash, entry, reused=True)
        return entry

    async def _stated_window(self) -> int:
        return (await gateway_for(self.run).open(self.model)).stated_window

    async def answer(
        self, purpose: str, messages: list[Message], shape: Shape, *, tries: int = 3,
        check: Callable[[Any], Any] | None = None, recurs: bool = False, can_split: bool = False,
    ) -> Any:  # fmt: skip
        """An answer in the shape, or what `check` makes of it. A bad one goes back to the model with the reason."""
        error = self.item.error
        cut_offs = self.item.failures if error and error["code"] == "cut_off" else 0
        repairs: list[list[Message]] = [[]]
        while True:
            value = None
            try:
                request = Request(purpose, messages, shape.as_object, cut_offs=cut_offs, recurs=recurs)
                message = await self._ask_first_that_fits(
                    [replace(request, messages=messages + repair) if repair else request for repair in repairs]
                )
                value = read_json(message.get("content"))
                accepted = shape.from_object(value)
                return check(accepted) if check else accepted
            except Failure as failure:
                tries -= 1
                if failure.final or not tries or (can_split and failure.code == "cut_off"):
                    raise
                cut_offs += failure.code == "cut_off"
                reason = user(f"{clip(str(failure), 1500)}\nAnswer again, in full. Tries left: {tries}.")
                repairs = [[assistant(shown), reason] for shown in (value or "(unusable)", clip(show(value), 200))]

    async def _ask_first_that_fits(self, requests: list[Request]) -> Message:
        for request in requests[:-1]:
            try:
                return await self.ask(request)
            except TooLong:
                continue
        return await self.ask(requests[-1])

    async def choose(self, name: str, decide: Callable[[], Awaitable[Any]], *, lasting: object = None) -> Any:
        """A value that a prompt depends on and that may be different next time: the first one stands for the attempt.

        With `lasting`, it also stands for forks and later rounds in which `lasting` is the same.
        """
        if name not in self._choices:
            choice_hash = digest("choice", name, lasting)
            made = await self.journal.recall(name, choice_hash) if lasting else self.journal.replay(choice_hash)
            if not isinstance(made, Chosen):
                made = Chosen(await decide())
                self.journal.put(name, choice_hash, made)
            self._choices[name] = made.value
        return self._choices[name]

    async def room(self) -> int:
        """The weight of the largest prompt, as first seen by this attempt."""
        model = await gateway_for(self.run).open(self.model)

        async def measure() -> int:
            return model.room()

        async with self.run.lock(f"room {id(self)}"):
            return await self.choose(
                "room", measure, lasting=[self.model, model.stated_window, self.item.step, self.item.key]
            )

    async def together(self, jobs: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
        """Run side by side, in order. After one fails no more start, and those under way land before it is raised.

        One that is deferred stops no other, so that all their requests go into the same batch.
        """
        waiting = enumerate(jobs)
        results: dict[int, T] = {}
        errors: dict[int, BaseException] = {}
        deferred: dict[int, BaseException] = {}

        async def lane(number: int, job: Callable[[], Awaitable[T]]) -> None:
            following: tuple[int, Callable[[], Awaitable[T]]] | None = (number, job)
            while following and not errors:
                number, job = following
                try:
                    results[number] = await job()
                except Deferred as wait:
                    deferred[number] = wait.with_traceback(None)
                except (Exception, Interruption) as error:
                    errors[number] = error
                following = next(waiting, None)

        async with asyncio.TaskGroup() as lanes:
            for number, job in islice(waiting, self.run.concurrency):
                lanes.create_task(lane(number, job))
        errors |= deferred
        if errors:  # an interruption comes first: the attempt is not over, and will meet any failure again
            raise min(errors.items(), key=lambda entry: (isinstance(entry[1], Exception), entry[0]))[1]
        return [results[number] for number in sorted(results)]
