"""Measures of large tables, and of a job that runs every night."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from statistics import median

import psutil

from .contenders import Perdure, timed
from .plan import Figures, Plan, new_figures
from .rig import Process, Rig, Trial
from .workload import WARM_UP, Load, Row, message

NIGHTS_AVERAGED = 5


def million(rig: Rig, plan: Plan) -> Figures:
    """From the upload of a CSV file of a million rows to the first call."""
    load, figures = Load("million", plan.scaled(1_000_000), in_flight=1), new_figures()
    lines = (f"{n},Order {n} came late,{n % 1000}.50,2026-03-{n % 28 + 1:02}\n" for n in load.numbers)
    table = ("id,text,amount,day\n" + "".join(lines)).encode()
    for _ in range(plan.rounds):
        with rig.trial() as trial:
            timed(perdure := Perdure(trial), WARM_UP)
            rig.script(60)
            with peak_memory(perdure.process) as peak, trial.metered() as used:
                perdure.begin(load, {"rows": perdure.call("POST", "/files", files={"file": ("t.csv", table)})["id"]})
                trial.wait("asked", 1)
        found = {"file_mb": len(table) / 1e6, "seconds": used["seconds"], "cpu_seconds": used["cpu"]} | peak
        for figure, value in found.items():
            figures[f"million_{figure}"]["perdure"].append(value)
    return figures


@contextlib.contextmanager
def peak_memory(process: Process) -> Iterator[Row]:
    """Resident megabytes, sampled ten times a second."""
    peak, done, server = (
        {"server_mb": 0.0, "parser_mb": 0.0, "together_mb": 0.0},
        threading.Event(),
        psutil.Process(process.popen.pid),
    )

    def sample() -> None:
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                sizes = [each.memory_info().rss / 1e6 for each in (server, *server.children(recursive=True))]
                peak["server_mb"] = max(peak["server_mb"], sizes[0])
                peak["parser_mb"] = max([peak["parser_mb"], *sizes[1:]])
                peak["together_mb"] = max(peak["together_mb"], sum(sizes))
            if done.wait(0.1):
                return

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def nights(rig: Rig, plan: Plan) -> Figures:
    """100 nights over 100 rows in SQLite, written back. Each has 2 new rows, 3 changed and 2 gone. None is deleted."""
    figures, count = new_figures(), plan.scaled(100, at_least=2)
    for _ in range(plan.rounds):
        with rig.trial() as trial:
            costs, left = _nights(trial, Load("nights", 100), count)
        spans = {2: costs[1 : 1 + NIGHTS_AVERAGED]}
        spans |= {last: costs[1:last][-NIGHTS_AVERAGED:] for last in (100, count) if last <= count}
        for night, span in spans.items():
            for figure in span[0]:
                figures[f"night_{night}_{figure}"]["perdure"].append(median(cost[figure] for cost in span))
        figures["first_night_kb"]["perdure"].append(costs[0]["kb"])
        figures["kb_left_with_only_the_last_night"]["perdure"].append(left)
    return figures


def _nights(trial: Trial, load: Load, count: int) -> tuple[list[Row], float]:
    (path := trial.rig.folder / "nights.db").unlink(missing_ok=True)
    perdure, costs, threads = Perdure(trial, connections__shop__url=f"sqlite:///{path}"), [], []
    job = load.job({"connection": "shop", "sql": "SELECT * FROM messages ORDER BY id", "key": "id"})
    store = {"id": "store", "action": "Store.", "strategy": "tool", "tool": "write_rows"}
    job["plan"]["steps"].append(
        store | {"args": {"connection": "shop", "table": "moods", "source": "read", "prune": True}}
    )
    job |= {"thread_id": None, "tools": {"write_rows": {"approval": "never"}}}
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as shop:
        shop.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, text TEXT)")
        perdure.call("POST", "/schedules", json={"name": "n", "cron": "@yearly", "job": job, "incremental": True})
        empty = _live_kb(trial)
        for night in range(count):
            first, end = 2 * night, 2 * night + load.count
            shop.execute("DELETE FROM messages WHERE id < ?", [first])
            shop.executemany(
                "INSERT OR IGNORE INTO messages VALUES (?, ?)", [(n, message(n)) for n in range(first, end)]
            )
            shop.execute("UPDATE messages SET text = text || ' Again.' WHERE id < ?", [first + 3])
            is_weighed = any(0 <= last - night - 1 < NIGHTS_AVERAGED for last in (1, 1 + NIGHTS_AVERAGED, 100, count))
            before = _live_kb(trial) if is_weighed else 0
            trial.rig.script(0)
            with trial.metered() as used:
                threads.append(perdure.call("POST", "/schedules/n/runs")["thread_id"])
                perdure.expect(threads[-1], "succeeded")
            grown = _live_kb(trial) - before if is_weighed else 0
            costs.append({"calls": trial.rig.count("asked"), "cpu_seconds": used["cpu"], "kb": grown})
        if (written := shop.execute("SELECT count(*) FROM moods").fetchone()[0]) != load.count:
            raise RuntimeError(f"The table has {written} rows, not {load.count}.")
    for thread_id in threads[:-1]:
        perdure.call("DELETE", f"/runs/{thread_id}")
    return costs, _live_kb(trial) - empty


def _live_kb(trial: Trial) -> float:
    """Of the rows themselves. The size of the files would depend on when PostgreSQL last vacuumed."""
    tables = trial.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'")
    sums = " + ".join(f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {name} t)" for (name,) in tables)
    return trial.sql(f"SELECT {sums}")[0][0] / 1000
