"""What a workspace remembers between runs.

A memory is a person's own words, or is put together by rule from ids and codes. No model writes one, so a
document's text cannot become a standing instruction.
"""

import re
from typing import Literal

from ..spec.job import Plan, Step
from ..spec.jsons import Row, clip, digest
from ..store import memories
from ..store.database import Connection
from ..store.records import RunRecord

Kind = Literal["plan", "lesson", "correction", "answer"]

RECALLED = 5
SEARCHED = 1000
_COMMON = {"the", "and", "for", "each", "every", "with", "from", "into", "that", "this", "all", "their", "its", "one"}


async def remember(conn: Connection, run: RunRecord, kind: Kind, text: str, question: str | None = None) -> None:
    """The `question` may be a model's words, so it is kept for people and never recalled."""
    if run.job.memory:
        memory = {"kind": kind, "goal": clip(run.job.goal, 300), "text": clip(text, 600)}
        if question:
            memory["question"] = clip(question, 600)
        await memories.put(conn, run.workspace, digest(memory), memory | {"thread_id": run.thread_id})


async def recall(conn: Connection, run: RunRecord) -> list[Row]:
    """The few memories whose goal is most like this run's. People's come before the rest."""
    if not run.job.memory:
        return []
    words = _words(run.job.goal)

    def likeness(memory: Row) -> float:
        theirs = _words(memory["goal"])
        return len(words & theirs) / max(min(len(words), len(theirs)), 1)

    found = [memory for memory in await memories.newest(conn, run.workspace, 0, SEARCHED) if likeness(memory) >= 0.4]
    found.sort(key=lambda memory: (memory["kind"] not in ("correction", "answer"), -likeness(memory)))
    return [{name: memory[name] for name in ("id", "kind", "goal", "text")} for memory in found[:RECALLED]]


def _words(text: str) -> set[str]:
    """Stems, and pairs of characters for scripts without spaces."""
    stems = {word[:6].rstrip("s") for word in re.findall(r"\w{3,}", text.lower()) if word not in _COMMON}
    return stems | set(re.findall(r"(?=([\u3040-\u9fff]{2}))", text))


def sketch(step: Step) -> str:
    """The step without any free text."""
    how = step.tool or step.strategy
    return f"{how} on each item" if step.for_each else how


def outline(plan: Plan) -> str:
    return "These steps worked: " + ", then ".join(map(sketch, plan.steps)) + "."
