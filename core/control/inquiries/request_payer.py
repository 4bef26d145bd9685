"""Model calls that a request makes for a thread, outside its worker. They count toward its usage and its budget."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from ...durable.meter import SMALLEST_OUTPUT, limit_exceeded
from ...models.gateway import Gateway
from ...models.payer import Spent
from ...models.prices import Price
from ...models.requests import Message, Request, assistant, read_json, usable_message, user
from ...models.throttle import Throttle
from ...services import Services
from ...spec.errors import Conflict, Failure, Invalid, Unavailable
from ...spec.jsons import clip, digest
from ...spec.resources.runs import Spending
from ...spec.shapes import Shape
from ...spec.states import Stop
from ...store import calls, entries, models, runs, usage
from ...store.entries import Replied
from ...store.records import RunRecord
from ...store.usage import Charge, Increments, Reserved, add_charge

T = TypeVar("T")

TRIES = 3
STEP = "@ask"  # under which the calls are listed


@dataclass(frozen=True, slots=True)
class _Held:
    unwritten: Increments
    reserved: Reserved
    output_tokens: int

    def settle(self, spent: Spent) -> None:
        self.unwritten.charges.append(Charge(spent.model, 1, spent.input_tokens, spent.output_tokens, spent.cost_usd))
        self.release()

    def release(self) -> None:
        self.unwritten.free(self.reserved)

    def lose(self) -> None:
        """Its stored reservation stays."""


class RequestPayer:
    is_short_of_money = False

    def __init__(self, services: Services, run: RunRecord, asker: str, model: str | None) -> None:
        self.thread_id, self.budget, self.spent = run.thread_id, run.budget, Spending()
        self.call_slots = contextlib.nullcontext()
        self._services, self._run, self._asker = services, run, asker
        self._model = model or run.job.model or services.settings.model
        self._gateway = Gateway(services.models, services.settings, self)
        self._unwritten = Increments()
        self._replies: list[calls.CallRecord] = []
        if self._model is None:
            raise Invalid("A question in words needs a model. Set PERDURE_MODEL, or use `query`.", "no_model")
        if problem := services.models.cost_limit_problem(self._model, run.budget):
            raise Invalid(problem)

    async def room(self) -> int:
        return (await self._gateway.open(self._model)).room()

    async def answer(
        self, purpose: str, messages: list[Message], shape: Shape, check: Callable[[Any], Awaitable[T]]
    ) -> T:
        """What `check` makes of an answer in the shape. One that it fails goes back to the model with the reason."""
        request, tries = Request(purpose, messages, shape.schema), TRIES
        while True:
            value = None
            try:
                value = read_json((await self._call(request)).get("content"))
                return await check(shape.accept(value))
            except Failure as failure:
                tries -= 1
                if failure.final or not tries:
                    raise
                reason = user(f"{clip(str(failure), 3000)}\nAnswer again, in full.")
                request = replace(
                    request,
                    messages=[*messages, assistant(value or "(unusable)"), reason],
                    cut_offs=request.cut_offs + (failure.code == "cut_off"),
                )

    async def _call(self, request: Request) -> Message:
        try:
            paid = await self._gateway.call(self._model, request)
            kind, reply = entries.spell(Replied(paid.reply))
            request_hash = digest(STEP, self._model, request.messages)
            self._replies.append(
                calls.CallRecord(STEP, 0, self._asker, 0, 1, kind, request.purpose, request_hash, reply, **paid.bill)
            )
        finally:
            await asyncio.shield(self._write())
        return usable_message(paid.reply)

    async def _write(self) -> None:
        unwritten = self._unwritten
        if not (unwritten.freed or self._replies):
            return
        async with self._services.db.transaction() as conn:
            run = await runs.get(conn, self._run.id, lock=True)
            await usage.record(conn, run.id, unwritten)
            await calls.add(conn, run.id, self._replies)
            await runs.raise_wake(conn, run.id)  # so that its worker, if it has one, reads the usage again
        for charge in unwritten.charges:
            add_charge(self.spent, charge)
        for written in (unwritten.freed, unwritten.charges, self._replies):
            written.clear()

    async def reserve(self, input_tokens: int, cap: int, least: int, price: Price | None) -> _Held:
        await self._write()
        least = max(least, SMALLEST_OUTPUT)
        async with self._services.db.transaction() as conn:
            run = await runs.get(conn, self._run.id, lock=True)
            budget = run.budget.over(self._services.settings.default_budget)
            used = (await usage.of_runs(conn, [run.id]))[run.id]
            while True:
                cost = price.of(input_tokens, cap) if price else 0
                limit = limit_exceeded(budget, used, input_tokens + cap, cost)
                if limit is None:
                    break
                if cap <= least:
                    message = f"An answer would pass the thread's {limit} ({getattr(budget, limit):g})."
                    raise Conflict(f"{message} Raise the budget, or use `query`, which calls no model.", "budget")
                cap = max(cap // 2, least)
            reserved = Reserved(secrets.randbits(63), run.lease_id, None, input_tokens + cap, cost)
            await usage.record(conn, run.id, Increments(reserved={reserved.id: reserved}))
            await runs.raise_wake(conn, run.id)
        return _Held(self._unwritten, reserved, cap)

    def heed(self, throttle: Throttle) -> None:
        """It makes one call at a time."""

    async def pace(self, name: str, seconds: float) -> None:
        async with self._services.db.transaction() as conn:
            wait = await models.take_turn(conn, name, seconds)
        await self.sleep(wait)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def off_the_clock(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    async def notice(self, code: str, message: str) -> None:
        """A question leaves no notice on its thread."""

    def halt(self, stop: Stop) -> NoReturn:
        cause = stop.message.removesuffix(" The run goes on by itself.").removesuffix(" Then resume.")
        raise Unavailable(f"The model gave no answer. {cause}", "provider")
