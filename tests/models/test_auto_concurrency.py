"""`concurrency: auto` against servers with each kind of limit. The real gateway runs here, on a simulated clock."""

import asyncio
import contextlib
import itertools
import random
import selectors
import time
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from perdure.core.models import exchange, gateway, probes, sender
from perdure.core.models.context_window import ContextWindow
from perdure.core.models.faults import classify
from perdure.core.models.model import Model
from perdure.core.models.requests import Received, Request, user
from perdure.core.models.throttle import START
from perdure.core.spec.job import Budget
from perdure.core.spec.settings import ModelSettings, Settings
from support.jobs import job

REQUEST = Request("call", [user("word " * 400)])
USAGE = {"prompt_tokens": REQUEST.weight, "completion_tokens": 100}
TOKENS = sum(USAGE.values())


class Clock(selectors.SelectSelector):
    """A loop that waits on it jumps to its next timer."""

    now = 600.0

    def select(self, timeout=None):
        self.now += max(timeout, 1e-6)
        return []


@dataclass
class Server:
    """Takes `rate` calls a second from a small bucket, or `places` at once."""

    seconds: float
    rate: float = 1e9
    places: int = 10**9
    queues: bool = False
    by_minute: bool = False  # the bucket is filled whole at each minute's start
    headers: dict = field(default_factory=dict)
    provider: str = "other"
    taken: int = 0
    refused: int = 0
    busy: int = 0
    most_busy: int = 0
    allowance: float = 0
    filled_at: float = 0
    last_start: float = 0

    def __post_init__(self):
        self.dice, self.turn = random.Random(1), asyncio.Semaphore(self.places)

    @property
    def calls_a_second(self):
        return min(self.rate, self.places / self.seconds)

    async def complete(self, api, body):
        now = asyncio.get_running_loop().time()
        if not self.by_minute:
            self.allowance = min(max(self.rate, 5), self.allowance + self.rate * (now - self.filled_at))
        elif now // 60 > self.filled_at // 60:
            self.allowance = 60 * self.rate
        self.filled_at = now
        if self.allowance < 1 or (self.busy >= self.places and not self.queues):
            self.refused += 1
            await asyncio.sleep(0.05)
            wait = f"Retry in {60 - now % 60:.1f}s." if self.by_minute else ""
            raise classify(429, {"error": {"message": f"Slow down. {wait}"}}, self.headers)
        self.allowance, self.busy = self.allowance - 1, self.busy + 1
        self.most_busy = max(self.most_busy, self.busy)
        self.taken += 1
        try:
            await self._answer()
        finally:
            self.busy -= 1
        return Received({"content": "fine"}, "stop", USAGE, headers=self.headers)

    async def _answer(self):
        async with self.turn:
            self.last_start = asyncio.get_running_loop().time()
            await asyncio.sleep(self.seconds * self.dice.uniform(0.7, 1.3))


class Asleep(Exception):
    pass


class Worker:
    """The catalog of one process, and a run in it that pays for anything and keeps its window full."""

    thread_id, is_short_of_money, call_slots = "job", False, contextlib.nullcontext()
    off_the_clock, sleep = contextlib.nullcontext, staticmethod(asyncio.sleep)

    def __init__(self, server, paces):
        self.settings = Settings()
        self.model = Model("mine", ModelSettings(provider=server.provider), None, server, {}, ContextWindow())
        self.paces, self.pacing, self.budget = paces, asyncio.Lock(), Budget()

    def cost_limit_problem(self, name, budget): ...

    async def get(self, name):
        return self.model

    async def reserve(self, input_tokens, cap, least, price):
        return SimpleNamespace(output_tokens=cap, settle=lambda _: None, release=list, lose=list)

    def heed(self, throttle): ...

    def halt(self, stop):
        raise Asleep(stop.sleep_seconds)

    async def see_through(self, request):
        while True:
            try:
                return await gateway.Gateway(self, self.settings, self, follows_limits=True).call("mine", request)
            except Asleep as asleep:
                await asyncio.sleep(*asleep.args)

    async def pace(self, name, seconds):
        async with self.pacing:
            now = asyncio.get_running_loop().time()
            self.paces[name] = max(self.paces.get(name, now), now - 0.1) + seconds
            await asyncio.sleep(self.paces[name] - seconds - now)

    async def work_off(self, left):
        flying, landed = set(), asyncio.Event()
        async with asyncio.TaskGroup() as group:
            while left:
                if len(flying) < self.model.throttle.width:
                    flying.add(task := group.create_task(self.see_through(left.pop())))
                    task.add_done_callback(lambda task: (flying.remove(task), landed.set()))
                else:
                    landed.clear()
                    await landed.wait()


