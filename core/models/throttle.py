"""`concurrency: auto`: how many calls a server will take at once, found from its headers, refusals and latency.

It reads no clock and does no waiting, so that it can be tried against simulated servers.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

START, MOST = 8, 1024
FIRST_GUESS, LONGEST_GUESS = 0.5, 8  # seconds for a call, until one is answered
PACE = 0.98  # of a stated limit, so that calls which come a little unevenly still pass
LEAST = 0.02  # below 1, calls go one at a time with a pause between them
CALLS_A_PROBE = 100  # answered for each step up once a limit has been met, so that about 1% are refused
SHORTEST_ROUND = 24  # calls, so that their mean latency can be trusted
OUTAGE = 3  # cuts in a row during which the server took no call at all
QUEUED = 2  # at this many times the best latency, calls are taken to be queueing at the server

# The names of a limit and of what remains of it, for `requests` or `tokens`.
_HEADERS = (
    ("x-ratelimit-limit-{}", "x-ratelimit-remaining-{}"),
    ("x-ratelimit-{}", "x-ratelimit-remaining-{}"),
    ("anthropic-ratelimit-{}-limit", "anthropic-ratelimit-{}-remaining"),
    ("anthropic-ratelimit-input-{}-limit", "anthropic-ratelimit-input-{}-remaining"),
)


def _figure(headers: Mapping[str, str], name: str) -> float | None:
    try:
        figure = float(headers[name])
    except (KeyError, ValueError):
        return None
    return figure if 0 < figure < math.inf else None


@dataclass
class Allowance:
    """One limit a minute that the server states in its headers."""

    limit: float | None = None
    spare: float = 0  # what may still be used without keeping the pace
    pace: float = 0  # seconds of the minute that the last call took up

    def hear(self, headers: Mapping[str, str], unit: str, under_way: float) -> None:
        for limit_name, remaining_name in _HEADERS:
            limit = _figure(headers, limit_name.format(unit))
            if limit:
                remaining = _figure(headers, remaining_name.format(unit))
                # A part is left, since the figure is old and other workers draw on it too.
                self.limit, self.spare = limit, remaining - limit / 10 - under_way if remaining else 0
                return

    def seconds_for(self, amount: float) -> float:
        self.spare -= amount
        self.pace = 60 * amount / (PACE * self.limit) if self.limit and self.spare < 0 else 0
        return self.pace


@dataclass
class _Cut:
    """With how things stood before it."""

    at: float
    limit: float
    doubling: bool


class Throttle:
    def __init__(self) -> None:
        self.limit = float(START)
        self.in_flight = 0
        self.requests, self.tokens = Allowance(), Allowance()
        self.refused_in_a_row = 0
        self._latency, self._guess = 0.0, FIRST_GUESS
        self._answers_from = math.inf  # when the first came
        self.next_start = 0.0
        self._cut_at = -math.inf
        self._cuts: list[_Cut] = []  # those since the start of the last call that was answered
        self._doubling = True
        self._since_refusal = 0
        self._strain = 0  # refusals that came close together
        self._round: list[float] = []  # seconds for each unit of work, of the calls since the last verdict
        self._round_began, self._round_limit = 0.0, self.limit
        self._best, self._recent = math.inf, 0.0
        self._before_cut: tuple[float, float] | None = None  # the limit and the latency that led to a cut on trial

    @property
    def is_full(self) -> bool:
        return self.in_flight >= max(int(self.limit), 1)

    @property
    def width(self) -> int:
        """How many items keep it full, although some of them are between calls."""
        return min(int(1.25 * self.limit) + 2, MOST)

    @property
    def _is_paced(self) -> bool:
        return bool(self.requests.limit or self.tokens.limit)

    def hear(self, headers: Mapping[str, str], tokens_a_call: float, *, by_day: bool) -> None:
        if not by_day:
            self.requests.hear(headers, "requests", self.in_flight)
        self.tokens.hear(headers, "tokens", self.in_flight * tokens_a_call)

    def start(self, now: float) -> None:
        """Starts are spread out, so that a refusal is heard before many more calls have gone."""
        self.in_flight += 1
        gap = (self._latency or self._guess) / self.limit * (0.5 if self._doubling else 0.9)
        gap = max(gap, 0.9 * self.requests.pace, 0.9 * self.tokens.pace)  # turns that were held up must not bunch
        self.next_start = max(now - min(self._since_refusal / 10, 3) * gap, self.next_start) + gap

    def answered(self, now: float, seconds: float, work: float, *, wants_more: bool) -> None:
        """`work` is what the call's time should grow with. The limit rises only while it is what holds calls back."""
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)
        self._recent += (seconds / work - self._recent) * (0.1 if self._recent else 1)
        self._answers_from = min(self._answers_from, now)
        self._undo_outage(started=now - seconds)
        self.refused_in_a_row = 0
        self._since_refusal += 1
        if self._since_refusal % 10 == 0:
            self._strain //= 2
        if wants_more and not self._before_cut and self._recent <= (QUEUED + 1) * self._best:
            self.limit = min(self.limit + self._step_up(), MOST)
        if now - seconds >= self._round_began:
            self._round.append(seconds / work)
            if len(self._round) >= max(self.limit / 2, SHORTEST_ROUND):
                self._judge_latency(now)

    def _undo_outage(self, started: float) -> None:
        """A server that took no call at all was out, which says nothing of its limit. Those cuts count as one."""
        if len(self._cuts) >= OUTAGE and started > self._cut_at:
            first = self._cuts[0]
            self.limit = max(self.limit, 0.75 * first.limit)
            self._doubling = first.doubling and first.limit >= START
            self._strain = self.next_start = 0
        self._cuts = [cut for cut in self._cuts if cut.at >= started]

    def _step_up(self) -> float:
        if self._doubling:  # faster where the server's own figures set the pace
            return 7 if self._is_paced else 1
        calm = self._since_refusal * max(0.25 / self.limit, 1) ** 2  # each counts for more after a long pause
        boldness = max(1, calm / (CALLS_A_PROBE + 2 * self.limit)) ** 3
        return min(boldness / CALLS_A_PROBE * min(self.limit / 12, 1), min(self.limit, 1) / 2)

    def refused(self, now: float, started: float) -> None:
        self.refused_in_a_row += 1
        if started <= self._cut_at:  # it was on its way when the limit was last cut
            return
        if started < self._answers_from and self._guess < LONGEST_GUESS:  # it says more of the guess
            self._guess, self._cut_at = min(4 * self._guess, LONGEST_GUESS), now
            return
        self._strain, self._cut_at = self._strain + 1, now
        self.requests.spare = self.tokens.spare = 0
        if self._doubling and self._is_paced and self._strain < 3:  # the pace was a little uneven
            return
        share = 0.75 if self._doubling else max(1 - 0.04 * (self._strain - 1), 0.7)
        self._cuts.append(_Cut(now, self.limit, self._doubling))
        floor = max(min(0.7 * self._cuts[0].limit, 1), LEAST)  # so that the end of an outage is soon noticed
        self.limit = max(min(self.limit * share, self.limit - min(self.limit / 8, 1)), floor)
        self._doubling, self._since_refusal, self._before_cut = False, 0, None

    def _judge_latency(self, now: float) -> None:
        latency = sum(self._round) / len(self._round)
        self._round, self._round_began = [], now
        before, self._before_cut, tried = self._before_cut, None, min(self._round_limit, self.limit)
        if before and latency > 0.9 * before[1]:  # fewer calls were no faster, so it is the work that has changed
            self.limit, self._best = max(self.limit, before[0]), latency
        elif latency > QUEUED * self._best and self.limit <= START:  # too few calls to be the cause
            self._best = latency
        elif latency > QUEUED * self._best:
            self._before_cut = self.limit, latency
            self.limit = max(0.75 * tried, START)
        self._best, self._round_limit = min(self._best, latency), self.limit
