"""OpenAI's files and batches, for either scripted model server, held to the `openai` package's types."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter

from aiohttp import web
from openai.types import Batch, FileObject
from openai.types.batch_create_params import BatchCreateParams

from .hosted import Hosted, check_params
from .outside import Asked, Outside, _called, http_error

EXPIRED = {
    "response": None,
    "error": {"code": "batch_expired", "message": "This request could not be executed in time."},
}
FINAL = ("completed", "expired", "cancelled", "failed")


class _Batches:
    """A batch ends at the first look after `is_done` is set. `on_request(name)` may spoil or hold a request before it
    takes effect, and `after_request(name)` afterwards. `runs(line)` says whether a line is run in time."""

    def __init__(self):
        super().__init__()
        self.files, self.file_names, self.batches = {}, {}, {}
        self.sent = []  # the lines of each batch that was accepted
        self.billed = Counter()  # by custom id
        self.is_done, self.queue_limit = True, None
        self.lists_after, self._created = 0, {}  # seconds from a batch's creation until it is listed
        self.on_request = self.after_request = None
        self.runs = lambda _: True
        self._numbers = itertools.count()

    @property
    def ordinary(self):
        return [asked for asked in self.answered if asked.headers and not asked.is_probe]

    @property
    def out(self):
        return [batch for batch in self.batches.values() if batch["status"] not in FINAL]

    def model_routes(self):
        routes = {
            "POST files": self._upload,
            "GET files": self._list_files,
            "GET files/{id}/content": self._content,
            "DELETE files/{id}": self._delete,
            "POST batches": self._create,
            "GET batches": self._list,
            "GET batches/{id}": self._look,
            "POST batches/{id}/cancel": self._cancel,
        }
        own = [
            web.route(name.split()[0], f"/v1/{name.split()[1]}", self._hooked(each)) for name, each in routes.items()
        ]
        return super().model_routes() + own

    def _hooked(self, handler):
        name = handler.__name__.strip("_")

        async def handle(request):
            if (reply := await _called(self.on_request, name)) is None:
                try:
                    reply = await handler(request)
                except KeyError as unknown:
                    reply = http_error(404, f"No such object: {unknown}")
                await self._announce()
                reply = spoiled if (spoiled := await _called(self.after_request, name)) is not None else reply
            return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

        return handle

    def _save(self, name, content):
        file_id = f"file-{next(self._numbers)}"
        self.files[file_id], self.file_names[file_id] = content, name
        return file_id

    def _file(self, file_id):
        file = {"id": file_id, "object": "file", "bytes": len(self.files[file_id]), "created_at": int(time.time())}
        file |= {"filename": self.file_names[file_id], "purpose": "batch", "status": "processed"}
        FileObject.model_validate(file)
        return file

    async def _upload(self, request):
        form = await request.post()
        with form["file"].file as content:
            if form["purpose"] != "batch" or not form["file"].filename.endswith(".jsonl"):
                return http_error(400, "Invalid file format for Batch API. Must be .jsonl")
            return self._file(self._save(form["file"].filename, content.read()))

    async def _list_files(self, _):
        return {"object": "list", "data": [self._file(file_id) for file_id in self.files], "has_more": False}

    async def _content(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _delete(self, request):
        del self.files[request.match_info["id"]]
        return {"id": request.match_info["id"], "object": "file", "deleted": True}

    async def _create(self, request):
        check_params(BatchCreateParams, asked := await request.json())
        lines = [json.loads(line) for line in self.files[asked["input_file_id"]].splitlines()]
        assert {(line["method"], line["url"]) for line in lines} == {("POST", asked["endpoint"])}
        assert len({line["custom_id"] for line in lines}) == len(lines) <= 50_000
        assert len({line["body"]["model"] for line in lines}) == 1
        tokens = sum(len(json.dumps(line["body"].get("messages") or line["body"]["input"])) // 4 for line in lines)
        is_over = self.queue_limit and tokens + sum(batch["tokens"] for batch in self.out) > self.queue_limit
        batch = asked | {"id": f"batch_{len(self.batches)}", "object": "batch", "created_at": int(time.time())}
        batch = self.batches[batch["id"]] = batch | {"status": "validating", "lines": lines, "tokens": tokens}
        created, self._created[batch["id"]] = self._shown(batch), time.monotonic()
        if is_over:
            self.fail(batch, "token_limit_exceeded", "Enqueued token limit reached for this model.")
        else:
            self.sent.append(lines)
        return created

    def fail(self, batch, code, message):
        batch |= {"status": "failed", "errors": {"object": "list", "data": [{"code": code, "message": message}]}}

    def _shown(self, batch):
        shown = {name: value for name, value in batch.items() if name not in ("lines", "tokens")}
        Batch.model_validate(shown)
        return shown

    async def _list(self, request):
        """Two to a page, so that clients have to turn them."""
        names = [
            name for name in reversed(self.batches) if self._created.get(name, 0) + self.lists_after <= time.monotonic()
        ]
        names = names[names.index(request.query["after"]) + 1 :] if "after" in request.query else names
        page = [self._shown(self.batches[name]) for name in names[:2]]
        return {"object": "list", "data": page, "has_more": len(names) > 2}

    async def _look(self, request):
        batch = self.batches[request.match_info["id"]]
        if batch["status"] == "cancelling" or (self.is_done and batch["status"] in ("validating", "in_progress")):
            await asyncio.shield(self._finish(batch))
        elif batch["status"] == "validating":
            batch["status"] = "in_progress"
        return self._shown(batch)

    async def _cancel(self, request):
        batch = self.batches[request.match_info["id"]]
        if batch["status"] in (*FINAL, "finalizing"):
            return http_error(409, f"Cannot cancel a batch with status '{batch['status']}'.")
        batch["status"] = "cancelling"
        return self._shown(batch)

    async def _finish(self, batch):
        was_cancelled, batch["status"] = batch["status"] == "cancelling", "finalizing"
        good, bad, has_expired = [], [], False
        for line in random.Random(1).sample(batch["lines"], len(batch["lines"])):
            entry = {"id": "batch_req", "custom_id": line["custom_id"], "error": None}
            if not self.runs(line):
                has_expired = True
                bad += [] if was_cancelled else [entry | EXPIRED]
            elif isinstance(reply := await self.answer_line(line), dict):
                self.billed[line["custom_id"]] += 1
                good.append(entry | {"response": {"status_code": 200, "body": reply}})
            else:
                bad.append(entry | {"response": {"status_code": reply.status, "body": json.loads(reply.text)}})
        for name, entries in (("output_file_id", good), ("error_file_id", bad)):
            if entries:
                text = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
                batch[name] = self._save("results.jsonl", text.encode())
        batch["request_counts"] = {"total": len(batch["lines"]), "completed": len(good), "failed": len(bad)}
        batch["status"] = "cancelled" if was_cancelled else "expired" if has_expired else "completed"


class OutsideWithBatches(_Batches, Outside):
    async def answer_line(self, line):
        return await self.complete(Asked(line["body"], {}))


class HostedWithBatches(_Batches, Hosted):
    async def answer_line(self, line):
        return await self.answer(line["url"], line["body"], {}, "batch")


def number_of(line):
    return Asked(line["body"], {}).number
