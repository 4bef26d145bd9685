"""What a simulated job may be made of, besides reading notes, reporting each and saving a table.

To add an ingredient, add a `Part` to `PARTS`. Nothing has to say what it should lead to: a run with it is held to an
undisturbed run with it. `--with NAME` gives it to every seed.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from perdure.core.durable.crash_points import BatchWrite
from support.batching import OutsideWithBatches
from support.outside import call_tool
from support.statements import LIST, Lister, row, statement
from support.tickets import LABEL, STRONG, TOPICS, ticket, truth, wrong_about

World = OutsideWithBatches  # a part that needs more routes puts a subclass here


@dataclass(frozen=True)
class Part:
    change: Callable  # (job, the world's URL): edits the job in place
    answer: Callable = lambda asked, url: None  # the model's reply, or None for a request that is not this part's
    share: float = 0.15  # of the seeds
    settings: dict = field(default_factory=dict)  # of the API in all seeds, and of the workers in those with the part
    writes: dict = field(default_factory=dict)  # more crash points, as in `schedule.WRITES`
    files: dict = field(default_factory=dict)  # texts by name, uploaded before the job starts
    edit: str | None = None  # of `edits.PART_EDITS`, which each seed with the part makes once


UPLOADS = {}  # each file's id, which is the same in every database


def adds(step):
    return lambda job, url: job["plan"]["steps"].insert(-1, step)


def _order_a_crate(asked, url):
    turns = [
        call_tool("http_request", url=f"{url}/stock"),
        call_tool("http_request", method="POST", url=f"{url}/hook", json={"crates": 1}),
        call_tool("finish", text="Ordered."),
    ]
    if asked.tools and "Order a crate." in asked.text:
        return turns[sum(message["role"] == "tool" for message in asked.body["messages"])]


AGENT = {"id": "agent", "action": "Order a crate.", "strategy": "react", "tools": ["http_request"]}


def _in_batches(job, url):
    """With a step that has more items than the trials at the ordinary price."""
    job["tier"] = "batch"
    job["inputs"]["labels"] = {"items": [{"id": f"l{n}", "text": f"Label #{n}#."} for n in range(50, 58)]}
    adds({"id": "label", "action": "Read the label.", "for_each": "labels"})(job, url)


def _add_a_graph(job, url):
    step = {"id": "graph", "action": "Weigh it.", "for_each": "notes", "where": "key in ('n0', 'n1')"}
    step |= {"strategy": "code", "code": "weighing", "args": {"note": "{{ key }}", "url": f"{url}/hook"}}
    adds(step | {"tools": ["http_request", "wait"], "fields": [{"name": "said", "type": "list"}]})(job, url)


def _add_a_gate(job, url):
    """A report that waits for a signal, every night."""
    adds({"id": "gate", "action": "Wait.", "strategy": "tool", "tool": "wait", "args": {"signal": "closed"}})(job, url)
    args = {"method": "POST", "url": f"{url}/hook", "json": {"report": "closed"}}
    report = {"id": "close", "action": "Report.", "strategy": "tool", "tool": "http_request", "args": args}
    adds(report | {"depends_on": ["gate"]})(job, url)


# The first is plainly liker to one of its two rows, since a near tie goes by the table of the day.
_WARES = (
    "answer 0 or answer 33",
    "answer 1",
    "barley 1",
    "answer 2 in sacks",
    "barley 2 in sacks",
    "answer 4 in sacks",
)


def _add_a_match(job, url):
    """Of cells that a person may correct. One ware is plainly equal to a row, and two rows want another."""
    job["inputs"]["wares"] = {"items": [{"id": f"w{at}", "about": about} for at, about in enumerate(_WARES)]}
    step = {"id": "pair", "action": "Find the ware.", "strategy": "match", "for_each": "extract", "against": "wares"}
    adds(step | {"show": "item.about", "one_to_one": True})(job, url)
    adds({"id": "price", "action": "Price it.", "for_each": "pair", "show": ["key", "item.match"]})(job, url)


def _choose_a_ware(asked, url):
    if "match" in asked.wants:
        own = re.search(r"Row, .*?((answer|barley) \d)", asked.text)[1]
        candidates = re.findall(r'Candidate "(\w+)": (.*)', asked.text)
        return {"match": next((key for key, row in candidates if own in row), None)}
    return {"text": "Cheap."} if "Price it." in asked.text else None


TWINS = {"id": "twins", "action": "Find the same note.", "strategy": "dedupe", "for_each": "notes"}
LINK_STEPS = ("pair", "twins")


def _choose_a_twin(asked, url):
    """Notes two apart are the same, so that a group is found through a chain."""
    if "same_as" in asked.wants:
        own, *others = map(int, re.findall(r"#(\d+)#", asked.text))
        return {"same_as": next((f"n{other}" for other in sorted(others) if abs(other - own) == 2), None)}


LAST_NOTES = {"id": "last", "action": "Give the last.", "strategy": "reduce", "over": "notes", "evidence": True}
LAST_NOTES |= {"by": "key[1:] | int % 2", "fields": [{"name": "delivery_note", "type": "integer"}]}


def _quote_the_last_note(asked, url):
    if "delivery_note" in asked.wants:
        last = max(map(int, re.findall(r"#(\d+)#", asked.text)))
        return {"delivery_note": {"value": last, "quote": f"Delivery note #{last}#."}}


def _add_an_escalation(job, url):
    """One ticket of six is mislabelled, and goes to the stronger model before the next step sees it."""
    job["inputs"]["tickets"] = {"items": [ticket(number) for number in range(60, 78, 3)]}
    step = LABEL | {"id": "route", "fields": [{"name": "queue", "choices": TOPICS}]}
    adds(step | {"escalate": {"model": STRONG, "share": 0.2}})(job, url)
    adds({"id": "owner", "action": "Name its owner.", "for_each": "route", "where": "key == 't66'"})(job, url)


def _route_a_ticket(asked, url):
    if "queue" in asked.wants:
        return wrong_about(66)(asked)
    return {"text": re.search(r'"queue":"(\w+)"', asked.text)[1]} if "Name its owner." in asked.text else None


STATEMENTS = {"may.txt": statement(12), "june.txt": statement(14)}


def _add_a_list(job, url):
    job["inputs"]["statements"] = {"files": [UPLOADS[name] for name in STATEMENTS]}
    adds(LIST | {"id": "payments", "for_each": "statements", "evidence": True})(job, url)


def _list_the_payments(asked, url):
    """One row is overlooked at first sight, and one for good."""
    if "Paid out" in asked.text:
        is_first_sight = row(5) in asked.text and row(9) in asked.text
        return Lister(lambda number, _: number == 13 or (number == 3 and is_first_sight))(asked)


MISTAKEN, LIKE_IT = "t81", ("t84", "t87")


def _add_a_mistake(job, url):
    """Three tickets of five are mislabelled in the same way, until the model is shown one that was corrected."""
    job["inputs"]["requests"] = {"items": [ticket(number) for number in (81, 82, 83, 84, 87)]}
    adds(LABEL | {"id": "sort", "for_each": "requests", "fields": [{"name": "desk", "choices": TOPICS}]})(job, url)


def sort_a_request(asked, url, *, is_taught=False):
    if "desk" in asked.wants:
        is_right = is_taught or asked.examples or truth(asked.number) != "billing"
        return {"desk": truth(asked.number) if is_right else "login"}


_SHELF = {"shelf": {"url": (Path(__file__).parents[2] / "examples" / "feedback").as_uri()}}


def _add_a_connection(job, url):
    """It is read again each night."""
    job["inputs"]["feedback"] = {"connection": "shelf", "rows": "fictional-feedback.csv"}
    adds({"id": "thank", "action": "Thank them.", "for_each": "feedback", "where": "key in ('1', '30')"})(job, url)


PARTS = {
    "mistake": Part(_add_a_mistake, sort_a_request, share=0.1, writes={"reply": (3, 9)}, edit="reask"),
    "connection": Part(
        _add_a_connection,
        lambda asked, url: {"text": "Thanks."} if "Thank them." in asked.text else None,
        share=0.1,
        settings={"connections": _SHELF},
        writes={"input": (8, 1)},
    ),
    "list": Part(_add_a_list, _list_the_payments, share=0.1, writes={"reply": (6, 7)}, files=STATEMENTS),
    "escalation": Part(_add_an_escalation, _route_a_ticket, share=0.1, writes={"redo": (6, 1), "reply": (3, 9)}),
    "match": Part(_add_a_match, _choose_a_ware, share=0.1, writes={"search": (4, 1), "step_close": (3, 4)}),
    "dedupe": Part(adds(TWINS), _choose_a_twin, share=0.1, writes={"search": (4, 1), "step_close": (3, 4)}),
    "groups": Part(adds(LAST_NOTES), _quote_the_last_note, share=0.1),
    "gate": Part(_add_a_gate, share=0.3, writes={"wait": (2, 2)}),
    "graph": Part(
        _add_a_graph,
        lambda asked, url: "Heavy." if asked.text.startswith("Weigh n") else None,
        settings={"tools": str(Path(__file__).with_name("own_graph.py"))},
        writes={"item_state": (8, 8), "wait": (1, 2)},
    ),
    "agent": Part(adds(AGENT), _order_a_crate),
    "batch": Part(
        _in_batches,
        settings={"batch_poll_seconds": 0.2},
        writes=dict.fromkeys([*get_args(BatchWrite), "parking"], (4, 2)),
    ),
}
