"""A restored database has forgotten what was sent after its backup. So each action that it lacks is in doubt."""

from dataclasses import replace

from ...runs import doubts
from ...spec.errors import Waiting
from ...store import origin
from ...store.records import Effect, OpenItem
from ..active import ActiveRun

CAUSE = (
    "The database was restored from a backup, and does not know whether this action was sent after that backup. "
    "Each action is asked about until an operator runs `perdure db accept-restore`."
)


async def may_send(run: ActiveRun, item: OpenItem, begun: Effect) -> bool:
    """For an intent that is on record. False if the ledger has moved on, and Waiting if a person must say."""
    noticed_at = None if run.restore_ruled_out else await run.lease.read(origin.restore_noticed_at)
    if noticed_at is None:
        run.restore_ruled_out = True  # a restore costs a worker its runs, so each needs only one look
        return True
    earlier = [replace(begun, tries=tries).doubt for tries in range(1, begun.tries)]
    if earlier and await run.lease.read(origin.was_ordered_since, earlier, noticed_at):
        return True
    if await run.lease.write("approval", doubts.ask, run.record.id, item, begun, CAUSE, None):
        raise Waiting
    return False
