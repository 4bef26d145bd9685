"""The transaction in which a job is taken in. It lasts while the job's tables are read, so only a few may be open."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..services import Services
from ..spec.job import Job
from ..store.database import Connection
from ..system.isolation import working_for
from .access import Principal


def names_files(job: Job) -> bool:
    return any(source.file_ids for source in job.inputs.values())


@asynccontextmanager
async def intake(services: Services, who: Principal, *, reads_files: bool) -> AsyncIterator[Connection]:
    """Waits for its turn without a connection. Workspaces take turns, and so do the jobs with and without files."""
    owner = (who.workspace, reads_files)
    before = working_for.set(owner)
    try:
        async with services.intake_slots.taken_by(owner), services.db.transaction() as conn:
            yield conn
    finally:
        working_for.reset(before)
