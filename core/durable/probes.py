"""Looking at the outside world as it is now. These reads are never answered from the journal."""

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


def _tells(status: int) -> bool:
    """A 401 is no "no". Taken for one, it would have an action sent twice."""
    return 200 <= status < 300 or status in (404, 410)


async def probe_problem(run: ActiveRun, probe: Probe, scope: Scope, data: RunData) -> str | None:
    """Which check does not hold, or None. Raises Failure if the call itself fails."""
    scope = {"today": run.record.today, **scope}
    args, grant = render_args(probe.tool, probe.args, scope), run.record.job.tools.get(probe.tool, Grant())
    tool = check_call(run.services.toolbox, run.services.settings, probe.tool, args, grant, run.record.workspace)
    if tool.acts(args):
        raise Failure("tool", "not_a_read", f"A check may only read, and this use of '{probe.tool}' acts.", final=True)
    with telemetry.tool_span(tool.name, run.record.thread_id):
        output = await run_tool(tool, ToolCall(args, grant, run.services.settings, data))
    check = failed_check(probe.checks, {**scope, "output": output})
    if check and tool is HTTP_REQUEST and not _tells(output["status"]):
        message = f"`{check}` cannot be told from the status {output['status']}: {clip(show(output), 300)}"
        raise Failure("tool", f"http_{output['status']}", message, final=True)
    return check and f"`{check}` is false for {clip(show(output), 300)}"
