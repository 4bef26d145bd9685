"""A job as a person wants it at some moment, and the model that works on it."""

import re
from dataclasses import dataclass, replace
from types import SimpleNamespace

from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import note

from .parts import PARTS, sort_a_request

HINT = "Read the small print."
QUESTION = "How many notes are there?"
STUBBORN = "n2"  # fails until a person gives the hint
_CURED_BY = {1: "turned down", 2: HINT}
_REMARK = {
    "id": "remark",
    "action": "Comment.",
    "for_each": "extract",
    "fields": [{"name": "remark", "type": "string"}],
}


def _with(steps, step_id, **changed):
    return [step | changed if step["id"] == step_id else step for step in steps]


PLAN_CHANGES = {
    "add a step": lambda steps: [*steps, _REMARK],
    "add a column": lambda steps: _with(steps, "extract", fields=[*EXTRACT["fields"], {"name": "topic"}]),
    "rename a step": lambda steps: _with(steps, "post", id="report"),
    "reword a step": lambda steps: _with(steps, "extract", action="Say briefly what the note is about."),
}


def corrected(key):
    return f"barley {key[1:]}"


@dataclass(frozen=True)
class Recipe:
    parts: frozenset = frozenset()
    notes: tuple = (0, 1, 2, 3)
    changes: frozenset = frozenset()  # of the plan
    corrections: frozenset = frozenset()  # keys
    taught: frozenset = frozenset()  # the steps whose mistake has been corrected and asked again

    def plus(self, **more):
        return replace(self, **{name: getattr(self, name) | {value} for name, value in more.items()})

    def job(self, url, doubts_settled_by="person"):
        verify = {
            "tool": "http_request",
            "args": {"url": f"{url}/has?key={{{{ idempotency_key }}}}"},
            "checks": ["output.body.found"],
        }
        ways = {"person": {}, "verify": {"verify": verify}, "idempotent": {"idempotent": True}}
        whole = job(
            0,
            inputs={"notes": {"items": [note(number) for number in self.notes]}},
            plan={"steps": [EXTRACT | {"max_attempts": 2}, post(SimpleNamespace(url=url)), SAVE]},
            tools=granted("always", **ways[doubts_settled_by]),
        )
        for name in sorted(self.parts):
            PARTS[name].change(whole, url)
        for name in sorted(self.changes):
            whole["plan"]["steps"] = PLAN_CHANGES[name](whole["plan"]["steps"])
        return whole

    @property
    def instruction(self):
        return f"Do this: {', '.join(sorted(self.changes))}."

    def answer(self, asked, url):
        """It gives the corrected values itself, so that a run from this recipe shows where corrections must lead."""
        if "remove" in asked.wants:
            return self._replan(asked, url)
        if QUESTION in asked.text:
            counting = {"sql": "SELECT count(*) AS n FROM notes", "sources": [], "missing": None}
            return counting if "sql" in asked.wants else {"answer": "There are {1.n}."}
        if "remark" in asked.wants:
            return {"remark": "on " + re.search(r"(answer|barley) \d+", asked.text)[0]}
        if self.taught and (reply := sort_a_request(asked, url, is_taught=True)):
            return reply
        for name in sorted(self.parts):
            if (reply := PARTS[name].answer(asked, url)) is not None:
                return reply
        if (key := f"n{asked.number}") in self.corrections and "about" in asked.wants:
            reply = asked.default() | {"about": corrected(key)}
        else:
            reply = None
        return reply if _CURED_BY.get(asked.number, "") in asked.text else "No JSON."

    def _replan(self, asked, url):
        wanted = re.search(r"instruction: Do this: (.*)\.", asked.text)[1].split(", ")
        old, new = (replace(self, changes=frozenset(names)).job(url)["plan"]["steps"] for names in ([], wanted))
        gone = {step["id"] for step in old} - {step["id"] for step in new}
        return {"reason": "As asked.", "steps": [step for step in new if step not in old], "remove": sorted(gone)}
