"""A host that keeps leaving actions in doubt gets no new ones, until it is back or a person answers."""

from collections import defaultdict

from ..store import approvals, items
from ..store.database import Connection
from ..store.moves import wait_moves
from ..store.records import Place
from .lease import Lease

DOUBTS_IN_A_ROW = 3  # items whose action a host leaves in doubt, before it gets no more


class HostBreaker:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._doubted: dict[str, set[Place]] = defaultdict(set)  # by host, since its last clear answer
        self._blocked: set[str] = set()  # until a person answers
        self._resting: set[str] = set()  # only the actions that it has failed are tried again
        self._came_back = False

    def admits(self, host: str, *, tried_before: bool) -> bool:
        return host not in self._blocked and (tried_before or host not in self._resting)

    def is_failing(self, host: str) -> bool:
        return host in self._resting or len(self._doubted[host]) >= DOUBTS_IN_A_ROW

    def doubt(self, host: str, item: Place) -> None:
        self._doubted[host].add(item)

    def block(self, host: str) -> None:
        self._blocked.add(host)

    def rest(self, host: str) -> None:
        self._resting.add(host)

    def answered(self, host: str) -> bool:
        """Whether the host is back, so that `review` has items to release."""
        self._doubted.pop(host, None)
        if host in self._resting:
            self._resting.remove(host)
            self._came_back = True
        return self._came_back

    @property
    def wants_review(self) -> bool:
        return self._came_back

    async def review(self, *, at_rest: bool = False) -> bool:
        """Release the items whose host is open again. `at_rest`: no item is at work, so the tables know all."""

        async def release(conn: Connection) -> int:
            run_id = self._lease.run_id
            awaited = await items.awaited(conn, run_id, "destination")
            blocked = await approvals.blocked_hosts(conn, run_id)
            for host in self._blocked - blocked:
                self._doubted.pop(host, None)
            self._blocked = blocked
            if at_rest:
                self._resting = {host for host, is_tried_again in awaited.items() if is_tried_again}
            open_again = [host for host in awaited if self.admits(host, tried_before=False)]
            return await wait_moves.release(conn, run_id, "destination", open_again) if open_again else 0

        self._came_back = False
        return await self._lease.write("waking", release) > 0
