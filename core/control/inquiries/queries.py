"""`query`: one SELECT over a thread's tables."""

from ...compute.sql import MAX_ROWS
from ...services import Services
from ...spec.errors import Failure, Invalid
from ...spec.inquiries import SelectedRows
from ...store.records import RunRecord
from ..revision_records import snapshot_at
from .thread_tables import ThreadTables


async def query(services: Services, run: RunRecord, sql: str, revision: int | None = None) -> SelectedRows:
    tables = ThreadTables(services, await services.db.read(snapshot_at, run, revision))
    try:
        return SelectedRows(rows=await tables.select(sql, MAX_ROWS))
    except Failure as failure:
        raise Invalid(f"{failure}\nAll tables: {', '.join(tables.names)}.", failure.code) from None
