"""Work that lies outside a run for a while: batches, and the next night."""

import pytest
from playwright.async_api import expect

from support.batching import OutsideWithBatches
from support.browser import button, link
from support.jobs import job


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


async def test_a_schedule_is_run_now_and_its_night_shows_what_is_out_in_a_batch(page, api, outside):
    outside.is_done = False
    nightly = job(12, tier="batch", thread_id=None)
    await api.ok("POST", "/v1/schedules", {"name": "notes", "cron": "0 3 * * *", "job": nightly, "incremental": True})
    dialog = page.get_by_role("dialog")
    await page.goto("/#/schedules")
    await expect(page.get_by_role("listitem")).to_contain_text("Every day at 03:00, UTC")
    await link(page, "notes").click()
    await button(page, "Run now").click()
    await button(dialog, "Start run").click()
    await expect(page.locator(".card", has_text="Batches at the provider")).to_contain_text("of 8 requests finished")
    await link(page, "Results").click()
    await expect(page.get_by_text("For the provider's batch")).to_have_count(8)

    await page.goto("/#/schedules/notes")
    await expect(page.locator(".run-entry")).to_contain_text(["4 of 12 done"])
    await button(page, "Run now").click()
    await button(dialog, "Start run").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("is still queued")
    await button(dialog, "Close").click()
    await button(page, "Delete").click()
    await button(dialog, "Delete schedule").click()
    await expect(page.get_by_text("No schedules yet")).to_be_visible()
