"""The index of like rows."""

import random

import pytest

from perdure.core.likeness.neighbours import nearest
from perdure.core.spec.errors import Failure
from perdure.core.spec.limits import FileLimits

LIMITS = FileLimits()
PAIRS = [
    ("Kestrel turntable KT-LX350", "KESTREL KTLX350 record player"),
    ("Café Müller GmbH", "cafe muller"),
    ("ООО «Северный ветер»", "Северный Ветер"),
    ("北京青松贸易有限公司", "青松贸易(北京)"),
    ("شركة النخيل للتجارة", "النخيل التجارية"),
    ("सूर्य वस्त्रालय", "सूर्य वस्त्र भंडार"),
    ("한빛상사", "(주) 한빛 상사"),
]


def indexes(found):
    return [[neighbour.index for neighbour in found[row]] for row in range(len(found))]


async def test_the_likest_comes_first_in_any_script_and_a_row_is_not_its_own_neighbour():
    ours, theirs = zip(*PAIRS, strict=True)
    across = indexes(await nearest([*ours, None, "?"], LIMITS, among=theirs, count=1))
    assert across == [[at] for at in range(len(PAIRS))] + [[], []]
    both, size = [*ours, *theirs], len(PAIRS)
    assert indexes(await nearest(both, LIMITS, count=1)) == [[(at + size) % (2 * size)] for at in range(2 * size)]
    earlier = await nearest(both, LIMITS, earlier_only=True)
    assert all(index < row for row, found in enumerate(indexes(earlier)) for index in found)
    assert earlier[size][0].index == 0 and 0 < earlier[size][0].likeness < 1
    assert indexes(await nearest(ours, LIMITS, among=[])) == [[]] * size


async def test_a_long_description_does_not_drown_the_name_though_the_columns_are_named_otherwise():
    chance = random.Random(1)

    def word(letters):
        return "".join(chance.choices(letters, k=7))

    names = [f"{word('abcdefghijklm')} {word('abcdefghijklm')}" for _ in range(300)]
    phrases = [" ".join(word("nopqrstuvwxyz") for _ in range(12)) for _ in range(150)]
    ours = [{"name": name, "about": " ".join(chance.sample(phrases, 5))} for name in names]
    theirs = [{"blurb": " ".join(chance.sample(phrases, 5)), "title": name[:-1]} for name in names]
    found = indexes(await nearest(ours, LIMITS, among=theirs, count=3))
    assert all(row in others for row, others in enumerate(found))


async def test_a_search_that_passes_a_limit_names_it():
    with pytest.raises(Failure, match="parse_seconds"):
        await nearest(["a", "b"], FileLimits(parse_seconds=0.0001))
