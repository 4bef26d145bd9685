"""How well, and at what cost, candidates are found for `match`.

    python benchmarks/likeness.py size 10000 100000
    python benchmarks/likeness.py recall LEFT.csv RIGHT.csv PAIRS.csv

Both tables of `recall` have an `id` column, and each row of PAIRS.csv has a left id and then a right one. `size` makes
up products, and lists each again with other wording and a typing error. No model is called.
"""

import argparse
import asyncio
import csv
import random
import resource
import string
import time
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from perdure.core.likeness.neighbours import Neighbours, nearest
from perdure.core.spec.limits import FileLimits

CANDIDATES = (1, 3, 5, 10, 20)

Product = dict[str, str]


def made_up(size: int) -> tuple[list[Product], list[Product]]:
    chance = random.Random(1)
    syllables = [first + vowel + last for first in "bcdfghklmnprstvw" for vowel in "aeiou" for last in ("", *"nrst")]
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 3))) for _ in range(20_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    brands = chance.sample(words, 300)

    def some(count: int) -> list[str]:
        return chance.choices(words, cum_weights=zipf, k=count)

    ours, theirs = [], []
    for _ in range(size):
        letters, number = "".join(chance.choices(string.ascii_uppercase, k=2)), chance.randint(100, 9999)
        brand, kind, about = chance.choice(brands), some(3), some(16)
        ours.append({"name": f"{brand} {' '.join(kind)} {letters}-{number}", "description": " ".join(about)})
        title = f"{brand} {letters}{number} {' '.join(chance.sample(kind, 2))}"
        slip = chance.randrange(len(title))
        theirs.append({"title": title[:slip] + title[slip + 1 :], "text": " ".join(chance.sample(about, 3) + some(6))})
    return ours, theirs


def recall_line(found: Neighbours, pairs: Sequence[tuple[int, int]]) -> str:
    def recall(count: int) -> float:
        return sum(right in [each.index for each in found[left][:count]] for left, right in pairs) / len(pairs)

    return ", ".join(f"{recall(count):.1%} in {count}" for count in CANDIDATES)


async def size(sizes: list[int]) -> None:
    """A child ends after a long call, and is then counted."""
    for rows in sorted(sizes):
        ours, theirs = made_up(rows)
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        found = await nearest(ours, FileLimits(), among=theirs, count=max(CANDIDATES))
        seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        cost = f"{cpu:.1f} s of CPU, {after.ru_maxrss / 1024:,.0f} MB" if cpu else "too quick to count"
        recalled = recall_line(found, [(at, at) for at in range(rows)])
        print(f"{rows:,} against {rows:,}: {seconds:.1f} s; {cost}; {recalled}")


def read(path: Path) -> list[Product]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def recall(left: Path, right: Path, pairs: Path) -> None:
    ours, theirs = read(left), read(right)
    our_place, their_place = ({row.pop("id"): at for at, row in enumerate(rows)} for rows in (ours, theirs))
    known = [(our_place[one], their_place[other]) for one, other in map(dict.values, read(pairs))]
    found = await nearest(ours, FileLimits(), among=theirs, count=max(CANDIDATES))
    print(f"{len(known):,} pairs: {recall_line(found, known)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("size").add_argument("rows", type=int, nargs="+")
    parts.add_parser("recall").add_argument("files", type=Path, nargs=3)
    given = parser.parse_args()
    asyncio.run(size(given.rows) if given.part == "size" else recall(*given.files))
