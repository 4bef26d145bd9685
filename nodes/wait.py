"""The wait node: let the calls under way land, then interrupt the graph so that the run holds no worker."""

from langgraph.types import interrupt

from .state import Drive, RunState


async def wait(drive: Drive) -> RunState:
    stop = drive.run.signal.stop
    if stop is not None:
        await drive.window.drain()
    # The value that resumes it is ignored: decisions are read from their records.
    interrupt(stop and {"status": stop.status, "reason": stop.reason})
    return {"next": "plan", "stop": None}
