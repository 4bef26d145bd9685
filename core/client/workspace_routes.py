"""What a workspace holds beside its runs: schedules and memories."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any

from ..spec.resources.common import Page
from ..spec.resources.runs import Run, Schedule
from ..spec.resources.trail import Memory
from .requester import given
from .routes import Routes, path_of


class WorkspaceRoutes(Routes):
    async def schedule(
        self,
        name: str,
        cron: str,
        job: Mapping[str, Any],
        *,
        time_zone: str = "UTC",
        incremental: bool = False,
        keep: int | None = None,
    ) -> Schedule:
        """Start the job by the clock. With `incremental` it keeps one thread, and each firing is a revision."""
        body = given(
            name=name, cron=cron, job=dict(job), time_zone=time_zone, incremental=incremental or None, keep=keep
        )
        return await self._api.fetch(Schedule, "POST", "schedules", json=body)

    async def schedule_thread(
        self, name: str, cron: str, thread_id: str, *, time_zone: str = "UTC", keep: int | None = None
    ) -> Schedule:
        """Refresh a thread that exists by the clock, as it stands each time."""
        body = given(name=name, cron=cron, thread_id=thread_id, time_zone=time_zone, keep=keep)
        return await self._api.fetch(Schedule, "POST", "schedules", json=body)

    def schedules(self) -> AsyncGenerator[Schedule]:
        return self._api.pages(Page[Schedule], "schedules", limit=1000)

    def scheduled_runs(self, name: str) -> AsyncGenerator[Run]:
        """Newest first."""
        return self._api.pages(Page[Run], path_of("schedules", name, "runs"))

    async def run_schedule(self, name: str) -> Run:
        """Start its job now, as the clock would."""
        return await self._api.fetch(Run, "POST", path_of("schedules", name, "runs"))

    async def delete_schedule(self, name: str) -> None:
        """Its runs stay."""
        await self._api.send("DELETE", path_of("schedules", name))

    def memories(self) -> AsyncGenerator[Memory]:
        """The workspace's long-term memory, newest first."""
        return self._api.pages(Page[Memory], "memories", limit=1000)

    async def delete_memory(self, memory_id: str) -> None:
        await self._api.send("DELETE", path_of("memories", memory_id))
