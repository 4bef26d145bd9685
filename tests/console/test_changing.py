"""Changing a run's plan, and forking it onto the newer rows of a connection."""

from playwright.async_api import expect

from support.browser import button, chromium, link, served, tab
from support.jobs import EXTRACT, job
from support.sources import sqlite_file, store, ticket_job


async def test_a_replan_needs_words_and_its_new_version_shows_what_changed(page, api, outside):
    revised = {"reason": "As asked.", "steps": [EXTRACT | {"action": "Answer in French."}], "remove": []}
    outside.script = lambda asked: revised if "remove" in asked.wants else None
    await api.finish(job(2))
    dialog, instruction = page.get_by_role("dialog"), page.get_by_label("What should change?")
    await page.goto("/#/runs/job")
    await button(page, "Replan").click()
    await instruction.fill("  ")
    await button(dialog, "Replan").click()
    await expect(dialog.locator("textarea:invalid")).to_be_focused()
    await instruction.fill("In <b>French</b>.")
    await button(dialog, "Replan").click()
    await expect(page.locator("ins")).to_have_text("Answer in French.")
    await expect(page.locator(".card", has_text="Request to replan")).to_contain_text("In <b>French</b>.")


async def test_a_refreshed_fork_shows_the_rows_that_it_would_write_and_delete(launch, tmp_path):
    (crm := sqlite_file(tmp_path / "crm.db")).add_tickets(range(6))
    api = await launch(**crm.settings)
    await api.finish(ticket_job(EXTRACT, store(prune=True, include=["email"]), approval="always"), "waiting")
    await api.decide((await api.pending())[0], "approve")
    await api.rests("succeeded")
    crm.add_tickets([6])
    crm.sql("DELETE FROM tickets WHERE id = 0")
    crm.sql("UPDATE tickets SET email = 'one\u200b@fictional.example' WHERE id = 1")
    async with chromium() as browser, served(api.app) as url, tab(browser, url) as page:
        await page.goto("/#/runs/job")
        await button(page, "Fork").click()
        await page.get_by_label("Read the connections again").check()
        await button(page.get_by_role("dialog"), "Fork").click()
        await expect(page.get_by_text("notes: 1 new, 1 changed, 1 gone")).to_be_visible()
        await link(page, "Activity").click()
        await expect(page.locator("li", has_text="The input notes was read")).to_contain_text("6 items")
        await link(page, "Approvals").click()
        request = page.get_by_role("article")
        await expect(request).to_contain_text("This writes 6 rows to topics, and deletes 1 row. These are the first 5.")
        await expect(request.locator("td").first).to_have_text("one\\u200b@fictional.example")
        await button(request, "Approve").click()
        await expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    assert sorted(crm.topics()) == list("123456")
