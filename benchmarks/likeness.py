"""How often the right row is among the candidates of `match` and `dedupe`. No model is called.

    python benchmarks/likeness.py PAIRS.csv LEFT.csv RIGHT.csv    # a match
    python benchmarks/likeness.py PAIRS.csv TABLE.csv             # duplicates

Each table has an `id` column, and each row of PAIRS.csv has two ids, the left one first.
"""

import argparse
import asyncio
import csv
from pathlib import Path

from perdure.core.likeness.neighbours import nearest
from perdure.core.spec.limits import FileLimits

CANDIDATES = (1, 3, 5, 10, 20)


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def recall(pairs: Path, paths: list[Path]) -> None:
    tables = [read(path) for path in paths]
    places = [{row.pop("id"): at for at, row in enumerate(rows)} for rows in tables]
    known = [(places[0][one], places[-1][other]) for one, other in map(dict.values, read(pairs))]
    if len(tables) == 1:
        known = [(max(pair), min(pair)) for pair in known]
        found = await nearest(tables[0], FileLimits(), count=max(CANDIDATES), earlier_only=True)
    else:
        found = await nearest(tables[0], FileLimits(), count=max(CANDIDATES), among=tables[1])
    for count in CANDIDATES:
        hits = sum(right in [each.index for each in found[left][:count]] for left, right in known)
        print(f"candidates: {count:2}  {hits:,} of {len(known):,} pairs  {hits / len(known):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("left", type=Path)
    parser.add_argument("right", type=Path, nargs="?")
    given = parser.parse_args()
    asyncio.run(recall(given.pairs, [path for path in (given.left, given.right) if path]))
