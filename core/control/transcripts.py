"""An item's journal as a person reads it: what its agent thought, called and saw, and what people told it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..models.requests import read_json
from ..runs.snapshot import Snapshot, find_step, load_snapshot
from ..spec.errors import Failure, Invalid, NotFound
from ..spec.jsons import Row, show
from ..spec.resources.trail import Transcript, TranscriptEntry, UnreadMessage
from ..store import calls, entries, items, messages
from ..store.database import Connection
from ..store.entries import Chosen, Replied, ToolFailed, ToolRejected, ToolReturned
from ..store.records import ItemRecord, RunRecord, StepRecord


async def find_item(conn: Connection, snapshot: Snapshot, step: StepRecord, key: str | None) -> ItemRecord:
    found = await items.page(conn, snapshot.run.id, step.id, snapshot.origin(step), 0, 2 if key is None else 1, key=key)
    if not found:
        raise NotFound(f"The step '{step.id}' has no item {'yet' if key is None else repr(key)}.")
    if len(found) > 1:
        raise Invalid(f"The step '{step.id}' has several items. Name one by its `key`, such as '{found[0].key}'.")
    return found[0]


async def transcript(
    conn: Connection, run: RunRecord, step_id: str, key: str | None, after: int, limit: int
) -> Transcript:
    snapshot = await load_snapshot(conn, run.id)
    step = find_step(snapshot, step_id)
    item = await find_item(conn, snapshot, step, key)  # first, so that an item that has ended has all its entries
    rows = await calls.of_item(conn, run.id, step.id, item.position, item.key, after, limit + 1)
    heard = await calls.messages_heard(conn, run.id, step.id, item.position, item.key)
    sent = await messages.to_item(conn, run.id, step.id, item.key, item.identity)
    return Transcript(
        data=[TranscriptEntry(**row | _said(row)) for row in rows[:limit]],
        next=str(rows[limit - 1]["id"]) if len(rows) > limit else None,
        status=item.status,
        unread=[UnreadMessage(text=told.text, by=told.sent_by) for told in sent if told.id > heard],
    )


def _said(row: Row) -> Row:
    match entries.read(row["kind"], row["reply"]):
        case Replied({"message": message}):
            text = message.get("content") or message.get("refusal")
            reasoning = message.get("reasoning_content") or message.get("reasoning")
            text, reasoning = text and show(text), reasoning and show(reasoning)
            return {"kind": "turn", "text": text, "reasoning": reasoning, "calls": list(_calls(message))}
        case ToolReturned(args, result):
            return {"kind": "result", "tool": row["purpose"], "args": args, "result": result}
        case ToolFailed(args, error):
            return {"kind": "result", "tool": row["purpose"], "args": args, "error": error["message"]}
        case ToolRejected(args, reason):
            return {"kind": "result", "tool": row["purpose"], "args": args, "error": reason}
        case Chosen({"question": question, "answer": answer, "by": by}):
            return {"kind": "answer", "question": question, "text": show(answer), "by": by}
        case Chosen({"messages": told}):
            by = ", ".join(dict.fromkeys(each["by"] for each in told))
            return {"kind": "message", "text": "\n\n".join(each["text"] for each in told), "by": by}
        case other:
            raise AssertionError(other)


def _calls(message: Row) -> Iterator[Row]:
    for call in message.get("tool_calls", []):
        args: Any = call["function"]["arguments"]
        with contextlib.suppress(Failure):
            args = read_json(args)
        yield {"tool": call["function"]["name"], "args": args}
