"""Putting a large table in the order of doubt, while the server answers other requests."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .contenders import Perdure
from .data import peak_memory
from .match import made_up
from .plan import Figures, Plan
from .rig import Rig, Trial
from .two_sizes import at_two_sizes
from .workload import Row

KINDS = 40
# The labels are written directly: only ordering them is measured.
FILL = f"""UPDATE items SET status = 'succeeded', states = '{{"kind": "answered"}}',
    output = json_build_object('kind', 'kind ' || mod(position, {KINDS}))"""


def doubt(rig: Rig, plan: Plan) -> Figures:
    """The first page by doubt of 10,000 labelled rows, and of 100,000."""
    return at_two_sizes(rig, plan, "doubt", _order)


def _order(trial: Trial, size: int) -> Row:
    trial.rig.script(0)
    perdure = Perdure(trial)
    rows = [{"text": f"{each['name']} {each['description'][:60]}"} for each in made_up(size)[0]]
    step = {"id": "label", "action": "Give its kind.", "for_each": "rows", "fields": [{"name": "kind"}]}
    job = {"thread_id": "labels", "goal": "Label them.", "inputs": {"rows": {"items": rows}}, "pilot": 1}
    perdure.call("POST", "/runs", json=job | {"plan": {"steps": [step]}})
    perdure.expect("labels", "waiting")
    trial.sql(FILL)
    trial.sql("VACUUM ANALYZE")

    def first_page() -> Row:
        return perdure.call("GET", "/runs/labels/items?order=doubt&count=true", timeout=900)

    waits = []
    with peak_memory(perdure.process) as peak, trial.metered() as used, ThreadPoolExecutor(1) as pool:
        ordering = pool.submit(first_page)
        while not ordering.done():
            began = time.monotonic()
            perdure.call("GET", "/runs/labels")
            waits.append(time.monotonic() - began)
            time.sleep(1)
    page = ordering.result()
    if page["total"] != size or not page["data"][0]["doubt"]:
        raise RuntimeError("The table was not ordered.")
    return {
        "cpu_seconds": used["cpu"],
        "together_mb": peak["together_mb"],
        "other_request_ms": 1000 * median(waits),
        "other_request_ms_at_worst": 1000 * max(waits),
    }
