"""What is paid for follows the work that there is."""

import re

from support.acting import correct
from support.jobs import EXTRACT, job
from support.outside import fitting


async def test_a_correction_pays_for_its_own_branch_of_a_reduce(launch, outside):
    def script(asked):
        if "notes" in asked.wants:
            return {"notes": f"From {min(re.findall(r'n[0-9]+', asked.text))}: {'by hand' in asked.text}"}
        return fitting(asked.schema, f"Crate {asked.number} came in good order. " * 12)

    api, outside.script = await launch(context_tokens=2048), script
    await api.finish(job(60, EXTRACT, {"id": "sum", "action": "Sum up.", "strategy": "reduce", "over": "extract"}))
    assert len(outside.asked) > 66
    for key, about in (("n1", "Short, by hand."), ("n30", "Long, by hand. " + "Crate 30 came in good order. " * 12)):
        outside.asked.clear()
        await correct(api, key, about)
        await api.rests("succeeded")
        assert [asked.wants for asked in outside.asked] == [{"notes"}, {"text"}]


def shares(asked):
    count = asked.text.count("<material")
    return {"answers": [{"item": n, "answer": {"about": "shared"}} for n in range(1, count + 1)]}


SIFTED = EXTRACT | {"batch": 30, "where": "key[-1] == '0'"}


async def test_rows_that_where_skips_take_no_place_in_a_batch(api, outside):
    outside.script = shares
    run = await api.finish(job(600, SIFTED))
    assert (len(outside.asked), run["steps"][0]["succeeded"], run["steps"][0]["skipped"]) == (2, 60, 540)


async def test_a_sifted_batch_is_formed_again_after_a_crash(launch, outside, fleet):
    api, outside.script = await launch(worker=False), shares
    await api.start(job(600, SIFTED, concurrency=1))
    await fleet.crash("after:reply:1")
    fleet.spawn()
    await api.rests("succeeded")
    assert len(outside.asked) == 2
