"""What a simulated job may be made of, besides reading notes, reporting each and saving a table.

To add an ingredient, add a `Part` to `PARTS`. Nothing has to say what it should lead to: a run with it is held to an
undisturbed run with it. `--with NAME` gives it to every seed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from perdure.core.durable.crash_points import BatchWrite
from support.batching import OutsideWithBatches
from support.outside import call_tool

World = OutsideWithBatches  # a part that needs more routes puts a subclass here


@dataclass(frozen=True)
class Part:
    change: Callable  # (job, the world's URL): edits the job in place
    answer: Callable = lambda asked, url: None  # the model's reply, or None for a request that is not this part's
    share: float = 0.15  # of the seeds
    settings: dict = field(default_factory=dict)  # of the API in all seeds, and of the workers in those with the part
    writes: dict = field(default_factory=dict)  # more crash points, as in `schedule.WRITES`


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


PARTS = {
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
