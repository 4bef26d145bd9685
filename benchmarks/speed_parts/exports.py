"""The memory that it takes to get a large table out of the server."""

from collections.abc import Callable
from functools import partial

import httpx2
import psutil

from .contenders import Perdure
from .data import peak_memory
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .table import FILL
from .workload import Load

FORMATS = ("csv", "parquet", "xlsx")
GOLD_ROWS = 1000
# A step makes its items as it goes, and only reading them is measured.
REST_OF_ITEMS = """INSERT INTO items (run_id, step, position, key, status, round, reuse, output)
    SELECT run_id, step, n, n::text, 'succeeded', round, reuse, json_build_object('order', n, 'mood', 'calm')
    FROM (SELECT * FROM items ORDER BY position DESC LIMIT 1) last, generate_series(last.position + 1, %s) n"""


def exports(rig: Rig, plan: Plan) -> Figures:
    """How much a new server grows while it exports, scores, compares or saves a table of a million rows."""
    figures, load = new_figures(), Load("exports", plan.scaled(1_000_000))
    with rig.trial() as trial:
        perdure = Perdure(trial)
        table = ("id,text\n" + "".join(f"{n},Order {n} came late\n" for n in load.numbers)).encode()
        source = {"rows": perdure.call("POST", "/files", files={"file": ("t.csv", table)})["id"]}
        perdure.run_through(load.job(source) | {"pilot": 1}, "waiting")
        trial.sql(FILL)
        trial.sql(REST_OF_ITEMS, load.count)
        ways: dict[str, Callable[[Perdure], None]] = {name: partial(_export, name) for name in FORMATS}
        ways |= {"score": partial(_score, load), "diff": partial(_diff, load), "write_table": _write_table}
        for name, way in ways.items():
            perdure.process.kill()  # a process keeps the memory that it once needed
            perdure = Perdure(trial)
            before = psutil.Process(perdure.process.popen.pid).memory_info().rss / 1e6
            with peak_memory(perdure.process) as peak, trial.metered() as used:
                way(perdure)
            figures[f"export_{name}_more_mb"]["perdure"].append(peak["server_mb"] - before)
            figures[f"export_{name}_cpu_seconds"]["perdure"].append(used["cpu"])
    return figures


def _export(extension: str, perdure: Perdure) -> None:
    url = perdure.process.logged("listening")["url"] + "/v1/runs/exports/table"
    httpx2.get(url, params={"format": extension, "include": "text"}, timeout=1800, trust_env=False).raise_for_status()


def _score(load: Load, perdure: Perdure) -> None:
    gold = [{"id": n, "mood": "calm"} for n in load.numbers[-GOLD_ROWS:]]
    if perdure.call("POST", "/runs/exports/score", json={"rows": gold})["rows"] != len(gold):
        raise RuntimeError("Not all of the gold was matched.")


def _diff(load: Load, perdure: Perdure) -> None:
    if perdure.call("GET", "/runs/exports/diff", params={"against": "exports"})["compared"] != 2 * load.count:
        raise RuntimeError("Not all cells were compared.")


def _write_table(perdure: Perdure) -> None:
    save = {"id": "save", "action": "Save.", "strategy": "tool", "tool": "write_table"}
    plan = {"steps": [save | {"args": {"source": "messages", "name": "t.csv"}}]}
    perdure.call("POST", "/runs/exports/fork", json={"thread_id": "saved", "plan": plan})
    perdure.expect("saved", "succeeded")
