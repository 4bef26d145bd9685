"""Run seeded simulations on a throw-away PostgreSQL: `python -m tests.simulation --seeds 1000`."""

import argparse
import contextlib
import gc
import logging
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

import structlog
import uvloop

sys.path.insert(0, str(Path(__file__).parents[1]))

from perdure.core.store.schema import migrate
from support.databases import TEMPLATE, Databases
from support.scratch import forget_settings, hasty_postgres
from support.site import sql

from .parts import PARTS
from .schedule import Schedule
from .simulator import Simulator


async def simulate(databases, seeds, parts):
    fired, failed = Counter(), []
    async with Simulator.on(*databases) as simulator:
        for number, seed in enumerate(seeds, 1):
            try:
                fired += await simulator.check(schedule := Schedule.of(seed, parts))
                print(f"seed {seed} holds", flush=True)
            except Exception:
                failed.append(seed)
                options = "".join(f" --with {name}" for name in parts)
                print(f"seed {seed} FAILS: {schedule}\n{traceback.format_exc()}")
                print(f"Replay: python -m tests.simulation --first {seed} --seeds 1 --times 10{options}", flush=True)
            if number % 50 == 0:
                sql(databases[0], "VACUUM ANALYZE")
    print(f"{len(seeds) - len(failed)} of {len(seeds)} runs hold. Failed seeds: {failed or 'none'}.")
    print("In those that hold:", "; ".join(f"{kind}: {count}" for kind, count in sorted(fired.items())))
    return bool(failed)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--times", type=int, default=1, help="runs of each seed, since a seed does not fix races")
    parser.add_argument("--with", action="append", default=[], choices=PARTS, dest="parts", help="in every seed's job")
    given = parser.parse_args()
    forget_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the database is stopped and removed
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    gc.freeze()
    seeds = sorted([*range(given.first, given.first + given.seeds)] * given.times)
    with hasty_postgres() as url, contextlib.closing(Databases(url)) as server:
        migrate(server.create("template0", TEMPLATE))
        return uvloop.run(simulate([server.create(), server.create()], seeds, given.parts))


sys.exit(main())
