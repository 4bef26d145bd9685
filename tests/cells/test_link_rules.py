"""Groups of duplicates and one-to-one matches, from choices and verdicts."""

import random

from perdure.core.cells.link_rules import Link, SettledLink, grouped, one_to_one


def test_no_chain_joins_rows_that_a_person_parted_and_every_row_names_a_first_row():
    for seed in range(300):
        chance, keys = random.Random(seed), "abcdefgh"
        links = [Link(key, chance.choice([None, *keys[:at]])) for at, key in enumerate(keys)]
        at = chance.randrange(len(keys))
        was, now = links[at].target, chance.choice([None, *keys.replace(keys[at], "")])
        links[at] = Link(keys[at], now, is_verdict=True, apart_from=(was,) if was else ())
        standings = grouped(links)
        root = {key: standing.value or key for key, standing in standings.items()}
        assert all(root[first] == first for first in root.values()), seed
        assert root[keys[at]] == root[now] if now else root[keys[at]] == keys[at], seed
        assert was in (None, now) or root[keys[at]] != root[was], seed
        for link in links:
            assert not link.target or root[link.key] == root[link.target] or standings[link.key].flag == "parted", seed


def test_a_contested_row_goes_to_a_person_then_to_the_likest_then_to_the_earliest():
    links = [Link("a", "x", likeness=0.5), Link("b", "x", likeness=0.9), Link("c", "x", likeness=0.9), Link("d", None)]
    taken = SettledLink(None, "taken", ("b",))
    assert one_to_one(links) == {
        "a": taken,
        "b": SettledLink("x", rivals=("a", "c")),
        "c": taken,
        "d": SettledLink(None),
    }
    assert one_to_one([*links, Link("e", "x", is_verdict=True)])["b"] == SettledLink(None, "taken", ("e",))
