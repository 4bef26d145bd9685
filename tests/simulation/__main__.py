"""Run seeded simulations on a throw-away PostgreSQL: `python -m tests.simulation --seeds 1000`."""

import argparse
import asyncio
import logging
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.scratch import forget_settings, scratch_postgres

from .schedule import Schedule
from .world import Simulator


async def simulate(database, seeds):
    fired, failed = Counter(), []
    async with Simulator.on(database) as simulator:
        for seed in seeds:
            try:
                fired += await simulator.check(seed)
                print(f"seed {seed} holds", flush=True)
            except Exception:
                failed.append(seed)
                print(f"seed {seed} FAILS: {Schedule.of(seed)}\n{traceback.format_exc()}")
                print(f"Replay: python -m tests.simulation --first {seed} --seeds 1 --times 10", flush=True)
    print(f"{len(seeds) - len(failed)} of {len(seeds)} runs hold. Failed seeds: {failed or 'none'}.")
    print("In those that hold:", ", ".join(f"{kind}: {count}" for kind, count in sorted(fired.items())))
    return bool(failed)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--times", type=int, default=1, help="runs of each seed, since a seed does not fix races")
    given = parser.parse_args()
    forget_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the database is stopped and removed
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    with scratch_postgres() as (_, url):
        return asyncio.run(simulate(url, sorted([*range(given.first, given.first + given.seeds)] * given.times)))


sys.exit(main())
