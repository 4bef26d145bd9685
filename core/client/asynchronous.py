"""The HTTP API from asyncio. Each route is written here alone: `Client` is derived from this class."""

import asyncio
import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal, Self
from urllib.parse import quote

import httpx2

from ..spec.accuracy import Audit, Reasked, Tryout
from ..spec.cells import CellState
from ..spec.inquiries import SelectedRows, TableAnswer
from ..spec.list_resources import EntryList
from ..spec.resources import (
    Approval,
    CellEvent,
    Diff,
    EditPreview,
    Event,
    Item,
    Memory,
    Page,
    Revision,
    Run,
    Schedule,
    Score,
    Transcript,
    TranscriptEntry,
    Upload,
)
from ..spec.states import ENDED, ApprovalStatus, ItemStatus, RunStatus
from .requester import ApiError, Polling, Requester, checked, given

__all__ = ["ApiError", "AsyncClient"]


def _path(thread_id: str, *rest: str) -> str:
    return "/".join(["runs", *(quote(part, safe="") for part in (thread_id, *rest))])


class AsyncClient:
    """A Perdure server. A refusal raises `ApiError`, and a server out of reach `httpx2.TransportError`.

    Args:
        key: An API key. By default PERDURE_API_KEY, if that is set.
        timeout: Seconds of silence after which a request is given up.
        transport: For a proxy, certificates or an application in the same process.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        timeout: float = 600,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        key = (key or os.environ.get("PERDURE_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):  # httpx2 would quote it in its error
            raise ValueError("The API key holds a character that no key has.")
        http = httpx2.AsyncClient(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            transport=transport,
        )
        self._api = Requester(http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._api.http.aclose()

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
        return await self._api.fetch(Run, "GET", _path(thread_id), params=given(revision=revision))

    def list(self, *, status: RunStatus | None = None, q: str | None = None) -> AsyncGenerator[Run]:
        """The workspace's runs, newest first. `q` is part of the goal, the thread id or the starter's name."""
        return self._api.pages(Page[Run], "runs", status=status, q=q)

    def items(
        self,
        thread_id: str,
        *,
        step: str | None = None,
        status: ItemStatus | None = None,
        state: CellState | None = None,
        field: str | None = None,
        value: str | None = None,
        q: str | None = None,
        sort: str | None = None,
        unread: bool | None = None,
        gaps: bool | None = None,
        order: Literal["doubt"] | None = None,
    ) -> AsyncGenerator[Item]:
        """By step, then in input order or by the column `sort`. `state` is that of any cell, or of `field`.

        With `order="doubt"`, one step's likeliest mistakes come first, each with its `doubt`."""
        filters = {"status": status, "state": state, "field": field, "value": value, "q": q, "sort": sort, "gaps": gaps}
        filters |= {"unread": unread, "order": order}
        return self._api.pages(Page[Item], _path(thread_id, "items"), step=step, limit=1000, **filters)

    async def table(self, thread_id: str, *, step: str | None = None, format: str = "csv", **options: Any) -> bytes:
        """A step's table as it stands now. `options`: the filters of `items`, `include`, `quotes`, `review`, `keys`,
        `revision`."""
        query = given(step=step, format=format, **options)
        return (await self._api.send("GET", _path(thread_id, "table"), params=query)).content

    async def save_table(
        self, thread_id: str, file: str | os.PathLike[str], *, step: str | None = None, **options: Any
    ) -> None:
        """As `table`, into a file whose extension gives the format, a piece at a time."""
        path = Path(file)
        suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
        await self._api.save(_path(thread_id, "table"), given(step=step, format=suffix, **options), path)

    async def diff(
        self, before: str, after: str | None = None, *, step: str | None = None, limit: int = 1000,
        before_revision: int | None = None, after_revision: int | None = None,
    ) -> Diff:  # fmt: skip
        """The cells whose values differ between two runs or revisions, and what each cost.

        With one thread and no revision, its last revision is compared with the table as it stands.
        """
        query = given(
            against=after and before, against_revision=before_revision, revision=after_revision, step=step, limit=limit
        )
        return await self._api.fetch(Diff, "GET", _path(after or before, "diff"), params=query)

    async def score(
        self, thread_id: str, gold: str | Sequence[Mapping[str, Any]], *, step: str | None = None,
        match: str | None = None,
    ) -> Score:  # fmt: skip
        """The model's values against gold rows, or against the reviewed cells of the run with that thread id."""
        source = {"run": gold} if isinstance(gold, str) else {"rows": [dict(row) for row in gold]}
        body = source | given(step=step, match=match)
        return await self._api.fetch(Score, "POST", _path(thread_id, "score"), json=body)

    async def audit(
        self, thread_id: str, *, step: str | None = None, size: int | None = None, fields: Sequence[str] | None = None
    ) -> Audit:
        """Draw rows at random, for people to judge with `review`."""
        body = given(step=step, size=size, fields=fields and [*fields])
        return await self._api.fetch(Audit, "POST", _path(thread_id, "audits"), json=body)

    async def get_audit(self, thread_id: str, audit_id: int, *, within: float | None = None) -> Audit:
        """How many of the model's own values are right, with 95% bounds."""
        return await self._api.fetch(
            Audit, "GET", _path(thread_id, "audits", str(audit_id)), params=given(within=within)
        )

    def audits(self, thread_id: str, *, step: str | None = None, within: float | None = None) -> AsyncGenerator[Audit]:
        """Newest first."""
        return self._api.pages(Page[Audit], _path(thread_id, "audits"), step=step, within=within, limit=1)

    async def give_gold(
        self, thread_id: str, audit_id: int, rows: Sequence[Mapping[str, Any]], *, match: str | None = None
    ) -> Audit:
        """Let a table of right values stand in for people, in the audit's rows that it has."""
        body = given(rows=[dict(row) for row in rows], match=match)
        return await self._api.fetch(Audit, "POST", _path(thread_id, "audits", str(audit_id), "gold"), json=body)

    async def reask(self, thread_id: str, *, step: str | None = None, dry_run: bool = False) -> Reasked:
        """Ask again for the rows that are like corrected ones. With `dry_run`, only say which, and the cost."""
        return await self._api.fetch(Reasked, "POST", _path(thread_id, "reask"), json=given(step=step, dry_run=dry_run))

    async def try_out(self, thread_id: str, change: Mapping[str, Any], *, step: str | None = None) -> Tryout:
        """Try other options of a step on the rows that people have judged. `wait` for its `id`, then `get_tryout`."""
        body = given(step=step, change=dict(change))
        return await self._api.fetch(Tryout, "POST", _path(thread_id, "tryouts"), json=body)

    async def get_tryout(self, thread_id: str, tryout_id: str) -> Tryout:
        return await self._api.fetch(Tryout, "GET", _path(thread_id, "tryouts", tryout_id))

    async def adopt(self, thread_id: str, tryout_id: str) -> Run:
        """Make a tryout's change to the job."""
        return await self._api.fetch(Run, "POST", _path(thread_id, "tryouts", tryout_id, "adopt"))

    async def query(self, thread_id: str, sql: str, *, revision: int | None = None) -> Sequence[dict[str, Any]]:
        """The rows of one SELECT over the run's inputs, its steps and `cells`."""
        return (
            await self._api.fetch(
                SelectedRows, "POST", _path(thread_id, "query"), json=given(sql=sql, revision=revision)
            )
        ).rows

    async def ask(self, thread_id: str, question: str, *, model: str | None = None) -> TableAnswer:
        """An answer in words, with the cells that it rests on. Its calls count toward the run's budget."""
        body = given(question=question, model=model)
        return await self._api.fetch(TableAnswer, "POST", _path(thread_id, "ask"), json=body)

    async def follow(self, thread_id: str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Each event with an id above `after`, once, until the run has ended. Outlasts a restart of the server."""
        polling, path = Polling(), _path(thread_id, "events")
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
        return await self._api.fetch(Run, "POST", _path(thread_id, "edit"), json=dict(changes or {}))

    async def preview_edit(self, thread_id: str, changes: Mapping[str, Any]) -> EditPreview:
        """What `edit` would ask, keep and set aside, and about what it would cost. It changes nothing."""
        return await self._api.fetch(EditPreview, "POST", _path(thread_id, "edit"), json={**changes, "dry_run": True})

    def revisions(self, thread_id: str) -> AsyncGenerator[Revision]:
        """Oldest first."""
        return self._api.pages(Page[Revision], _path(thread_id, "revisions"))

    async def job(self, thread_id: str) -> dict[str, Any]:
        """The job as it stands, with the plan in use."""
        return (await self._api.send("GET", _path(thread_id, "job"))).json()

    def cell_history(self, thread_id: str, step: str, key: str, field: str | None = None) -> AsyncGenerator[CellEvent]:
        """The model's values and people's words, oldest first."""
        return self._api.pages(Page[CellEvent], _path(thread_id, "cells", "history"), step=step, key=key, field=field)

    async def take_corrections(self, thread_id: str, source: str) -> Run:
        """Take over what people have corrected in a fork, or in the parent, since the two parted."""
        return await self._control(thread_id, "corrections", source=source)

    async def fork(self, thread_id: str, changes: Mapping[str, Any] | None = None) -> Run:
        """A separate copy that pays only for calls that differ. Each field replaces the job's; None removes it."""
        return await self._api.fetch(Run, "POST", _path(thread_id, "fork"), json=dict(changes or {}))

    async def delete(self, thread_id: str) -> None:
        """Remove an ended run and its data."""
        await self._api.send("DELETE", _path(thread_id))

    async def correct(self, thread_id: str, step: str, key: str, output: Any) -> Run:
        """Replace an item's result. What depends on it runs again."""
        body = {"step": step, "key": key, "output": output}
        return await self._api.fetch(Run, "PATCH", _path(thread_id, "items"), json=body)

    async def entries(self, thread_id: str, step: str, key: str, field: str) -> EntryList:
        """One list of an item, with the ids by which `review` names its entries and gaps."""
        query = {"step": step, "key": key, "field": field}
        return await self._api.fetch(EntryList, "GET", _path(thread_id, "entries"), params=query)

    async def review(
        self,
        thread_id: str,
        step: str,
        key: str,
        *,
        cells: Mapping[str, Any] | None = None,
        confirm: Sequence[str] = (),
        revert: Sequence[str] = (),
        entries: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
        was: Mapping[str, Any] | None = None,
        comment: str | None = None,
        quote: str | None = None,
    ) -> Run:
        """Correct cells, confirm them, or give them back to the model. If `was` is no longer so, the answer is 409."""
        edit = {"cells": dict(cells or {}), "confirm": [*confirm], "revert": [*revert], "was": dict(was or {})}
        edit |= given(comment=comment, quote=quote, entries=entries)
        return await self._api.fetch(Run, "PATCH", _path(thread_id, "items"), json={"step": step, "key": key} | edit)

    def approvals(
        self, thread_id: str | None = None, *, status: ApprovalStatus | None = "pending", q: str | None = None
    ) -> AsyncGenerator[Approval]:
        """Of one run or of the workspace, oldest first. A `status` of None gives all."""
        path = "approvals" if thread_id is None else _path(thread_id, "approvals")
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
        polling, after, path = Polling(), 0, _path(thread_id, "transcript")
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
        return (await self._api.send("GET", _path(thread_id, "artifacts", name), params=given(version=version))).content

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
        return self._api.pages(Page[Run], f"schedules/{quote(name, safe='')}/runs")

    async def run_schedule(self, name: str) -> Run:
        """Start its job now, as the clock would."""
        return await self._api.fetch(Run, "POST", f"schedules/{quote(name, safe='')}/runs")

    async def delete_schedule(self, name: str) -> None:
        """Its runs stay."""
        await self._api.send("DELETE", f"schedules/{quote(name, safe='')}")

    def memories(self) -> AsyncGenerator[Memory]:
        """The workspace's long-term memory, newest first."""
        return self._api.pages(Page[Memory], "memories", limit=1000)

    async def delete_memory(self, memory_id: str) -> None:
        await self._api.send("DELETE", f"memories/{quote(memory_id, safe='')}")

    async def _control(self, thread_id: str, verb: str, **body: Any) -> Run:
        return await self._api.fetch(Run, "POST", _path(thread_id, verb), json=given(**body))
