"""The job that every contender does: one structured call for each short, fictional message."""

import heapq
import json
import random
import re
import zlib
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]

MODEL = "gpt-4o-mini"
TASK = "Give the order number that the customer's message is about, and the customer's mood."
FIELDS = {"order": "integer", "mood": "string"}
AGENT_TURNS = 3
_ORDER = re.compile(rb"Order (\d+) came")


def message(number: int) -> str:
    return f"Order {number} came a day late and the box was dented, but everything inside it works."


def number_in(request: bytes) -> int:
    """-1 unless the request is about just one message."""
    found = _ORDER.findall(request)
    return int(found[0]) if len(found) == 1 else -1


def answer(number: int) -> Row:
    return {"order": number, "mood": "calm"}


def answer_to(request: bytes) -> Row:
    """By what the request's schema has at its top."""
    if b'"answers":{' in request:
        numbers = map(int, _ORDER.findall(request))
        return {"answers": [{"item": at, "answer": answer(number)} for at, number in enumerate(numbers, 1)]}
    if b'"mood":{' in request:
        return answer(number_in(request))
    if b'"match":{' in request:
        return {"match": None}
    if b'"steps":{' in request:
        return {"steps": [{"id": "look", "action": "Look."}, {"id": "say", "action": "Say.", "depends_on": ["look"]}]}
    if listing := re.search(rb"List (\d+) keys", request):
        return {"wanted": [str(100 * number) for number in range(1, int(listing[1]) + 1)]}
    return {"notes" if b'"notes":{' in request else "text": f"All is well in {zlib.crc32(request)}."}


def agent_turn(request: bytes) -> tuple[int, Row]:
    """A number for the call, and the agent's next move."""
    order, turn = number_in(request), request.count(b'"role":"tool"')
    move: Row = {"content": f"Voucher sent for {order}."}
    if turn < AGENT_TURNS - 1:
        function = {"name": ("look_up", "send_voucher")[turn], "arguments": json.dumps({"order": order})}
        move = {"content": None, "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}]}
    return AGENT_TURNS * order + turn, move


def action_step(url: str) -> Row:
    step = {"id": "tell", "action": "Pass it on.", "for_each": "messages", "strategy": "tool", "tool": "http_request"}
    return step | {"args": {"method": "POST", "url": url, "json": {"key": "{{ key }}"}}}


def plain_prompt(text: str) -> list[Row]:
    return [{"role": "system", "content": TASK}, {"role": "user", "content": text}]


def latency(number: int, typical: float) -> float:
    """Log-normal with a mean near `typical`, cut at three times that, and the same for every contender."""
    return typical and typical * min(random.Random(number).lognormvariate(-0.3, 0.8), 3)


@dataclass(frozen=True)
class Load:
    name: str
    count: int
    in_flight: int = 32
    typical_latency: float = 0
    first: int = 0

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.count)

    def ideal_seconds(self) -> float:
        """With a scheduler that costs nothing, and gives the next item to the first free slot."""
        free_at = [0.0] * self.in_flight
        for number in self.numbers:
            heapq.heapreplace(free_at, free_at[0] + latency(number, self.typical_latency))
        return max(free_at)

    def job(self, source: Row | None = None) -> Row:
        """For Perdure, with the items inline unless there is another source."""
        fields = [{"name": name, "type": kind, "required": True} for name, kind in FIELDS.items()]
        return {
            "thread_id": self.name,
            "goal": "Tabulate the messages.",
            "concurrency": self.in_flight,
            "inputs": {"messages": source or {"items": [message(number) for number in self.numbers]}},
            "plan": {"steps": [{"id": "read", "action": TASK, "for_each": "messages", "fields": fields}]},
        }


WARM_UP = Load("warm-up", 32, first=10**9)
