"""Measures of large tables, and of a job that runs every night."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from statistics import median

import psutil

from .contenders import Perdure, timed
from .plan import Figures, Plan, new_figures
from .rig import Process, Rig, Trial
from .workload import FIELDS, WARM_UP, Load, Row, message

BURST = 20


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
    """A second night over 10,000 rows in SQLite, of which one in a hundred has changed, beside the first."""
    figures, load = new_figures(), Load("nights", plan.scaled(10_000, at_least=100))
    for _ in range(plan.rounds):
        with rig.trial() as trial:
            first, second = _two_nights(trial, load)
        for figure, value in second.items():
            figures[f"first_night_{figure}"]["perdure"].append(first[figure])
            figures[f"second_night_{figure}"]["perdure"].append(value)
    return figures


def _two_nights(trial: Trial, load: Load) -> list[Row]:
    (path := trial.rig.folder / "nights.db").unlink(missing_ok=True)
    perdure, costs = Perdure(trial, connections__shop__url=f"sqlite:///{path}"), []
    job = load.job({"connection": "shop", "sql": "SELECT * FROM messages ORDER BY id", "key": "id"}) | {
        "thread_id": None
    }
    with contextlib.closing(sqlite3.connect(path)) as shop:
        shop.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, text TEXT)")
        shop.executemany("INSERT INTO messages VALUES (?, ?)", [(n, message(n)) for n in load.numbers])
        perdure.call("POST", "/schedules", json={"name": "n", "cron": "@yearly", "job": job, "incremental": True})
        for _ in range(2):
            shop.commit()
            before = _live_kb(trial)
            trial.rig.script(0)
            with trial.metered() as used:
                perdure.expect(perdure.call("POST", "/schedules/n/runs")["thread_id"], "succeeded")
            costs.append(
                {"calls": trial.rig.count("asked"), "cpu_seconds": used["cpu"], "kb": _live_kb(trial) - before}
            )
            shop.execute("UPDATE messages SET text = text || ' Again.' WHERE id % 100 = 0")
    return costs


def corrections(rig: Rig, plan: Plan) -> Figures:
    """How long a correction takes to save in a table that is written to a file, and how often a burst rewrites that."""
    figures = new_figures()
    for size in (1_000, 100_000):
        with rig.trial() as trial:
            seconds, rewrites = _correct(trial, plan.scaled(size, at_least=2 * BURST))
        figures[f"correction_ms_at_{size}"]["perdure"].append(1000 * median(seconds))
        figures[f"rewrites_at_{size}"]["perdure"].append(rewrites)
    return figures


def _correct(trial: Trial, size: int) -> tuple[list[float], int]:
    """The first row is answered by the model, and copied in SQL for the others."""
    perdure, load, seconds = Perdure(trial), Load("corrections", 1), []
    job = load.job({"items": [{"id": "r0", "text": message(0)}]})
    save = {"id": "save", "action": "Save.", "strategy": "tool", "tool": "write_table"}
    job["plan"]["steps"].append(save | {"args": {"source": "read", "name": "moods.csv"}})
    trial.rig.script(0)
    perdure.expect(thread := perdure.call("POST", "/runs", json=job)["thread_id"], "succeeded")
    more = f"generate_series(1, {size - 1}) n"
    trial.sql(f"""WITH rows AS (INSERT INTO dataset_rows (dataset, position, key, value, size)
            SELECT dataset, n + 1, 'r' || n, value, size FROM dataset_rows, {more})
        INSERT INTO items (run_id, step, position, key, status, round, reuse, attempts, output, states, revision)
        SELECT run_id, step, n + 1, 'r' || n, status, round, reuse, attempts, output, states, revision
        FROM items, {more}
        WHERE step = 'read' RETURNING 1""")
    cells = {next(name for name, kind in FIELDS.items() if kind == "string"): "corrected"}
    for number in range(size - BURST, size):
        began = time.perf_counter()
        perdure.call("PATCH", f"/runs/{thread}/items", json={"step": "read", "key": f"r{number}", "cells": cells})
        seconds.append(time.perf_counter() - began)
    perdure.expect(thread, "succeeded")
    return seconds, perdure.call("GET", f"/runs/{thread}")["artifacts"][0]["version"] - 1


def _live_kb(trial: Trial) -> float:
    """Of the rows themselves. The size of the files would depend on when PostgreSQL last vacuumed."""
    tables = trial.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'")
    sums = " + ".join(f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {name} t)" for (name,) in tables)
    return trial.sql(f"SELECT {sums}")[0][0] / 1000
