"""The checks at the start and on each resume. Where the records and the world differ, the world wins."""

from ..core.durable.active import ActiveRun
from ..core.durable.inputs.step_data import StoredData
from ..core.durable.probes import probe_problem
from ..core.runs import restarts
from ..core.runs.snapshot import load_snapshot
from ..core.spec.errors import Failure
from ..core.spec.job import Probe
from ..core.spec.states import Stop
from ..core.spec.transitions import ITEM_REDO
from ..core.store import files, notes
from ..core.store.database import Connection
from ..core.store.moves.item_moves import Restart

TRIES = 3


async def check_reality(run: ActiveRun) -> None:
    probes = [] if run.record.accepted and not _may_act(run) else run.record.job.requires
    for number, probe in enumerate(probes, 1):
        if problem := await _unmet(run, probe):
            what = f"Requirement {number} of the job ({probe.tool})"
            noted = f"{what} did not hold at one point, and the run paused until it did."
            await run.lease.write("redo", notes.add, run.record.id, "difference", "perdure", noted)
            run.signal.halt(
                Stop("paused", "requires", f"{what} does not hold: {problem}. Put that right, then resume.")
            )
    for artifact in await run.lease.read(files.damaged_artifacts, run.record.id):
        await run.lease.write("redo", _write_again, artifact)


def _may_act(run: ActiveRun) -> bool:
    """Taking in a correction needs nothing of the world, unless a step that is done again has a granted tool."""
    return any(name in run.record.job.tools for step in run.snapshot.unsettled for name in step.spec.tool_names)


async def _unmet(run: ActiveRun, probe: Probe, tries: int = TRIES) -> str | None:
    try:
        return await probe_problem(run, probe, {}, StoredData(run))
    except Failure as failure:
        if failure.final or tries == 1:
            return str(failure)
    await run.signal.sleep(run.services.settings.backoff_seconds)
    return await _unmet(run, probe, tries - 1)


async def _write_again(conn: Connection, artifact: files.StoredArtifact) -> None:
    snapshot = await load_snapshot(conn, artifact["run_id"])
    await files.drop_damaged(conn, artifact["blob"])
    step = snapshot.steps.get(artifact["step"])
    how = Restart(ITEM_REDO, reuse=True)
    redone = await restarts.retry_items(conn, snapshot, step, how, [artifact["position"]]) if step else 0
    outcome = "so its step was run again" if redone else "and no finished step can write it again"
    await notes.add(
        conn, snapshot.run.id, "difference", "perdure", f"The file {artifact['name']} was lost or damaged, {outcome}."
    )
