"""An approval as an interrupt, and an answer to it as a decision.

Interrupts have the shape of LangChain's HumanInTheLoopMiddleware, with one action each. Answers may have that
middleware's shape, batched or per call, or Agent Inbox's. An interrupt of that middleware itself, in a user's graph,
is passed on as it is, and so are its `decisions`.
"""

from dataclasses import replace
from typing import Any

from ...core.control.decisions import Decision
from ...core.spec.errors import Invalid
from ...core.spec.job import parse
from ...core.spec.jsons import Row
from ...core.spec.secret_headers import hide_secrets
from ...core.spec.tool_reviews import ToolReview
from ...core.store.records import ApprovalRecord

_PROMPTS = {
    "tool": "May this be done?",
    "in_doubt": "This was begun, and its outcome is unknown. Respond `done` if it happened, or `redo` to send again.",
    "plan": "May this go ahead?",
    "pilot": "The first results are in `request`. Go on with the rest?",
}
_IN_WORDS = ("in_doubt", "question")


def _action(approval: ApprovalRecord) -> tuple[str, Row]:
    """Its name, and the arguments that an edit replaces."""
    request = approval.request
    if "tool" in request:
        return request["tool"], request["args"]
    return approval.kind, request.get("plan") or request.get("step") or request


def interrupt_of(approval: ApprovalRecord) -> Row:
    approval = replace(approval, request=hide_secrets(approval.request))
    kind, request = approval.kind, approval.request
    own = {name: getattr(approval, name) for name in ("kind", "step", "key", "request")}
    if _review(approval):
        return {"id": str(approval.id), "value": request["value"] | own}
    name, args = _action(approval)
    description = request["question"] if kind == "question" else _PROMPTS[kind]
    description = " ".join([*request.get("concerns", ()), description])
    if "already_done" in request:
        description = f"A similar action was sent before: see `request.already_done`. {description}"
    allowed = ["respond", "reject"] if kind in _IN_WORDS else ["approve", "edit", "reject"]
    value = {
        # The middleware reads `args`, and Agent Inbox `arguments`.
        "action_requests": [{"name": name, "args": args, "arguments": args, "description": description}],
        "review_configs": [{"action_name": name, "allowed_decisions": allowed}],
    }
    return {"id": str(approval.id), "value": value | own}


def _review(approval: ApprovalRecord) -> ToolReview | None:
    return ToolReview.of(approval.request) if approval.from_code else None


def answers_by_id(resume: Any) -> dict[int, Any] | None:
    """None if the answer names no interrupt."""
    named = isinstance(resume, dict) and resume and all(name.isdecimal() and len(name) < 19 for name in resume)
    return {int(name): answer for name, answer in resume.items()} if named else None


def decision_of(approval: ApprovalRecord, answer: Any) -> Decision:
    as_given, review = answer, _review(approval)
    match answer:
        case {"decisions": _} if review and review.is_batched:
            return parse(Decision, {"decision": "answer", "data": answer})
        case {"decisions": [only]} | [only]:
            answer = only
    match answer:
        case {"type": "approve" | "accept"}:
            given = {"decision": "approve"}
        case {"type": "edit", "edited_action": {"name": name, "args": args}} | {
            "type": "edit",
            "args": {"action": name, "args": args},
        }:
            kept = review.names[0] if review else _action(approval)[0]
            if name != kept:
                raise Invalid(f"An edit changes the arguments, and must keep the name '{kept}'.")
            given = {"decision": "edit", "args": args}
        case {"type": "reject" | "ignore"}:
            given = {"decision": "reject", "comment": answer.get("message")}
        case {"type": "respond", "message": str(text)} | {"type": "response", "args": str(text)}:
            given = _in_words(approval.kind, text)
        case str() if approval.kind in _IN_WORDS:
            given = _in_words(approval.kind, answer)
        case _ if approval.from_code:
            given = {"decision": "answer", "data": as_given}
        case _:
            raise Invalid(
                f"The interrupt {approval.id} takes exactly one decision, of type approve, edit, reject or respond, "
                'such as {"decisions": [{"type": "approve"}]}.'
            )
    return parse(Decision, given)


def _in_words(kind: str, text: str) -> Row:
    if kind == "question":
        return {"decision": "answer", "answer": text}
    if kind != "in_doubt":
        return {"decision": "reject", "comment": text}
    word = text.strip().lower()
    if word not in ("done", "redo"):
        raise Invalid("An action in doubt takes the response `done` or `redo`, or a rejection.")
    return {"decision": word}
