"""People's messages to an agent. The turn that read each is journalled, so a replay or a fork reads it there."""

from ..durable.attempt import Attempt
from ..models.requests import Request
from ..spec.jsons import Row, digest
from ..store import messages
from ..store.entries import Chosen


def as_told(text: str) -> str:
    return f"The person who oversees this work writes: {text}"


class Inbox:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._newest = 0  # the id of the last one read

    async def unread(self, *, sent_to_this_run: bool = False) -> list[Row]:
        run, item = self._attempt.run, self._attempt.item
        return [
            {"id": told.id, "text": told.text, "by": told.sent_by}
            for told in await run.lease.read(messages.to_item, run.record.id, item.step, item.key, item.identity)
            if told.id > self._newest and not (sent_to_this_run and told.created_at < run.record.created_at)
        ]

    async def read_before(self, request: Request) -> list[str]:
        """A turn that has been paid for already hears nothing new, or it would be paid for again."""
        moment = self._moment("before", request)
        if (told := await self._recall(moment)) is None:
            is_replay = self._attempt.journal.peek(self._attempt.hash_of(request))
            told = [] if is_replay else await self.unread()
            told = self._record(moment, told) if told and not await self._attempt.has_answer(request) else []
        return self._texts(told)

    async def read_after(self, request: Request) -> list[str]:
        """Those that came during the turn in which the agent meant to end."""
        moment = self._moment("after", request)
        if (told := await self._recall(moment)) is None:
            told = await self.unread(sent_to_this_run=True)
            told = told and self._record(moment, told)
        return self._texts(told)

    def _moment(self, side: str, request: Request) -> str:
        return digest("message", side, self._attempt.item.step, self._attempt.item.key, self._attempt.hash_of(request))

    async def _recall(self, moment: str) -> list[Row] | None:
        made = await self._attempt.journal.recall("message", moment)
        return made and made.value["messages"]

    def _record(self, moment: str, told: list[Row]) -> list[Row]:
        self._attempt.journal.put("message", moment, Chosen({"messages": told}))
        return told

    def _texts(self, told: list[Row]) -> list[str]:
        self._newest = max([self._newest, *(each["id"] for each in told)])
        return [each["text"] for each in told]
