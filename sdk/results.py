"""A run that was made in this process, and its tables."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import uvloop
from pydantic import PrivateAttr

from ..app.api.problems import status_of
from ..app.startup import database_url
from ..core.cells import tables
from ..core.client.requester import ApiError
from ..core.control.revision_records import snapshot_at
from ..core.exports.result_table import Layout
from ..core.spec.errors import NotFound, Refusal
from ..core.spec.resources.runs import Run
from ..core.spec.settings import Settings
from ..core.store import files, runs
from ..core.store.database import Database
from ..core.store.item_search import Sought
from .frames import Table

T = TypeVar("T")


def in_own_loop(work: Callable[[], Coroutine[Any, Any, T]]) -> Future[T]:
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(uvloop.run(work()))
        except BaseException as error:
            outcome.set_exception(error)

    # With the caller's context, which is how a notebook knows the cell that output belongs to.
    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="perdure", daemon=True).start()
    return outcome


@contextlib.contextmanager
def as_api_errors() -> Iterator[None]:
    """A program handles a refusal in one way, with a server or without."""
    try:
        yield
    except Refusal as error:
        raise ApiError(status_of(error), error.code, str(error)) from None


class LocalRun(Run):
    """A `Run`, whose results are read from the database when they are asked for. It stays on its revision."""

    _id: int = PrivateAttr()
    _settings: Settings = PrivateAttr()

    @classmethod
    def of(cls, run: Run, run_id: int, settings: Settings) -> "LocalRun":
        made = cls.model_construct(**dict(run))
        made._id, made._settings = run_id, settings
        return made

    def __repr__(self) -> str:
        return f"<LocalRun {self.thread_id}: {self.status}, {self.usage.calls:,} calls>"

    def table(self, step: str | None = None, *, include: Sequence[str] | bool = (), quotes: bool = False) -> Table:
        """The columns of `write_table`. It goes into `pandas.DataFrame` or `polars.DataFrame` as it is.

        Args:
            step: By default the last that fills fields for each item. `STEP.FIELD` gives a list, a row for each entry.
            include: Columns of the input to add, or True for all.
            quotes: Add each value's evidence.
        """

        async def read(db: Database) -> Table:
            snapshot = await db.read(snapshot_at, await db.read(runs.get, self._id), self.revision)
            found, listed = tables.table_source(snapshot, step)
            named = tables.input_columns(snapshot, found) if include is True else include or []
            layout = Layout([named] if isinstance(named, str) else named, quotes)
            return Table.of(await tables.laid_out(db, snapshot, found, Sought(), layout, listed))

        return self._read(read)

    def download(self, name: str) -> bytes:
        """An artifact, as this revision has it."""

        async def read(db: Database) -> bytes:
            then = await db.read(runs.get, self._id)
            versions = {each.name: each.version for each in self.artifacts}
            version = None if then.revision == self.revision else versions.get(name, 0)
            found = await db.read(files.artifact, self._id, name, version)
            content = await db.read(files.content, found["blob"]) if found and found["blob"] else None
            if content is None:
                known = ", ".join(artifact.name for artifact in self.artifacts) or "none"
                raise NotFound(f"The run has no artifact '{name}'. It has: {known}.")
            return content

        return self._read(read)

    def _read(self, read: Callable[[Database], Coroutine[Any, Any, T]]) -> T:
        async def work() -> T:
            with as_api_errors():
                async with Database(database_url(self._settings), 2) as db:
                    return await read(db)

        return in_own_loop(work).result()
