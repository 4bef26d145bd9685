"""Finding the candidates of a `match` at size, in a server that is killed twice and has other runs to serve."""

import csv
import io
import random
import string
import time
from itertools import accumulate, count
from statistics import median

import psutil

from perdure.core.likeness.neighbours import Neighbours

from .contenders import Perdure
from .data import peak_memory
from .plan import Figures, Plan
from .rig import Rig, Trial, until
from .two_sizes import at_two_sizes
from .workload import WARM_UP, Load, Row

CANDIDATES = 10
SECONDS_BETWEEN_OTHER_RUNS = 4

Product = dict[str, str]
_other_runs = count()


def match(rig: Rig, plan: Plan) -> Figures:
    """Candidates for 10,000 rows among 10,000, and for 100,000 among 100,000."""
    return at_two_sizes(rig, plan, "match", _search)


def made_up(size: int) -> tuple[list[Product], list[Product]]:
    """Products, and each of them again with other wording and a typing error."""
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


def _uploaded(perdure: Perdure, rows: list[Product]) -> Row:
    table = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    table.writeheader()
    table.writerows(rows)
    return {"rows": perdure.call("POST", "/files", files={"file": ("products.csv", text.getvalue().encode())})["id"]}


def _search(trial: Trial, size: int) -> Row:
    """The run stops at a pilot, so that the search is measured without the calls."""
    trial.rig.script(0)
    perdure = Perdure(trial)
    perdure.run_through(WARM_UP.job())
    alone = median(_other_run(perdure) for _ in range(5))
    ours, theirs = (_uploaded(perdure, rows) for rows in made_up(size))
    step = {"id": "pair", "action": "Find the same.", "strategy": "match", "for_each": "ours", "against": "theirs"}
    job = {"thread_id": "match", "goal": "Match them.", "inputs": {"ours": ours, "theirs": theirs}, "pilot": 5}
    perdure.call("POST", "/runs", json=job | {"plan": {"steps": [step | {"candidates": CANDIDATES}]}})
    _kill_in_the_search(perdure, size)

    perdure, beside = Perdure(trial), []
    with peak_memory(perdure.process) as peak, trial.metered() as used:
        while perdure.call("GET", "/runs/match")["status"] in ("queued", "running"):
            time.sleep(SECONDS_BETWEEN_OTHER_RUNS)
            beside.append(_other_run(perdure))
    perdure.expect("match", "waiting")
    perdure.process.kill()
    return {
        "cpu_seconds": used["cpu"],
        "seconds": used["seconds"],
        "server_mb": peak["server_mb"],
        "together_mb": peak["together_mb"],
        "other_alone": alone,
        "other_beside": median(beside),
        "other_at_worst": max(beside),
        "cpu_to_go_on": _go_on(Perdure(trial)),
        "recall": _recall(trial),
    }


def _other_run(perdure: Perdure) -> float:
    began = time.monotonic()
    perdure.run_through(Load(f"other-{next(_other_runs)}", 5).job())
    return time.monotonic() - began


def _kill_in_the_search(perdure: Perdure, size: int) -> None:
    server = psutil.Process(perdure.process.popen.pid)

    def childrens_cpu() -> float:
        return perdure.process.cpu_seconds() - sum(server.cpu_times()[:2])

    before = childrens_cpu()
    until(lambda: childrens_cpu() - before > 0.3 + size / 20_000)
    perdure.process.kill()
    if perdure.trial.sql("SELECT 1 FROM searches"):
        raise RuntimeError("The search had ended before the kill.")


def _go_on(perdure: Perdure) -> float:
    """From the pilot's approval to the next call, in a server that did not make the search."""
    (approval,) = perdure.call("GET", "/runs/match/approvals?status=pending")["data"]
    perdure.trial.rig.script(60)
    with perdure.trial.metered() as used:
        perdure.call("POST", f"/runs/match/approvals/{approval['id']}", json={"decision": "approve"})
        perdure.trial.wait("asked", 1)
    return used["cpu"]


def _recall(trial: Trial) -> float:
    """Each row's counterpart has its own position."""
    found = Neighbours.from_bytes(b"".join(part for (part,) in trial.sql("SELECT content FROM searches ORDER BY part")))
    return sum(row in [each.index for each in found[row][:CANDIDATES]] for row in range(len(found))) / len(found)
