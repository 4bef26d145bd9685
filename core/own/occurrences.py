"""Which of an item's equal requests a call is.

A plain count goes wrong both ways: finished nodes do not run again, and others start over. So the journal says which
call of which task took each occurrence. A node that starts over gets its own back, and any other gets the next.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from ..durable.attempt import Attempt
from ..spec.errors import Failure
from ..spec.jsons import Row, digest
from ..store.entries import Chosen


class Occurrences:
    def __init__(self, attempt: Attempt, layout: str) -> None:
        """Under another `layout` the graph starts anew, as in a fork, and so does the count."""
        self._attempt, self._layout = attempt, layout
        self._claims: dict[str, Row] = {}
        self._taken: dict[str, set[int]] = defaultdict(set)
        self._turns = 0
        for made in attempt.journal.choices:
            if isinstance(made, dict) and made.get("layout") == layout:
                self._keep(made)

    @property
    def claims(self) -> list[Row]:
        return list(self._claims.values())

    def _keep(self, claim: Row) -> None:
        self._claims[claim["site"]] = claim
        self._taken[claim["of"]].add(claim["n"])
        self._turns += claim.get("turn", False)

    async def claim(
        self,
        request: str,
        task: str,
        nth: int,
        *,
        inherits: bool = True,
        is_turn: bool = False,
        details: Callable[[Row | None], Awaitable[Row]] | None = None,
    ) -> Row:
        """The claim of the task's nth such request. Its `n` is the occurrence.

        `details` is given the same claim of an earlier run in the lineage, if any, and returns more to record.
        With `inherits`, branches that ran side by side get in a fork what each had in its parent.
        A turn is a model call that offers tools, and counts toward the step's `max_turns`.
        """
        item, journal = self._attempt.item, self._attempt.journal
        site = digest("occurrence", item.identity, request, task, nth)
        if site not in self._claims:
            found = await journal.earlier(site) if inherits else None
            earlier = found.value if isinstance(found, Chosen) else None
            more = await details(earlier) if details else {}
            taken = self._taken[request]
            number = earlier["n"] if earlier and earlier["n"] not in taken else _lowest_free(taken)
            if site not in self._claims:  # a node's retry may have overtaken its last try
                claim = {"layout": self._layout, "site": site, "of": request, "n": number} | more
                if is_turn:
                    self._check_turns()
                    claim["turn"] = True
                self._keep(claim)
                journal.put("occurrence", site, Chosen(claim))
        return self._claims[site]

    def _check_turns(self) -> None:
        most = self._attempt.spec.max_turns
        if self._turns >= most:
            message = f"The code's agents had no answer within {most} turns. Raise `max_turns` if they need more."
            raise Failure("logic", "turn_limit", message, final=True)


def _lowest_free(taken: set[int]) -> int:
    return next(number for number in range(len(taken) + 1) if number not in taken)