@pytest.fixture
def simulate(monkeypatch):
    """Gives the seconds until the server has begun the last call."""

    def run(server, calls, workers=1, meanwhile=None):
        async def all_workers():
            left, paces = [REQUEST] * calls, {}
            if meanwhile:
                asyncio.get_running_loop().call_later(*meanwhile)
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(Worker(server, paces).work_off(left))

        clock = Clock()
        for module in (exchange, gateway, probes, sender):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now, time=time.time))
        monkeypatch.setattr(exchange, "log", SimpleNamespace(info=lambda *_, **__: None))
        random.seed(1)
        with contextlib.closing(asyncio.SelectorEventLoop(clock)) as loop:
            loop.time = lambda: clock.now
            loop.run_until_complete(all_workers())
        return server.last_start - Clock.now

    return run


REQUESTS, TOKENS_A_MINUTE = "x-ratelimit-limit-requests", "x-ratelimit-limit-tokens"
SERVERS = {
    "requests in headers": {"seconds": 1, "rate": 10, "headers": {REQUESTS: "600"}},
    "tokens in headers": {"seconds": 4, "rate": 5, "headers": {TOKENS_A_MINUTE: str(300 * TOKENS)}},
    "caps of 1,000 counted": {"seconds": 4, "rate": 5, "headers": {TOKENS_A_MINUTE: "300000"}, "provider": "openai"},
    "a rate that is not stated": {"seconds": 1, "rate": 10},
    "a count for each minute": {"seconds": 3, "rate": 2, "by_minute": True},
    "places that refuse": {"seconds": 2, "places": 16},
    "places behind generous headers": {"seconds": 2, "places": 16, "headers": {REQUESTS: "30000"}},
    "places with a queue": {"seconds": 2, "places": 16, "queues": True},
}


@pytest.mark.parametrize(("kind", "workers"), [*((kind, 1) for kind in SERVERS), ("tokens in headers", 3)])
def test_it_goes_about_as_fast_as_the_server_allows(simulate, kind, workers):
    server, calls = Server(**SERVERS[kind]), 1000

    slowness = simulate(server, calls, workers) / (calls / server.calls_a_second)

    print(f"{kind}, {workers} workers: {slowness:.2f} x the least time, {server.refused / calls:.1%} refused")
    assert slowness < 1.1 and server.refused < 0.03 * calls and server.most_busy < 200


@pytest.mark.parametrize(("headers", "most"), [({REQUESTS: "480"}, 2), ({}, 8)], ids=["stated", "not stated"])
def test_finding_a_limit_costs_the_time_of_a_few_calls(simulate, headers, most):
    server, calls = Server(seconds=20, rate=8, headers=headers), 1200
    lost = simulate(server, calls) - calls / server.rate
    print(f"calls of 20 s, {'with' if headers else 'without'} headers: {lost:.0f} s lost")
    assert lost < most * server.seconds


def test_a_slow_server_that_queues_gets_no_more_than_it_can_answer_in_time(simulate):
    server = Server(seconds=15, places=1, queues=True)
    simulate(server, 200)
    assert server.taken == 200


@pytest.mark.parametrize(("before", "after"), [(15, 5), (5, 15)])
def test_it_follows_a_limit_that_changes(simulate, before, after):
    server, calls = Server(seconds=1, rate=before), 1500
    seconds = simulate(server, calls, meanwhile=(40, setattr, server, "rate", after))
    assert seconds < 1.25 * (40 + (calls - 40 * before) / after) and server.refused < 0.03 * calls


@pytest.mark.parametrize("kind", ["requests in headers", "a rate that is not stated", "places that refuse"])
@pytest.mark.parametrize("begins", [0, 40])
def test_it_is_as_fast_after_an_outage_as_before(simulate, kind, begins):
    server, calls, outage = Server(**SERVERS[kind]), 1000, 30

    def go_out():
        asyncio.get_running_loop().call_later(outage, setattr, server, "places", server.places)
        server.places = 0

    seconds = simulate(server, calls, meanwhile=(begins, go_out))
    assert outage / 2 < seconds - calls / server.calls_a_second < outage + 0.2 * calls / server.calls_a_second


async def test_a_run_widens_its_window_with_it(api, outside):
    """The first calls are answered once they fill the limit, and the others only once more are in flight at once."""
    count, numbers = 2 * START + 1, itertools.count()

    async def script(_):
        awaited = START if next(numbers) < START else count
        await outside.until(lambda: len(outside.asked) >= awaited)

    outside.script = script
    await api.finish(job(count, concurrency="auto"))
    assert len(outside.asked) == count
