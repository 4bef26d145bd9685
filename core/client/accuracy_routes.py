"""How right a table is, and making it better."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

from ..spec.accuracy import Audit, Reasked, Tryout
from ..spec.resources.common import Page
from ..spec.resources.comparisons import Score
from ..spec.resources.runs import Run
from .requester import given
from .routes import Routes, run_path


class AccuracyRoutes(Routes):
    async def score(
        self, thread_id: str, gold: str | Sequence[Mapping[str, Any]], *, step: str | None = None,
        match: str | None = None,
    ) -> Score:  # fmt: skip
        """The model's values against gold rows, or against the reviewed cells of the run with that thread id."""
        source = {"run": gold} if isinstance(gold, str) else {"rows": [dict(row) for row in gold]}
        body = source | given(step=step, match=match)
        return await self._api.fetch(Score, "POST", run_path(thread_id, "score"), json=body)

    async def audit(
        self, thread_id: str, *, step: str | None = None, size: int | None = None, fields: Sequence[str] | None = None
    ) -> Audit:
        """Draw rows at random, for people to judge with `review`."""
        body = given(step=step, size=size, fields=fields and [*fields])
        return await self._api.fetch(Audit, "POST", run_path(thread_id, "audits"), json=body)

    async def get_audit(self, thread_id: str, audit_id: int, *, within: float | None = None) -> Audit:
        """How many of the model's own values are right, with 95% bounds."""
        return await self._api.fetch(
            Audit, "GET", run_path(thread_id, "audits", str(audit_id)), params=given(within=within)
        )

    def audits(self, thread_id: str, *, step: str | None = None, within: float | None = None) -> AsyncGenerator[Audit]:
        """Newest first."""
        return self._api.pages(Page[Audit], run_path(thread_id, "audits"), step=step, within=within, limit=1)

    async def give_gold(
        self, thread_id: str, audit_id: int, rows: Sequence[Mapping[str, Any]], *, match: str | None = None
    ) -> Audit:
        """Let a table of right values stand in for people, in the audit's rows that it has."""
        body = given(rows=[dict(row) for row in rows], match=match)
        return await self._api.fetch(Audit, "POST", run_path(thread_id, "audits", str(audit_id), "gold"), json=body)

    async def reask(self, thread_id: str, *, step: str | None = None, dry_run: bool = False) -> Reasked:
        """Ask again for the rows that are like corrected ones. With `dry_run`, only say which, and the cost."""
        return await self._api.fetch(
            Reasked, "POST", run_path(thread_id, "reask"), json=given(step=step, dry_run=dry_run)
        )

    async def try_out(self, thread_id: str, change: Mapping[str, Any], *, step: str | None = None) -> Tryout:
        """Try other options of a step on the rows that people have judged. `wait` for its `id`, then `get_tryout`."""
        body = given(step=step, change=dict(change))
        return await self._api.fetch(Tryout, "POST", run_path(thread_id, "tryouts"), json=body)

    async def get_tryout(self, thread_id: str, tryout_id: str) -> Tryout:
        return await self._api.fetch(Tryout, "GET", run_path(thread_id, "tryouts", tryout_id))

    async def adopt(self, thread_id: str, tryout_id: str) -> Run:
        """Make a tryout's change to the job."""
        return await self._api.fetch(Run, "POST", run_path(thread_id, "tryouts", tryout_id, "adopt"))
