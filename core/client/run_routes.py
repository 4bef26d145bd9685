"""Starting, following, steering and editing runs, and what they wait for."""

import asyncio
import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal

from ..spec.resources.actions import Approval
from ..spec.resources.common import HeldFiles, Page, Upload
from ..spec.resources.runs import EditPreview, Revision, Run
from ..spec.resources.trail import Event, Transcript, TranscriptEntry
from ..spec.states import ENDED, ApprovalStatus, RunStatus
from .requester import Polling, checked, given
from .routes import Routes, run_path


class RunRoutes(Routes):
    async def upload(self, file: str | os.PathLike[str] | bytes, name: str | None = None) -> Upload:
        """Store a file, given by path or content. Its `id` goes into a job, and its name becomes its key."""
        if not isinstance(file, bytes):
            with await asyncio.to_thread(open, file, "rb") as opened:  # sent as it is read, since an archive is large
                return await self._upload(name or Path(file).name, opened)
        if not name:
            raise ValueError("Content needs a `name`, whose extension says how it is read.")
        return await self._upload(name, file)

    async def _upload(self, name: str, content: IO[bytes] | bytes) -> Upload:
        return await self._api.fetch(Upload, "POST", "files", data={"name": name}, files={"file": (name, content)})

    async def start(self, job: Mapping[str, Any]) -> Run:
        """With a `thread_id` in the job, the same call again returns the same run."""
        return await self._api.fetch(Run, "POST", "runs", json=dict(job))

    async def get(self, thread_id: str, *, revision: int | None = None) -> Run:
        """As it stands now, or as that revision left it."""
        return await self._api.fetch(Run, "GET", run_path(thread_id), params=given(revision=revision))

    def list(self, *, status: RunStatus | None = None, q: str | None = None) -> AsyncGenerator[Run]:
        """The workspace's runs, newest first. `q` is part of the goal, the thread id or the starter's name."""
        return self._api.pages(Page[Run], "runs", status=status, q=q)

    async def follow(self, thread_id: str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Each event with an id above `after`, once, until the run has ended. Outlasts a restart of the server."""
        polling, path = Polling(), run_path(thread_id, "events")
        while True:
            began_after = after
            with polling.bearing_outages():
                ended = (await self.get(thread_id)).status in ENDED
                async with self._api.http.sse(
                    path, headers={"Last-Event-ID": str(after)}, max_event_size=None
                ) as stream:
                    await checked(stream.response)
                    try:
                        async for sent in stream:
                            if sent.data:  # else it only keeps the connection alive
                                event = Event.model_validate_json(sent.data)
                                after = event.id
                                yield event
                    finally:
                        polling.answered()
                # A proxy can close a stream cleanly too, so only an empty stream of an ended run proves the end.
                if ended and after == began_after:
                    return
            if after == began_after:
                await polling.pause()

    async def wait(self, thread_id: str, *, timeout: float | None = None) -> Run:
        """The run, once it has ended, is paused or waits for a person. Raises TimeoutError after `timeout` seconds."""
        polling = Polling()
        async with asyncio.timeout(timeout):
            while True:
                with polling.bearing_outages():
                    run = await self.get(thread_id)
                    if run.status not in ("queued", "running"):
                        return run
                    polling.answered()
                await polling.pause()

    async def pause(self, thread_id: str) -> Run:
        """Start nothing new. The run stays `running` until the calls under way have landed."""
        return await self._control(thread_id, "pause")

    async def resume(self, thread_id: str, *, budget: Mapping[str, float] | None = None) -> Run:
        """A budget is merged into the run's. Never answers an approval."""
        return await self._control(thread_id, "resume", budget=None if budget is None else dict(budget))

    async def cancel(self, thread_id: str) -> Run:
        """End the revision. Finished cells stay, and a later edit starts the next."""
        return await self._control(thread_id, "cancel")

    async def retry(
        self,
        thread_id: str,
        *,
        step: str | None = None,
        keys: Sequence[str] | None = None,
        hint: str | None = None,
        redo: bool = False,
    ) -> Run:
        """Run the failed items again, then what depends on them. With `redo`, the step's succeeded items too."""
        return await self._control(thread_id, "retry", step=step, keys=keys, hint=hint, redo=redo)

    async def replan(self, thread_id: str, instruction: str) -> Run:
        """Steer the unfinished part."""
        return await self._control(thread_id, "replan", instruction=instruction)

    async def edit(self, thread_id: str, changes: Mapping[str, Any] | None = None) -> Run:
        """Change the job in place. `changes` has fields of the job, or such as `add`, `refresh` and `pilot`."""
        return await self._api.fetch(Run, "POST", run_path(thread_id, "edit"), json=dict(changes or {}))

    async def preview_edit(self, thread_id: str, changes: Mapping[str, Any]) -> EditPreview:
        """What `edit` would ask, keep and set aside, and about what it would cost. It changes nothing."""
        return await self._api.fetch(
            EditPreview, "POST", run_path(thread_id, "edit"), json={**changes, "dry_run": True}
        )

    def revisions(self, thread_id: str) -> AsyncGenerator[Revision]:
        """Oldest first."""
        return self._api.pages(Page[Revision], run_path(thread_id, "revisions"))

    async def job(self, thread_id: str) -> dict[str, Any]:
        """The job as it stands, with the plan in use."""
        return (await self._api.send("GET", run_path(thread_id, "job"))).json()

    async def held_files(self, thread_id: str, input: str) -> HeldFiles:
        """The keys and hashes of the files that an input has now."""
        return await self._api.fetch(HeldFiles, "GET", run_path(thread_id, "files"), params={"input": input})

    async def fork(self, thread_id: str, changes: Mapping[str, Any] | None = None) -> Run:
        """A separate copy that pays only for calls that differ. Each field replaces the job's; None removes it."""
        return await self._api.fetch(Run, "POST", run_path(thread_id, "fork"), json=dict(changes or {}))

    async def delete(self, thread_id: str) -> None:
        """Remove an ended run and its data."""
        await self._api.send("DELETE", run_path(thread_id))

    def approvals(
        self, thread_id: str | None = None, *, status: ApprovalStatus | None = "pending", q: str | None = None
    ) -> AsyncGenerator[Approval]:
        """Of one run or of the workspace, oldest first. A `status` of None gives all."""
        path = "approvals" if thread_id is None else run_path(thread_id, "approvals")
        return self._api.pages(Page[Approval], path, status=status, q=q, limit=1000)

    async def decide(
        self,
        thread_id: str,
        ids: int | Sequence[int],
        decision: Literal["approve", "edit", "reject", "done", "redo", "answer"],
        *,
        args: Mapping[str, Any] | None = None,
        answer: str | None = None,
        data: Any = None,
        comment: str | None = None,
    ) -> Run:
        """Decide one approval or several: all of them, or none. `edit` takes `args`; `answer`, `answer` or `data`."""
        chosen, edited = [ids] if isinstance(ids, int) else [*ids], None if args is None else dict(args)
        body = {"ids": chosen, "decision": decision, "args": edited, "answer": answer, "data": data, "comment": comment}
        return await self._control(thread_id, "approvals", **body)

    async def signal(
        self, thread_id: str, name: str, *, key: str | None = None, data: Any = None, id: str | None = None
    ) -> Run:
        """End the wait of the item with that key, or of all. With an `id`, the same call again does nothing."""
        return await self._control(thread_id, "signals", name=name, key=key, data=data, id=id)

    async def tell(self, thread_id: str, step: str, text: str, *, key: str | None = None) -> Run:
        """Send a message to the agent of one item, or of all. It reads it at its next turn."""
        return await self._control(thread_id, "messages", step=step, key=key, text=text)

    async def transcript(
        self, thread_id: str, step: str, key: str | None = None, *, follow: bool = False
    ) -> AsyncGenerator[TranscriptEntry]:
        """What an item's agent thought, called and saw, and was told. With `follow`, until the item has ended."""
        polling, after, path = Polling(), 0, run_path(thread_id, "transcript")
        while True:
            with polling.bearing_outages():
                ended = not follow or (await self.get(thread_id)).status in ENDED
                page = await self._api.fetch(Transcript, "GET", path, params=given(step=step, key=key, after=after))
                if follow:  # otherwise an outage is raised at once
                    polling.answered()
                for entry in page.data:
                    after = entry.id
                    yield entry
                if page.next is not None:
                    continue
                if ended or page.status not in ("pending", "running", "waiting"):
                    return
            await polling.pause()

    async def download(self, thread_id: str, name: str, *, version: int | None = None) -> bytes:
        """An artifact's content: the newest version, unless another is named."""
        return (
            await self._api.send("GET", run_path(thread_id, "artifacts", name), params=given(version=version))
        ).content
