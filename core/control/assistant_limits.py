"""What an assistant's job may do. It reads documents that may try to steer it, so it is trusted less than its key.

What it asks beyond these limits is lowered and not refused, so that the job still runs.
"""

from dataclasses import dataclass, field

from ..spec.job import ANY_TOOL, Budget, Grant, Job, Plan
from ..spec.settings import Settings
from ..store import notices
from ..store.database import Connection

NOTICE_CODE = "assistant"
_KEPT_FROM_A_PERSON = ("reads", "idempotent", "verify")  # each lets a call go out that nobody is asked about


@dataclass
class Limits:
    settings: Settings
    before: Job | None = None  # the job that it edits
    lowered: list[str] = field(default_factory=list)

    def job(self, asked: Job) -> Job:
        tools = {name: self._grant(name, grant) for name, grant in ({ANY_TOOL: Grant()} | asked.tools).items()}
        update = {"tools": tools, "budget": self.budget(asked.budget)}
        if asked.webhook_url not in (None, self.before and self.before.webhook_url):
            self.lowered.append("An assistant cannot set `webhook_url`, since nobody approves a webhook.")
            update["webhook_url"] = self.before and self.before.webhook_url
        for gate in ("approve_plan", "pilot"):
            if self.before and getattr(self.before, gate) and not getattr(asked, gate):
                self.lowered.append(f"`{gate}` stays, since an assistant cannot stand in for the person who is asked.")
                update[gate] = getattr(self.before, gate)
        return asked.model_copy(update=update)

    def plan(self, asked: Plan | None, had: Plan) -> Plan | None:
        """A step's `confirm` stays. If the step goes, the new ones ask in its place, since it may only be renamed."""
        gated, known = {step.id for step in had.steps if step.confirm}, {step.id for step in had.steps}
        if asked is None:
            if gated:
                self.lowered.append("The plan stays, since a new one would lack its `confirm`.")
            return had if gated else None
        named = {step.id for step in asked.steps}
        if gated - named:
            gated |= named - known
        for step in [step for step in asked.steps if step.id in gated and not step.confirm]:
            self.lowered.append(f"The step '{step.id}' has `confirm`, which only a person can lift.")
            asked = asked.replacing(step.id, step.model_copy(update={"confirm": True}))
        return asked

    def budget(self, asked: Budget) -> Budget:
        """A limit that is left out is the settings'."""
        kept, most = asked.model_dump(exclude_none=True), self.settings.default_budget
        for name in [name for name, value in kept.items() if value > getattr(most, name)]:
            self.lowered.append(
                f"{name} was lowered from {kept.pop(name):,.10g} to {getattr(most, name):,.10g}, which is the most "
                "that the settings give an assistant's job. A person can raise it."
            )
        return Budget(**kept)

    def _grant(self, name: str, asked: Grant) -> Grant:
        had = self.before.tools.get(name) if self.before else None
        update = {option: getattr(had or Grant(), option) for option in _KEPT_FROM_A_PERSON if getattr(asked, option)}
        if had and had.allow is not None:
            update["allow"] = had.allow if asked.allow is None else [each for each in asked.allow if each in had.allow]
        if had and had.rpm:
            update["rpm"] = min(had.rpm, asked.rpm or had.rpm)
        grant = asked.model_copy(update=update | {"approval": "always"})
        if grant != asked:
            changed = ", ".join(option for option, value in grant if value != getattr(asked, option))
            self.lowered.append(
                f"The grant of '{name}' was lowered ({changed}). Each action of a job that an assistant has started or "
                "edited asks a person, until a person edits the grant."
            )
        return grant

    async def note(self, conn: Connection, run_id: int) -> None:
        for message in dict.fromkeys(self.lowered):
            await notices.add(conn, run_id, NOTICE_CODE, message)
