"""What does durability cost? Perdure beside a plain LangChain loop, LangGraph and DBOS, and against its own goals.

    python benchmarks/speed.py
    python benchmarks/speed.py --only cpu --with perdure --with loop --rounds 5

It needs the `bench` extra and a quiet machine, and starts its own PostgreSQL, with fsync, and its own model server.
Each measure replaces its part of speed.json and speed.png in --out, so they can be run apart.
"""

import argparse
import dataclasses
import json
import os
import platform
import signal
import time
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from speed_parts import (
    batch,
    crowd,
    data,
    doubt,
    exports,
    far,
    grid,
    growth,
    match,
    one_run,
    own_code,
    report,
    side_by_side,
    streams,
    table,
)
from speed_parts.contenders import CONTENDERS
from speed_parts.plan import Plan
from speed_parts.rig import Rig, open_rig
from speed_parts.workload import Row

# Each with its default number of rounds.
MEASURES = {
    "tokens": (one_run.tokens, 1),
    "start": (one_run.start, 3),
    "cpu": (side_by_side.cpu, 3),
    "crash": (side_by_side.crash, 1),
    "agent": (own_code.agent, 3),
    "killed": (own_code.killed, 1),
    "waiting": (own_code.waiting, 1),
    "rest": (crowd.rest, 1),
    "crowd": (crowd.crowd, 1),
    "streams": (streams.streams, 1),
    "table": (table.table, 7),
    "grid": (grid.grid, 3),
    "growth": (growth.growth, 1),
    "calls": (growth.calls, 1),
    "far": (far.far, 3),
    "batch": (batch.batch, 1),
    "size": (one_run.size, 1),
    "million": (data.million, 1),
    "match": (match.match, 1),
    "doubt": (doubt.doubt, 1),
    "exports": (exports.exports, 1),
    "nights": (data.nights, 1),
    "corrections": (data.corrections, 1),
    "wall": (side_by_side.wall, 2),
}
LIBRARIES = ("perdure", "langchain-openai", "langgraph", "langgraph-checkpoint-postgres", "openai", "dbos")


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"{name:8}{measure.__doc__}" for name, (measure, _) in MEASURES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=MEASURES, help="a measure; may be repeated")
    parser.add_argument("--with", action="append", choices=CONTENDERS, dest="contenders", help="may be repeated")
    parser.add_argument("--rounds", type=int, help="in place of each measure's own number")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of items and runs")
    parser.add_argument("--out", type=Path, default=Path("out/speed"))
    options = parser.parse_args()
    options.contenders = [name for name in CONTENDERS if name in (options.contenders or CONTENDERS)]
    if options.scale <= 0 or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale and --rounds must be above 0.")
    if "dbos" in options.contenders and not find_spec("dbos"):
        parser.error("DBOS is not installed. Install the `bench` extra, or name the others with --with.")
    return options


def machine(rig: Rig) -> Row:
    ((postgres, fsync),) = rig.sql("SELECT current_setting('server_version'), current_setting('fsync')")
    return {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "load_before": os.getloadavg()[0],
        "python": platform.python_version(),
        "postgres": postgres,
        "fsync": fsync,
        **{each.name: each.version for each in distributions() if each.name in LIBRARIES},
    }


def main() -> None:
    options = arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes are stopped too
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "speed.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    with open_rig() as rig:
        setting = machine(rig)
        for name in options.only or MEASURES:
            measure, rounds = MEASURES[name]
            print(f"{name}: {measure.__doc__}", flush=True)
            plan, began = Plan(options.rounds or rounds, options.scale, options.contenders), time.monotonic()
            figures, seconds = measure(rig, plan), round(time.monotonic() - began)
            print(f"{report.table(figures)}\n  ({seconds} s)", flush=True)
            results[name] = dataclasses.asdict(plan) | {"seconds": seconds, "machine": setting, "figures": figures}
            path.write_text(json.dumps(results, indent=2))
            everything = {figure: values for each in results.values() for figure, values in each["figures"].items()}
            report.plot(everything, options.out / "speed.png")


if __name__ == "__main__":
    main()
