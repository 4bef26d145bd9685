"""What each group of the client's routes is built on."""

from typing import Any
from urllib.parse import quote

from ..spec.resources.runs import Run
from .requester import Requester, given


def path_of(*parts: str) -> str:
    return "/".join(quote(part, safe="") for part in parts)


def run_path(thread_id: str, *rest: str) -> str:
    return path_of("runs", thread_id, *rest)


class Routes:
    _api: Requester

    async def _control(self, thread_id: str, verb: str, **body: Any) -> Run:
        return await self._api.fetch(Run, "POST", run_path(thread_id, verb), json=given(**body))
