"""What an edit does to a thread's inputs. Callers hold the run's row lock."""

from dataclasses import dataclass, field
from datetime import datetime

from ..runs.input_datasets import fingerprint_of
from ..runs.snapshot import Snapshot
from ..spec.errors import Invalid, NotFound, TooLarge
from ..spec.job import Input
from ..spec.jsons import Row
from ..spec.limits import FileLimits
from ..store import inputs, row_merges
from ..store.database import Connection
from ..store.row_merges import Merged
from . import rows, sources
from .erasure import Erasure, erase_rows

DRAFT = "+edit"
GIVEN = "="  # with an input's name: its rows as a job last gave them, once people have changed them
_TRIED = "<"  # likewise: its rows before a trial


@dataclass(frozen=True)
class InputChanges:
    replaced: dict[str, Input] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    added: dict[str, Input] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)
    is_given: bool = False  # by a job file or a schedule, which will give its rows again
    keeps_others_rows: bool = False  # what is replaced leaves alone the rows that people have added or removed
    restored: dict[str, Row] | None = None  # the profile before a trial, whose rows come back
    as_in: int | None = None  # the revision whose uploaded rows come back


class InputEdit:
    """After `make`, its `profile`, `merges`, `erasures` and `notices` tell what was done."""

    def __init__(self, conn: Connection, snapshot: Snapshot, limits: FileLimits, since: datetime) -> None:
        self._conn, self._snapshot, self._run, self._limits, self._since = conn, snapshot, snapshot.run, limits, since
        self.profile = {
            name: known | {"changes": sources.NO_CHANGES} if "changes" in known else known
            for name, known in snapshot.run.profile.items()
        }
        self.merges: list[tuple[str, Merged]] = []
        self.erasures: list[Erasure] = []
        self.notices: list[str] = []

    async def make(self, changes: InputChanges, *, refresh: bool, is_trial: bool) -> None:
        conn, run = self._conn, self._run
        if changes.restored is not None:
            await self._restore(changes.restored)
        of_last_trial = [name for name in await inputs.names(conn, run.id) if name.startswith(_TRIED)]
        await inputs.remove(conn, run.id, of_last_trial)
        if is_trial:
            for name in run.profile:
                await inputs.share(conn, run.id, name, run.id, _TRIED + name)
        if changes.as_in is not None:
            await self._go_back(changes.as_in)
        for name in changes.dropped:
            await self._drop(name)
        connected = sources.connected(run)
        for name, source in ((connected if refresh else {}) | changes.replaced).items():
            if name in changes.dropped or (source.thread == run.thread_id and not (refresh and name in connected)):
                continue
            source = connected[name] if source.thread == run.thread_id else source
            if source.connection is None:
                await self._replace(name, source, changes)
            elif refresh or source != connected.get(name):
                await inputs.remove(conn, run.id, [GIVEN + name])
                self.profile[name] = await sources.leave_unread(conn, run, run, name, source)
        for name, keys in changes.removed.items():
            await self._keep_as_given(name)
            without_samples = self.profile[name] | {"samples": [], "values": {}}
            self.erasures.append(await erase_rows(conn, self._snapshot, name, keys))
            await self._note(name, without_samples, Merged([], [], self.erasures[-1].positions, []))
        for name, source in changes.added.items():
            await self._add(name, source)
        await inputs.remove(conn, run.id, [DRAFT])

    async def _drop(self, name: str) -> None:
        await row_merges.archive(self._conn, self._run.id, [name])
        await inputs.remove(self._conn, self._run.id, [name, GIVEN + name, sources.last_reading(name)])
        del self.profile[name]

    async def _restore(self, profile: dict[str, Row]) -> None:
        for name in self.profile.keys() - profile.keys():
            await self._drop(name)
        for name, known in profile.items():
            if await inputs.dataset_of(self._conn, self._run.id, _TRIED + name):
                merged = await rows.merge(self._conn, self._run.id, name, _TRIED + name, {}, self._since)
                await self._note(name, known, merged)

    async def _go_back(self, revision: int) -> None:
        conn, run_id = self._conn, self._run.id
        for name, known in self._run.profile.items():
            if "source" not in known:
                await self._keep_as_given(name)
                await inputs.copy_past(conn, run_id, name, revision, DRAFT)
                await self._note(name, known, await rows.merge(conn, run_id, name, DRAFT, {}, self._since))

    async def _replace(self, name: str, source: Input, changes: InputChanges) -> None:
        conn, run_id, given = self._conn, self._run.id, GIVEN + name
        if source.thread is None and await inputs.fingerprint(conn, run_id, name) == fingerprint_of(source):
            if changes.is_given:
                await inputs.remove(conn, run_id, [given])
            return
        if not changes.is_given and name in self.profile:
            await self._keep_as_given(name)
        profile = await sources.read_into(conn, self._run, name, DRAFT, source, self._limits)
        self.notices += profile.get("notices", ())
        await inputs.remove(conn, run_id, [sources.last_reading(name)])
        base = given if changes.keeps_others_rows and await inputs.dataset_of(conn, run_id, given) else None
        await self._note(name, profile, await rows.merge(conn, run_id, name, DRAFT, profile, self._since, base=base))
        if base:
            await inputs.share(conn, run_id, DRAFT, run_id, base)
        elif changes.is_given:
            await inputs.remove(conn, run_id, [given])

    async def _keep_as_given(self, name: str) -> None:
        conn, run = self._conn, self._run
        if name not in self.profile:
            raise NotFound(f"The job has no input '{name}'. It has: {', '.join(self.profile) or 'none'}.")
        is_given_again = run.job_name and "source" not in self.profile[name]
        if is_given_again and not await inputs.dataset_of(conn, run.id, GIVEN + name):
            await inputs.share(conn, run.id, name, run.id, GIVEN + name)

    async def _add(self, name: str, source: Input) -> None:
        await self._keep_as_given(name)
        known = self.profile[name]
        if "source" in known or source.connection:
            raise Invalid(f"add.{name}: rows of a connection are added there, and then read with `refresh`.")
        if known["count"] and (known["kind"] == "files") != (source.files is not None):
            raise Invalid(f"add.{name}: the input holds {known['kind']}, so only such can be added.")
        source = source.model_copy(update={"key": source.key or known.get("key")}) if source.files is None else source
        drafted = await sources.read_into(self._conn, self._run, name, DRAFT, source, self._limits)
        self.notices += drafted.get("notices", ())
        columns = list(dict.fromkeys([*(known["columns"] or ()), *(drafted["columns"] or ())])) or None
        merged = await rows.merge(self._conn, self._run.id, name, DRAFT, drafted, self._since, whole=False)
        await self._note(name, (known if known["count"] else drafted) | {"columns": columns}, merged)

    async def _note(self, name: str, profile: Row, merged: Merged) -> None:
        count = await row_merges.count(self._conn, self._run.id, name)
        if count > self._limits.max_rows:
            raise TooLarge(f"The input '{name}' would have more than {self._limits.max_rows:,} items.")
        so_far = self.profile.get(name, {}).get("changes", sources.NO_CHANGES)
        changes = {kind: so_far[kind] + more for kind, more in rows.counts_of(merged).items()}
        self.profile[name] = profile | {"count": count, "changes": changes}
        self.merges.append((name, merged))
