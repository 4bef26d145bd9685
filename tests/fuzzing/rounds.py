"""Seeded random inputs for a property. `FUZZ_ROUNDS=100` tries a hundred times as many, from the same start."""

import os
import random
import traceback

ROUNDS = float(os.environ.get("FUZZ_ROUNDS", "1"))
TEXTS = ["", " ", "\x00", "a\ud800", "é" * 3000, "-1", "0", "1", "1e999", "nan", "9" * 19, "9" * 5000, "²", "true", "*"]
TEXTS += ["%", "\\", "(", "{{", "a.b", "1:", "1:extract", "-about", "about", "extract", "post", "n0", "job", "xlsx"]
ODD = [None, True, 0, -1, 2**31, 2**63, 10**400, 1e308, float("nan"), [], {}, *TEXTS]
ODD += [
    each for value in (None, 1, "", "about", 2**63, [], {}) for each in ([value], {"about": value}, [{"key": value}])
]


def holds(check, make, count):
    """Calls `check(make(draw))`, and returns how often it was true. Of each way to fail, the shortest input is told."""
    failures, met = {}, 0
    for seed in range(int(count * ROUNDS)):
        given = make(random.Random(seed))
        try:
            met += bool(check(given))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in an extension is no Exception
            frame = traceback.extract_tb(error.__traceback__)[-1]
            way = f"{type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}"
            failures.setdefault(way, []).append(f"{given!r} -> {str(error)[:300]}")
    report = [f"{way}, {len(found)} times: {each}" for way, found in failures.items() for each in _shortest(found)]
    assert not failures, "\n".join(report)
    return met / (count * ROUNDS)


def _shortest(found):
    return sorted(set(found), key=len)[:3]


def pieces(text):
    """Separated by spaces. A `·` stands for a space inside of one."""
    return [piece.replace("·", " ") for piece in text.split(" ")]


def jumble(draw, scraps, most):
    return "".join(draw.choices(scraps, k=draw.randint(0, most)))


def damaged(draw, text, scraps):
    """With a scrap put in, or a few characters cut out or repeated."""
    at = draw.randint(0, len(text))
    to = at + draw.choice([0, 0, 1, 3, 20])
    return text[:at] + draw.choice([draw.choice(scraps), draw.choice(scraps), "", text[at:to] * 2]) + text[to:]
