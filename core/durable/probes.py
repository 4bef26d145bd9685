"""Looking at the outside world as it is now. These reads are never answered from the journal."""

from typing import Any

from ..spec.errors import Failure
from ..spec.expressions import Scope, bare, evaluate
from ..spec.job import Grant, Probe
from ..spec.jsons import clip, show
from ..spec.tools import RunData, ToolCall
from ..system import telemetry
from ..tools.http import HTTP_REQUEST
from ..tools.invocation import check_call, render_args, run_tool
from .active import ActiveRun


def failed_check(checks: list[str], scope: Scope) -> str | None:
    return next((check for check in checks if not evaluate(bare(check), scope)), None)


async def probe_problem(run: ActiveRun, probe: Probe, scope: Scope, data: RunData) -> str | None:
    """Which check does not hold, or None. Raises Failure if the call itself fails."""
    output, check = await _probe(run, probe, scope, data)
    if check is None:
        return None
    _require_an_answer(probe, output, f"`{check}`")
    return f"`{check}` is false for {clip(show(output), 300)}"


async def has_happened(run: ActiveRun, verify: Probe, scope: Scope, data: RunData) -> bool:
    """What a grant's `verify` finds. Raises Failure if it cannot tell."""
    output, check = await _probe(run, verify, scope, data)
    _require_an_answer(verify, output, "Whether it happened")
    return check is None


async def _probe(run: ActiveRun, probe: Probe, scope: Scope, data: RunData) -> tuple[Any, str | None]:
    """The tool's output, and the first check that is false for it."""
    scope = {"today": run.record.today, **scope}
    args, grant = render_args(probe.tool, probe.args, scope), run.record.job.tools.get(probe.tool, Grant())
    tool = check_call(run.services.toolbox, run.services.settings, probe.tool, args, grant, run.record.workspace)
    if tool.acts(args):
        raise Failure("tool", "not_a_read", f"A check may only read, and this use of '{probe.tool}' acts.", final=True)
    with telemetry.tool_span(tool.name, run.record.thread_id):
        output = await run_tool(tool, ToolCall(args, grant, run.services.settings, data))
    return output, failed_check(probe.checks, {**scope, "output": output})


def _require_an_answer(probe: Probe, output: Any, question: str) -> None:
    """A 401 is neither a "no", which would have an action sent twice, nor a "yes", which would drop it."""
    if probe.tool != HTTP_REQUEST.name:
        return
    status = output["status"]
    if not (200 <= status < 300 or status in (404, 410)):
        message = f"{question} cannot be told from the status {status}: {clip(show(output), 300)}"
        raise Failure("tool", f"http_{status}", message, final=True)
