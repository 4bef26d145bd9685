"""What a job asks of this server, checked before it is accepted."""

import difflib

from ..edits import sources
from ..runs.rules import rules_of
from ..services import Services
from ..spec.connections import reading_problem, usable_in
from ..spec.errors import Failure, Invalid
from ..spec.job import ANY_TOOL, Budget, Job, Plan, Step
from ..spec.secret_headers import NOTICE_CODE, restore_secrets, secret_names, warning_about
from ..spec.settings import Settings
from ..spec.validation import Rules
from ..store import notices
from ..store.database import Connection
from ..store.records import RunRecord
from ..system.outbound import check_url
from ..tools.invocation import check_credential


def _grant_problem(name: str, job: Job, rules: Rules) -> str | None:
    """A graph may make its LangChain tools as it runs, so a job with code may name any that is no slip of the pen."""
    code = [each for each in rules.toolbox.code.values() if not job.plan or each.name in job.plan.code]
    if not code:
        if job.tools[name].reads:
            return f"`reads` marks a LangChain tool of your own graph, and no graph here runs '{name}'"
        return None if name == ANY_TOOL else rules.tool_problem(name)
    known = {*rules.toolbox.tools, *(tool for each in code for tool in each.tool_names)}
    meant = [] if name in known else difflib.get_close_matches(name, known - job.tools.keys(), 1, cutoff=0.85)
    return f"unknown tool '{name}' (did you mean '{meant[0]}'?)" if meant else None


def check_grants(job: Job, rules: Rules, settings: Settings, workspace: str) -> None:
    for name, grant in job.tools.items():
        problem = _grant_problem(name, job, rules)
        if problem:
            raise Invalid(f"tools: {problem}.", "invalid_job")
        if grant.credential is not None and grant.credential not in settings.credentials:
            raise Invalid(f"tools.{name}: the settings have no credential named '{grant.credential}'.", "invalid_job")
        try:
            check_credential(settings, grant, workspace)
        except Failure as error:
            raise Invalid(f"tools.{name}: {error}", "invalid_job") from None
        if grant.verify:
            if not grant.verify.checks:
                raise Invalid(f"tools.{name}.verify needs `checks` that tell whether it happened.", "invalid_job")
            rules.check_probe(f"tools.{name}.verify", grant.verify, {"args", "idempotency_key", "key", "today"})
    if job.webhook_url:
        try:
            check_url(job.webhook_url, settings)
        except Failure as error:
            raise Invalid(f"webhook_url: {error}", "invalid_job") from None
        if workspace not in settings.webhook_secret_by_workspace:
            setting = "PERDURE_WEBHOOK_SECRET" if workspace == "default" else f"`webhook_secrets.{workspace}`"
            raise Invalid(f"webhook_url needs {setting}, with which webhooks are signed.", "invalid_job")
    for number, probe in enumerate(job.requires):
        rules.check_probe(f"requires.{number}", probe, {"today"})


async def check_job(conn: Connection, services: Services, run: RunRecord) -> None:
    """Its grants and probes, and the secrets that it has written out."""
    check_grants(run.job, rules_of(services, run), services.settings, run.workspace)
    calls = run.job.model_dump(include={"plan", "tools", "requires"})
    restore_secrets(calls, None)  # refuses a placeholder that was copied from another run
    for header in secret_names(calls):
        await notices.add(conn, run.id, NOTICE_CODE, warning_about(header))


def check_connections(run: RunRecord, settings: Settings) -> None:
    for name, source in sources.unread(run).items():
        problem = reading_problem(source, usable_in(run.workspace, settings.connections))
        if problem:
            raise Invalid(f"inputs.{name}: {problem}.", "invalid_job")


def needs_model(step: Step, services: Services) -> bool:
    return step.judge or step.strategy not in services.strategies or services.strategies[step.strategy].calls_model


def check_models(run: RunRecord, budget: Budget, services: Services) -> None:
    steps = Plan.model_validate(run.plan).steps if run.plan else None
    default = run.job.model or services.settings.model
    callers = [step for step in steps or [] if needs_model(step, services)]
    asked = {default} if steps is None else {name for step in callers for name in step.models(default)}
    if None in asked:
        raise Invalid(
            "No model is configured. Set PERDURE_MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another server), "
            "or use `--model local`, which needs no key.",
            "no_model",
        )
    most = budget.over(services.settings.default_budget).max_steps or 0
    if steps is not None and len(steps) > most:
        raise Invalid(f"The plan has {len(steps)} steps, and the budget's max_steps is {most}.", "invalid_job")
    # A user's own code may or may not call a model.
    asked |= {name for step in steps or () if step.code for name in step.models(default) if name}
    if asked:
        for name in filter(None, {*asked, services.settings.fallback_model}):
            problem = services.models.cost_limit_problem(name, budget)
            if problem:
                raise Invalid(problem, "no_price")
