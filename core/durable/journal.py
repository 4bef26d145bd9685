"""What one attempt has been told: replies, tool results and its own choices, each under the hash of its request.

An attempt that is taken up again runs from its start, and whatever is recorded here is answered from here.
"""

from collections import defaultdict, deque
from typing import Any, Literal

from ..spec.jsons import Row
from ..store import calls
from ..store.records import Item
from .active import ActiveRun
from .crash_points import Write

Kind = Literal["model", "tool", "choice"]
_WRITES: dict[Kind, Write | None] = {"model": "reply", "tool": "tool_result", "choice": None}


class Journal:
    def __init__(self, run: ActiveRun, item: Item) -> None:
        self._run, self._item = run, item
        self._attempt = item.attempt
        self._recorded: dict[str, deque[Row]] = defaultdict(deque)

    async def load(self) -> None:
        for row in await self._run.lease.read(calls.of_attempt, self._run.record.id, self._item):
            self._recorded[row["hash"].hex].append(row["reply"])

    def replay(self, request_hash: str) -> Row | None:
        """Equal requests get their replies in the order recorded."""
        replies = self._recorded.get(request_hash)
        return replies.popleft() if replies else None

    async def earlier(self, request_hash: str) -> Row | None:
        """The reply to the same request in an earlier round or a forked run, if this item may take it."""
        if not self._item.reuse:
            return None
        record = self._run.record
        row = await self._run.lease.read(calls.earlier_reply, record.id, record.ancestors, self._item, request_hash)
        return row and row["reply"]

    async def recall(self, name: str, choice_hash: str) -> Row | None:
        """A choice of this attempt or, taken over into it, an earlier one."""
        made = self.replay(choice_hash)
        if made is None and (made := await self.earlier(choice_hash)):
            self.put("choice", name, choice_hash, made, reused=True)
        return made

    def put(
        self, kind: Kind, purpose: str, request_hash: str, reply: Row, *, reused: bool = False, **bill: Any
    ) -> None:
        """Committed ahead of everything that the run writes later."""
        item = self._item
        place = {"step": item.step, "position": item.position, "key": item.key, "round": item.round}
        entry = {"attempt": self._attempt, "kind": kind, "purpose": purpose, "hash": request_hash, "reused": reused}
        self._run.lease.put_call(_WRITES[kind], place | entry | bill | {"reply": reply})
