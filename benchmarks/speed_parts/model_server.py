"""A scripted OpenAI-compatible server, in a process of its own. It notes when each call came and was answered."""

import asyncio
import contextlib
import json
import time

import uvloop
from aiohttp import web

from .batch_routes import BatchRoutes
from .workload import MODEL, agent_turn, answer_to, latency, number_in


class Script:
    def __init__(self, typical_latency: float = 0) -> None:
        self.typical_latency = typical_latency
        self.calls: dict[str, list[tuple[int, float]]] = {"asked": [], "answered": [], "acted": []}
        self.samples: list[object] = []
        self.batches = BatchRoutes(self.complete)
        self._awaited, self._reached = ("asked", 0), asyncio.Event()

    def note(self, event: str, number: int) -> None:
        self.calls[event].append((number, time.monotonic()))
        if self._awaited == (event, len(self.calls[event])):
            self._reached.set()

    async def count(self, event: str, wanted: int) -> int:
        """As soon as there are that many, or after a second."""
        if len(self.calls[event]) < wanted:
            self._awaited, self._reached = (event, wanted), asyncio.Event()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._reached.wait(), 1)
        return len(self.calls[event])

    async def complete(self, request: bytes) -> object:
        number, move = agent_turn(request) if b'"send_voucher"' in request else (number_in(request), None)
        self.note("asked", number)
        if len(self.samples) < 2:
            self.samples.append(json.loads(request))
        await asyncio.sleep(latency(number, self.typical_latency))
        self.note("answered", number)
        message = {"role": "assistant"} | (move or {"content": json.dumps(answer_to(request))})
        read = len(request) // 4
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": MODEL,
            "choices": [
                {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
            ],
            "usage": {"prompt_tokens": read, "completion_tokens": 12, "total_tokens": read + 12},
        }


async def main() -> None:
    script = Script()

    async def handle(request: web.BaseRequest) -> web.Response:
        nonlocal script
        match request.path:
            case "/v1/chat/completions":
                return web.json_response(await script.complete(await request.read()))
            case "/action":
                return web.json_response({"ok": True})
            case "/voucher":
                script.note("acted", order := int(request.query["order"]))
                await asyncio.sleep(latency(order, script.typical_latency / 5))
                return web.json_response({"sent": True})
            case "/reset":
                script = Script(float(request.query["latency"]))
                return web.json_response(None)
            case "/count":
                return web.json_response(await script.count(request.query["event"], int(request.query["wanted"])))
            case "/calls":
                return web.json_response(script.calls | {"samples": script.samples, "batches": script.batches.sizes})
        return await script.batches.handle(request)

    runner = web.ServerRunner(web.Server(handle, access_log=None, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(json.dumps({"event": "listening", "url": f"http://127.0.0.1:{runner.addresses[0][1]}"}), flush=True)
    await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(main())
