"""A turn as it happens: as server-sent events, or as one JSON body at its end."""

from collections.abc import AsyncIterator

from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.responses import StreamingResponse

from ...core.control.event_feed import follow
from ...core.services import Services
from ...core.spec.errors import NotFound
from ...core.spec.jsons import Row, encode
from ...core.spec.resources.trail import Event
from ...core.spec.states import ENDED
from ...core.store.threads import StoredTurn
from .objects import RESUMABLE, values_of

_RESTS = {f"run.{status}" for status in (*RESUMABLE, *ENDED)}
_NODES = {"plan.adopted": "plan", "step.ended": "execute", "step.reviewed": "reflect"}
_ALWAYS = ("metadata", "error", "end")
# One of Perdure's events gives up to one of each, in this order. An id is the event's id and the place in this list,
# so that a client can reconnect between any two.
_ORDER = ("custom", "updates", "metadata", "values", "error", "end")

Position = tuple[int, int]


def path_of(turn: StoredTurn) -> str:
    """Relative to the adapter, as the SDK puts it after its own URL."""
    return f"/threads/{turn['thread_id']}/runs/{turn['id']}"


def _headers(turn: StoredTurn, rejoin: str) -> dict[str, str]:
    path = path_of(turn)
    return {
        "Location": f"{path}/{rejoin}",
        "Content-Location": path,
        "Cache-Control": "no-cache",
        "X-Accel-Buffering": "no",
    }


async def _events(services: Services, turn: StoredTurn, after: int) -> AsyncIterator[Event | None]:
    """The events up to the one that ends the turn. None after each batch is the cue to send a keep-alive."""
    async for batch in follow(services, turn["run_id"], after):
        for event in batch:
            yield event
            if event.type in _RESTS:
                return
        yield None
    raise NotFound("The run has been deleted.")


async def _values(services: Services, turn: StoredTurn) -> Row:
    return await services.db.patiently(lambda: services.db.read(values_of, services, turn["run_id"]))


def _error(reason: Row) -> Row:
    return {"error": reason["code"], "message": reason["message"]}


async def _outcome(services: Services, turn: StoredTurn) -> AsyncIterator[bytes]:
    outcome: Row = {}
    try:
        async for event in _events(services, turn, turn["after_event"]):
            if event is None:
                yield b"\n"
            elif event.type == "run.failed":
                outcome = {"__error__": _error(event.data["reason"])}
        outcome = outcome or await _values(services, turn)
    except NotFound as error:
        outcome = {"__error__": {"error": error.code, "message": str(error)}}
    yield encode(outcome)


def joined(services: Services, turn: StoredTurn) -> StreamingResponse:
    return StreamingResponse(_outcome(services, turn), headers=_headers(turn, "join"), media_type="application/json")


async def _parts(services: Services, turn: StoredTurn, event: Event) -> Row:
    parts: Row = {"custom": event.model_dump(mode="json")}
    if event.type in _NODES:
        parts |= {"updates": {_NODES[event.type]: event.data}, "values": await _values(services, turn)}
    elif event.type in _RESTS:
        parts["values"] = values = await _values(services, turn)
        waits = "__interrupt__" in values
        parts["updates"] = {"__interrupt__": values["__interrupt__"]} if waits else {"finish": values}
        parts |= {"error": _error(event.data["reason"])} if event.type == "run.failed" else {"end": None}
    return parts


async def _stream(services: Services, turn: StoredTurn, modes: list[str], seen: Position) -> AsyncIterator[bytes]:
    def sent(event_id: int, parts: Row) -> bytes:
        return b"".join(
            format_sse_event(event=name, id=f"{event_id}-{place}", data_str=encode(parts[name]).decode())
            for place, name in enumerate(_ORDER)
            if name in parts and (name in modes or name in _ALWAYS) and (event_id, place) > seen
        )

    start = turn["after_event"]
    try:
        yield sent(start, {"metadata": {"run_id": turn["id"], "attempt": 1}, "values": await _values(services, turn)})
        async for event in _events(services, turn, max(start, seen[0] - 1)):
            if event is None:
                yield format_sse_event(comment="alive")
            elif data := sent(event.id, await _parts(services, turn, event)):
                yield data
    except NotFound as error:
        yield format_sse_event(event="error", data_str=encode({"error": error.code, "message": str(error)}).decode())


def streamed(services: Services, turn: StoredTurn, modes: list[str], seen: Position = (-1, 0)) -> EventSourceResponse:
    return EventSourceResponse(_stream(services, turn, modes, seen), headers=_headers(turn, "stream"))
