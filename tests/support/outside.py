"""The world outside a run, on loopback: a scripted model server, and a receiver of actions. Both keep all they get."""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

from perdure.core.models.probes import PROBE

MODEL = "gpt-4o-mini"
_EXAMPLE = re.compile(r'(?s)<material name="example">\n(.*?)\n</material>\n([^\n]*)')


def note(number):
    """A document. The default script answers with its number, so each answer can be told from the others."""
    return {"id": f"n{number}", "text": f"Delivery note #{number}#."}


def fitting(schema, word):
    """The plainest value that a JSON Schema allows."""
    if "anyOf" in schema:
        return fitting(schema["anyOf"][0], word)
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            return {name: fitting(schema["properties"][name], word) for name in schema.get("required", [])}
        case "array":
            return [fitting(schema["items"], word)]
        case "integer" | "number":
            return 1
        case "boolean":
            return True
    return word


@dataclass
class Asked:
    """One request to the model server."""

    body: dict
    headers: dict
    answered: bool = False

    @property
    def text(self):
        contents = (message.get("content") or "" for message in self.body["messages"])
        return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)

    @property
    def is_probe(self):
        """The minimal request by which the gateway finds out whether a fault is the server's."""
        return self.text == PROBE.messages[0]["content"]

    @property
    def number(self):
        """Of the `note` that the request is about, if it is about just one."""
        found = set(re.findall(r"#(\d+)#", self.own_text))
        return int(found.pop()) if len(found) == 1 else None

    @property
    def examples(self):
        """Each one's text, with the values that people checked."""
        return [(text, json.loads(values)) for text, values in _EXAMPLE.findall(self.text)]

    @property
    def own_text(self):
        return _EXAMPLE.sub("", self.text)

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema", {})

    @property
    def wants(self):
        """The names at the top of the answer, which tell one kind of request from another."""
        return set(self.schema.get("properties", ()))

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def prompt_tokens(self):
        return len(json.dumps([self.body["messages"], self.body.get("tools", [])], ensure_ascii=False)) // 4

    @property
    def size(self):
        """The prompt and the output that it allows."""
        return self.prompt_tokens + (self.body.get("max_tokens") or self.body["max_completion_tokens"])

    def default(self):
        return fitting(self.schema, "fine" if self.number is None else f"answer {self.number}")


@dataclass
class Reply:
    """For a script that needs more than the content."""

    content: object = None
    finish: str = "stop"
    extra: dict = field(default_factory=dict)  # more fields of the message
    usage: object = "true"  # or the figures to report instead; None for none


def call_tool(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return Reply(finish="tool_calls", extra={"tool_calls": [{"id": "c", "type": "function", "function": function}]})


def http_error(status, message, headers=None, **more):
    return web.json_response({"error": {"message": message, **more}}, status=status, headers=headers)


async def never(*_):
    await asyncio.Future()


@dataclass
class Received:
    method: str
    path: str
    body: object
    headers: dict

    @property
    def key(self):
        return self.headers.get("Idempotency-Key")


async def _called(hook, argument):
    result = hook(argument) if hook else None
    return await result if inspect.isawaitable(result) else result


class Outside:
    """`script(asked)` gives JSON, text, a Reply or a web.Response; `receiver(received)` gives JSON or a web.Response.

    Either may be async, and None means the default answer.
    """

    def __init__(self):
        self.script = self.receiver = None
        self.model_lists = {}  # by path, each a function
        self.asked: list[Asked] = []
        self.received: list[Received] = []
        self._arrived = asyncio.Condition()

    @property
    def actions(self):
        return [each for each in self.received if each.method not in ("GET", "HEAD")]

    @property
    def answered(self):
        return [each for each in self.asked if each.answered]

    async def until(self, condition):
        """Wait for a condition on what has arrived."""
        async with asyncio.timeout(60), self._arrived:
            await self._arrived.wait_for(condition)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**28)
        app.add_routes(self.model_routes())
        app.add_routes(web.get(path, self._list_models) for path in ("/v1/models", "/api/ps"))
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def model_routes(self):
        return [web.post("/v1/chat/completions", self._complete)]

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _list_models(self, request):
        listed = self.model_lists.get(request.path)
        return web.json_response(listed()) if listed else http_error(404, "No such route.")

    async def _announce(self):
        async with self._arrived:
            self._arrived.notify_all()

    async def _complete(self, request):
        reply = await self.complete(Asked(await request.json(), dict(request.headers)))
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def complete(self, asked):
        """The body of the script's answer, or its own response."""
        self.asked.append(asked)
        await self._announce()
        reply = await _called(self.script, asked)
        if isinstance(reply, web.StreamResponse):
            return reply
        if not isinstance(reply, Reply):
            reply = Reply(asked.default() if reply is None else reply)
        content = reply.content if isinstance(reply.content, str | None) else json.dumps(reply.content)
        message = {"role": "assistant", "content": content} | reply.extra
        counted = {"prompt_tokens": asked.prompt_tokens, "completion_tokens": len(json.dumps(message)) // 4}
        asked.answered = True
        await self._announce()
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        return {"choices": [choice], "usage": counted if reply.usage == "true" else reply.usage}

    async def _receive(self, request):
        text = await request.text()
        body = json.loads(text) if text and request.content_type == "application/json" else text
        self.received.append(received := Received(request.method, request.path_qs, body, dict(request.headers)))
        await self._announce()
        reply = await _called(self.receiver, received)
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply or {"ok": True})
