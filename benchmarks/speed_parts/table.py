"""Pages of a large table, as a reviewer asks for them."""

import statistics
import time

import httpx2

from .contenders import Perdure
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .workload import Load

# Each finds few rows or the last ones, so that no page ends its search early.
QUERIES = {
    "state": {"state": "unproven"},
    "value": {"field": "order", "value": "99999"},
    "words": {"q": "order 99999 CAME"},
    "sorted": {"sort": "-order"},
}
# The results are written directly: only reading them is measured.
FILL = """UPDATE items SET status = 'succeeded',
    output = json_build_object('order', position, 'mood', (ARRAY['calm', 'cross', 'glad'])[position % 3 + 1]),
    evidence = CASE position % 2000 WHEN 0 THEN '{"mood": {"flag": "no_such_quote", "claimed": "calm"}}'::json END,
    states = jsonb_build_object('order', 'proven',
        'mood', CASE position % 2000 WHEN 0 THEN 'unproven' ELSE 'proven' END)"""


def table(rig: Rig, plan: Plan) -> Figures:
    """The median time of a filtered page of 100,000 items, by kind of filter."""
    figures, load = new_figures(), Load("table", plan.scaled(100_000))
    with rig.trial() as trial:
        perdure = Perdure(trial)
        url = perdure.process.logged("listening")["url"]
        with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
            http.post("/v1/runs", json=load.job() | {"pilot": 1}).raise_for_status()
            perdure.expect("table", "waiting")
            trial.sql(FILL)
            trial.sql("VACUUM ANALYZE")
            for name, query in QUERIES.items():
                seconds = []
                for _ in range(plan.rounds):
                    began = time.monotonic()
                    http.get("/v1/runs/table/items", params=query).raise_for_status()
                    seconds.append(time.monotonic() - began)
                figures[f"page_by_{name}_ms"]["perdure"].append(1000 * statistics.median(seconds))
    return figures
