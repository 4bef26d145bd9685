"""Run seeded simulations on a throw-away PostgreSQL: `python -m tests.simulation --seeds 1000`."""

import argparse
import contextlib
import gc
import importlib
import logging
import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import structlog
import uvloop

sys.path.insert(0, str(Path(__file__).parents[1]))

from perdure.core.store.schema import migrate
from support import fork_server, forking
from support.databases import TEMPLATE, Databases
from support.scratch import forget_settings, hasty_postgres
from support.site import sql

from .parts import PARTS
from .schedule import Schedule
from .simulator import Simulator


async def simulate(databases, folder, seeds, given, results):
    """One lane. `seeds` is shared with the others."""
    async with Simulator.on(*databases, folder) as simulator:
        for number, seed in enumerate(seeds, 1):
            schedule, fired = Schedule.of(seed, given.parts, rough=given.rough), None
            began = time.monotonic()
            try:
                fired = await simulator.check(schedule)
                print(f"seed {seed} holds, in {time.monotonic() - began:.0f} s", flush=True)
            except Exception:
                options = "".join(f" --with {name}" for name in given.parts) + " --rough" * given.rough
                replay = f"Replay: python -m tests.simulation --only {seed} --times 10{options}"
                print(f"seed {seed} FAILS: {schedule}\n{traceback.format_exc()}{replay}", flush=True)
            results.put((seed, fired))
            if number % 50 == 0:
                sql(databases[0], "VACUUM ANALYZE")


def run_lanes(server, folder, seeds, given):
    """Each seed's faults, or None where it failed. An interrupt keeps what has been found."""
    context, found = multiprocessing.get_context("fork"), []
    taken, results = context.Value("i", 0), context.Queue()

    def take_a_seed():
        with taken.get_lock():
            taken.value += 1
            return seeds[taken.value - 1] if taken.value <= len(seeds) else None

    def lane(*databases):
        forking.servers.append(fork_server.branch_off())
        with contextlib.suppress(KeyboardInterrupt):
            uvloop.run(simulate(databases, folder, iter(take_a_seed, None), given, results))

    count = min(given.lanes, len(seeds))
    lanes = [context.Process(target=lane, args=(server.create(), server.create())) for _ in range(count)]
    for each in lanes:
        each.start()
    with contextlib.suppress(KeyboardInterrupt):
        while any(each.is_alive() for each in lanes) or not results.empty():
            with contextlib.suppress(queue.Empty):
                found.append(results.get(timeout=1))
    for each in lanes:
        each.kill()  # its workers end with it
    return found


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--only", type=int, nargs="+", help="these seeds, in place of --first and --seeds")
    parser.add_argument("--times", type=int, default=1, help="runs of each seed, since a seed does not fix races")
    parser.add_argument("--with", action="append", default=[], choices=PARTS, dest="parts", help="in every seed's job")
    parser.add_argument(
        "--lanes", type=int, default=min(2 * os.cpu_count(), 8), help="seeds at once; a seed waits half its time"
    )
    parser.add_argument("--rough", action="store_true", help="more parts, faults and edits in each seed")
    given = parser.parse_args()
    forget_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the database is stopped and removed
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    importlib.import_module("perdure.core.likeness.held_index")  # or each worker that shows examples would
    fork_server.warm_up()
    gc.set_threshold(20_000)
    seeds = sorted((given.only or [*range(given.first, given.first + given.seeds)]) * given.times)
    with hasty_postgres() as url, contextlib.closing(Databases(url)) as server, tempfile.TemporaryDirectory() as folder:
        migrate(server.create("template0", TEMPLATE))
        found = run_lanes(server, Path(folder), seeds, given)
    failed = sorted(seed for seed, fired in found if fired is None)
    fired = sum((fired for _, fired in found if fired), Counter())
    print(f"{len(found) - len(failed)} of {len(seeds)} runs hold. Failed seeds: {failed or 'none'}.")
    print("In those that hold:", "; ".join(f"{kind}: {count}" for kind, count in sorted(fired.items())))
    return bool(failed) or len(found) < len(seeds)


sys.exit(main())
