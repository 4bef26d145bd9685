"""As much of OpenAI's files and batches as a run without faults needs. A batch is done at the first look."""

import itertools
import json
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from .workload import Row


class BatchRoutes:
    def __init__(self, complete: Callable[[bytes], Awaitable[object]]) -> None:
        self.sizes: list[tuple[int, int]] = []  # each batch's requests and bytes
        self._complete, self._numbers = complete, itertools.count()
        self._files: dict[str, bytes] = {}
        self._batches: dict[str, Row] = {}

    async def handle(self, request: web.BaseRequest) -> web.Response:
        match request.method, *request.path.split("/")[2:]:
            case "POST", "files":
                file = (await request.clone(client_max_size=2**30).post())["file"]
                assert isinstance(file, web.FileField)
                return web.json_response({"id": self._save(file.file.read())})
            case "GET", "files", name, "content":
                return web.Response(body=self._files[name])
            case "DELETE", "files", name:
                del self._files[name]
                return web.json_response({"id": name, "deleted": True})
            case "POST", "batches":
                new = {"id": f"batch-{next(self._numbers)}", "status": "in_progress", "created_at": int(time.time())}
                self._batches[new["id"]] = await request.json() | new
                return web.json_response(self._batches[new["id"]])
            case "GET", "batches":
                return web.json_response({"data": list(reversed(self._batches.values())), "has_more": False})
            case "GET", "batches", name:
                return web.json_response(await self._finished(self._batches[name]))
        raise web.HTTPNotFound

    def _save(self, content: bytes) -> str:
        self._files[name := f"file-{next(self._numbers)}"] = content
        return name

    async def _finished(self, batch: Row) -> Row:
        if batch["status"] == "in_progress":
            batch["status"], content, results = "finalizing", self._files[batch["input_file_id"]], []
            for line in map(json.loads, content.splitlines()):
                body = await self._complete(
                    json.dumps(line["body"], separators=(",", ":"), ensure_ascii=False).encode()
                )
                results.append(
                    json.dumps({"custom_id": line["custom_id"], "response": {"status_code": 200, "body": body}})
                )
            self.sizes.append((len(results), len(content)))
            batch |= {"status": "completed", "output_file_id": self._save("\n".join(results).encode())}
        return batch
