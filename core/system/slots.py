"""A semaphore at which owners take turns."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class FairSlots:
    """A free slot goes to the waiting owner that holds the fewest.

    One owner can fill `size` slots, and keep them for long. The `spare` ones are only for an owner that holds none.
    """

    def __init__(self, size: int, spare: int) -> None:
        self._size, self._spare = size, spare
        self._held: Counter[Hashable] = Counter()
        self._queues: dict[Hashable, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def taken_by(self, owner: Hashable) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(owner, deque()).append(turn)
        self._hand_out()
        try:
            await turn
            yield
        finally:
            turn.cancel()
            if not turn.cancelled():
                self._held -= Counter([owner])
                self._hand_out()

    def _hand_out(self) -> None:
        while self._queues:
            owner = min(self._queues, key=self._held.__getitem__)
            if self._held.total() >= self._size + (0 if self._held[owner] else self._spare):
                return
            queue = self._queues.pop(owner)
            turn = queue.popleft()
            if not turn.cancelled():
                self._held[owner] += 1
                turn.set_result(None)
            if queue:
                self._queues[owner] = queue  # now behind the others
