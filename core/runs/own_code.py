"""The user's own tools and steps that a run depends on. Each is named as in `Toolbox.versions`."""

from collections.abc import Iterable

from ..spec.job import Job, Step
from ..spec.tools import Toolbox
from ..store.records import RunRecord
from .snapshot import Snapshot


def _named_by(steps: Iterable[Step]) -> set[str]:
    return {f"code {step.code}" for step in steps if step.code}


def versions_for(job: Job, toolbox: Toolbox) -> dict[str, str]:
    """Where the plan is left to a model, any of the steps may come into it."""
    steps = _named_by(job.plan.steps) if job.plan else {f"code {name}" for name in toolbox.code}
    wanted = steps | {f"tool {name}" for name in job.tools}
    return {name: version for name, version in toolbox.versions.items() if name in wanted}


def edited_since(run: RunRecord, toolbox: Toolbox) -> list[str]:
    """A run that recorded no version counts as unchanged."""
    now = toolbox.versions
    return sorted(name for name, version in (run.code or {}).items() if now.get(name, version) != version)


def lacking(snapshot: Snapshot, toolbox: Toolbox) -> list[str]:
    """What the run still needs, and this process has not loaded."""
    run, steps = snapshot.run, [step.spec for step in snapshot.unsettled]
    tools = run.job.tools if run.plan is None else [name for step in steps for name in step.tool_names]
    needed = _named_by(steps) | ({f"tool {name}" for name in tools} & (run.code or {}).keys())
    return sorted(needed - toolbox.versions.keys())
