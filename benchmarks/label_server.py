"""A model server that answers from the labels and their quotes, at once or in batches.

In a second reading it accepts the values that a label has for that field, and of the known claims the true ones. It
counts a token for four bytes of a request or an answer.
"""

import asyncio
import contextlib
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from contracts import Row
from speed_parts.batch_routes import BatchRoutes

from perdure.app.local.postgres import stop_postgres
from perdure.core.documents.text import DocumentText
from perdure.core.proof.known_claims import KNOWN_CLAIMS
from perdure.core.proof.quotes import locate
from perdure.graphs.strategies.lists import NOT_WANTED


def quote_for(label: Row, field: str, value: str) -> str | None:
    """The labelled passage that holds most of the value's words."""
    words = set(value.casefold().split())
    passages = label.get("evidence", {}).get(field, [value])
    return max(passages, key=lambda passage: len(words & set(passage.casefold().split())), default=None)


def verdicts(shown: str, labels: dict[str, Row]) -> dict[str, bool]:
    known = {claim.field.name: claim.is_true for claim in KNOWN_CLAIMS}

    def is_labelled(field: str, value: str) -> bool:
        given = (label[field] for label in labels.values())
        return any(value in each if isinstance(each, list) else value == each for each in given)

    claims = re.findall(r'<material name="((\w+)[^"]*)">.*?\nValue: (.*?)\nPassage:', shown, re.DOTALL)
    return {name: known[field] if field in known else is_labelled(field, value) for name, field, value in claims}


def answer(request: Row, labels: dict[str, Row]) -> Row:
    """For a request that names its contract, as Perdure's do."""
    asked = request["response_format"]["json_schema"]["schema"]["properties"]
    shown = request["messages"][-1]["content"]
    if all(schema.get("type") == "boolean" for schema in asked.values()):
        return verdicts(shown, labels)
    if NOT_WANTED in asked:  # the first answer had every entry
        marks = re.findall(r"‹line (\d+)›\n", shown)
        return {name: [] for name in asked} | {NOT_WANTED: list(map(int, marks))}
    label = next(labels[name] for name in re.findall(r'<material name="([^"]+)"', shown) if name in labels)

    def is_shown(quote: str | None) -> bool:
        return "one part of a longer document" not in shown or bool(quote and locate(DocumentText(shown), quote))

    def cell(field: str) -> Any:
        value = label[field]
        if '"quote"' not in json.dumps(asked[field]):
            return value
        pairs = [
            {"value": each, "quote": each and quote_for(label, field, each)}
            for each in (value if isinstance(value, list) else [value])
        ]
        pairs = [pair for pair in pairs if is_shown(pair["quote"])]
        return pairs if isinstance(value, list) else next(iter(pairs), {"value": None, "quote": None})

    return {field: cell(field) for field in asked}


class LabelServer:
    def __init__(self, labels: dict[str, Row]) -> None:
        self.labels, self.url = labels, ""
        self.tokens: Counter[tuple[str, str]] = Counter()  # by tier, and `input` or `output`
        self._batches = BatchRoutes(partial(self._complete, "batch"))

    async def _complete(self, tier: str, body: bytes) -> Row:
        content = json.dumps(answer(json.loads(body), self.labels))
        read, written = len(body) // 4, len(content) // 4
        self.tokens.update({(tier, "input"): read, (tier, "output"): written})
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return {"id": "scripted", "choices": [choice], "usage": usage}

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/v1/chat/completions":
            return web.json_response(await self._complete("standard", await request.content.read()))
        return await self._batches.handle(request)

    async def _listen(self) -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(self._handle, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        return runner

    @contextlib.contextmanager
    def with_perdure(self, model: str) -> Iterator[tuple[Path, dict[str, str]]]:
        """Serves meanwhile. Gives a folder, and the environment for commands that use it and a private database."""
        with contextlib.ExitStack() as stack:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, daemon=True).start()
            runner = asyncio.run_coroutine_threadsafe(self._listen(), loop).result()
            stack.callback(lambda: asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result())
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder.chmod(0o755)  # as root, PostgreSQL runs as another user
            stack.callback(stop_postgres, folder / "home")
            env = {name: value for name, value in os.environ.items() if not name.startswith(("PERDURE_", "OPENAI_"))}
            env |= {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "none", "PERDURE_BATCH_POLL_SECONDS": "1"}
            env |= {"PERDURE_HOME": str(folder / "home"), "PERDURE_MODEL": model, "PERDURE_CONTEXT_TOKENS": "400000"}
            yield folder, env
