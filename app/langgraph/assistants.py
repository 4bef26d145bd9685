"""The one assistant."""

from datetime import UTC, datetime

from fastapi import Request
from pydantic import BaseModel

from ...core.spec.errors import NotFound
from ...core.spec.jsons import Row
from ..api.dependencies import Viewer, new_router
from .objects import ASSISTANT, PREFIX, Limit, Offset

router = new_router("langgraph", PREFIX)

_SINCE = datetime.now(UTC)
_DESCRIBED = {
    "assistant_id": ASSISTANT,
    "graph_id": ASSISTANT,
    "name": ASSISTANT,
    "description": "Takes a Perdure job as its input.",
    "config": {},
    "context": {},
    "metadata": {},
    "version": 1,
    "created_at": _SINCE,
    "updated_at": _SINCE,
}


class AssistantSearch(BaseModel):
    graph_id: str = ASSISTANT
    name: str = ""
    metadata: Row = {}
    limit: Limit = 10
    offset: Offset = 0


def check_assistant(assistant_id: str) -> None:
    if assistant_id != ASSISTANT:
        raise NotFound(f"There is no assistant '{assistant_id}'. The only one is '{ASSISTANT}'.")


@router.get("/info")
async def get_info(_: Viewer, request: Request) -> Row:
    return {"version": request.app.version, "flags": {"assistants": True, "crons": False}}


@router.post("/assistants/search")
async def search_assistants(_: Viewer, wanted: AssistantSearch) -> list[Row]:
    fits = wanted.graph_id == ASSISTANT and wanted.name.lower() in ASSISTANT and not wanted.metadata
    return [_DESCRIBED] if fits and wanted.offset == 0 else []


@router.get("/assistants/{assistant_id}")
async def get_assistant(_: Viewer, assistant_id: str) -> Row:
    check_assistant(assistant_id)
    return _DESCRIBED
