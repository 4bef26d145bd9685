import json

import pytest
from playwright.async_api import expect

from support.batching import OutsideWithBatches
from support.browser import button, link
from support.jobs import EXTRACT, job


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


@pytest.fixture
async def api(launch):
    return await launch(batch_poll_seconds=0.2)


async def test_a_person_chooses_batches_and_sees_both_prices_each_model_and_what_is_out(page, outside):
    outside.is_done = False
    outside.script = lambda asked: {"about": ""} if asked.number == 0 and "turned down" not in asked.text else None
    step = EXTRACT | {"checks": ["output.about"], "escalate": "gpt-4o"}
    await page.goto("/")
    await link(page, "New job").click()
    await page.get_by_label("half the price").check()
    await page.get_by_text("Give the job as JSON").click()
    await page.get_by_label("Job").fill(json.dumps(job(9, step, pilot=1)))
    await button(page, "Start job").click()

    await expect(page.get_by_text("gpt-4o: 1 call")).to_be_visible()
    await link(page, "Review").click()
    await expect(page.get_by_text("At the standard price")).to_be_visible()
    await button(page, "Approve").click()
    await link(page, "Overview").click()
    await expect(page.get_by_text("Requests in the provider's batches since")).to_be_visible()
    await expect(page.get_by_text("batch_0")).to_be_visible()
