"""The interrupts of LangChain's `HumanInTheLoopMiddleware`, which ask whether tools may run.

Each is a question from code that also takes the decisions of a tool's approval.
"""

from dataclasses import dataclass
from typing import Any

_TYPES = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True)
class ToolReview:
    names: list[str]  # of the tools, in order
    allowed: list[list[str]]  # for each, its types of decision
    is_batched: bool

    @classmethod
    def of(cls, request: dict[str, Any]) -> "ToolReview | None":
        match request.get("value"):
            case {"action_requests": [*actions], "review_configs": [*configs]} if len(actions) == len(configs) > 0:
                try:
                    allowed = [list(each["allowed_decisions"]) for each in configs]
                    return cls([each["name"] for each in actions], allowed, is_batched=True)
                except (KeyError, TypeError):
                    return None
            case {"type": "tool_approval", "name": str(name), "args": dict()}:
                return cls([name], [list(_TYPES)], is_batched=False)  # its schema says which
        return None

    @property
    def decisions(self) -> tuple[str, ...]:
        """Perdure's, each for all its tools at once. `answer` takes the middleware's own too, as `data`."""
        shared = [kind for kind in ("approve", "edit", "reject") if all(kind in each for each in self.allowed)]
        return (*(kind for kind in shared if kind != "edit" or len(self.names) == 1), "answer")

    def resume(self, decision: str, *, args: object, answer: str | None, data: object, comment: str | None) -> Any:
        """What the middleware is to be given."""
        match decision:
            case "answer" if data is not None:
                return data
            case "answer":
                one = {"type": "respond", "message": answer}
            case "edit":
                one = {"type": "edit", "edited_action": {"name": self.names[0], "args": args}}
            case _:
                one = {"type": decision} | ({"message": comment} if decision == "reject" and comment else {})
        return {"decisions": [one] * len(self.names)} if self.is_batched else one

    def problem(self, resume: Any) -> str | None:
        given = [resume]
        if self.is_batched:
            given = resume.get("decisions") if isinstance(resume, dict) else None
        if not isinstance(given, list) or len(given) != len(self.names):
            return f"it takes one decision for each of {', '.join(self.names)}, as a list under `decisions`"
        for name, allowed, one in zip(self.names, self.allowed, given, strict=True):
            match one:
                case {"type": "approve" | "reject"} | {"type": "respond", "message": str()} if one["type"] in allowed:
                    pass
                case {"type": "edit", "edited_action": {"name": str(), "args": dict()}} if "edit" in allowed:
                    pass
                case _:
                    return (
                        f"the decision on '{name}' must have the `type` {' or '.join(allowed)}, "
                        "with an `edited_action` to edit, or a `message` to respond"
                    )
        return None
