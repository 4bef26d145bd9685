"""A user's step that asks a person."""

from langgraph.types import interrupt
from pydantic import BaseModel

from perdure.sdk import step


class Verdict(BaseModel):
    agreed: bool
    amount: int | None = None


@step
def refund(text: str, url: str):
    """Ask whether to refund."""
    return interrupt({"question": "Refund it?", "note": text}, response_schema=Verdict).model_dump()


@step
def reviewed(text: str, url: str):
    """Ask as HumanInTheLoopMiddleware does."""
    allowed = {"action_name": "refund", "allowed_decisions": ["approve", "edit", "reject"]}
    return interrupt({"action_requests": [{"name": "refund", "args": {"note": text}}], "review_configs": [allowed]})
