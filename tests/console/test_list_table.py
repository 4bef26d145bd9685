"""A list in the console. The statement is fictional."""

import re

from console.slow_answers import lose_next_answer, verdict_unanswered
from playwright.async_api import expect

from support.browser import sign_in_as_ana_beside_bo
from support.jobs import job
from support.papers import lines, mail, pdf
from support.statements import LIST, Lister, payment, statement


async def test_gaps_come_first_and_entries_are_corrected_beside_a_colleague(page, api, outside):
    outside.script = Lister(lambda n, _: n in (4, 20))
    await sign_in_as_ana_beside_bo(page, api)
    attached = pdf(lines("Cover"), lines(*statement(30).splitlines()))
    files = [await api.upload("a.eml", mail("See attached.", bill_pdf=attached))]
    await api.finish(job(0, LIST, inputs={"notes": {"files": files}}))
    panel, press, place = page.get_by_label("Chosen cell"), page.keyboard.press, {"step": "extract", "key": "a.eml"}
    chosen = panel.locator("tr[aria-current]")

    await page.goto("/#/runs/job/results")
    await expect(page.locator(".grid")).to_contain_text("2 gaps")
    async with page.expect_event("requestfailed", lambda request: "/entries" in request.url):
        await page.route(re.compile(r"/entries\?"), lambda route: route.abort(), times=1)
        await press("n")
    await expect(chosen).to_contain_text("P00004")
    await expect(panel.locator("tbody tr")).to_have_count(30)
    await press("e")
    await expect(panel.locator("mark")).to_contain_text("P00004")
    await expect(panel.locator("mark")).to_be_in_viewport()
    for typed, then in (("A0", "Tab"), ("P00004", "Tab"), ("4.25", "Enter")):
        await page.keyboard.type(typed)
        await press(then)
    await expect(chosen).to_contain_text("P00020")
    async with verdict_unanswered(page):
        await press("x")
        await expect(page.locator(".grid")).not_to_contain_text("gap")  # a live update has brought the verdict
        async with page.expect_response(lambda response: "/approvals" in response.url):
            await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        assert "P00020" in await chosen.text_content()  # keys are still ignored, so it must not look done
    await expect(chosen).to_contain_text("P00021")

    await press("e")
    await panel.get_by_label("amount").fill("7")
    entries = (await api.ok("GET", "/v1/runs/job/entries", params=place | {"field": "payments"}))["entries"]
    edits = [{"op": "change", "id": entries[at]["id"], "value": {"amount": 9}} for at in (0, 20)]
    await api.ok("PATCH", "/v1/runs/job/items", place | {"entries": {"payments": edits}})
    await press("Enter")
    await expect(panel.get_by_role("alert")).to_contain_text("bo has changed that entry meanwhile: amount is now 9.")
    await press("Enter")
    await expect(chosen).to_contain_text("Corrected by ana")
    await press("u")
    await expect(chosen).to_contain_text("Corrected by bo")
    await press("j")
    await press("x")
    await expect(panel).to_contain_text("28 entries")
    await press("u")
    await expect(panel).to_contain_text("29 entries")

    await press("c")
    await expect(chosen).to_contain_text("Confirmed by ana")
    bos = {"op": "change", "id": entries[21]["id"], "value": {"amount": 9}}
    await api.ok("PATCH", "/v1/runs/job/items", place | {"entries": {"payments": [bos]}})
    await press("u")
    await expect(page.get_by_role("status")).to_contain_text("bo has changed that entry")
    await press("Escape")
    await press("u")  # the latest verdict that is left dismissed a gap
    await expect(page.locator(".grid")).to_contain_text("1 gap")
    await expect(chosen).to_contain_text("P00020")

    await press("o")
    await expect(panel.get_by_role("img", name="Page 2 of bill.pdf, with the passage boxed")).to_be_visible()
    amounts = {n: {"amount": 9} for n in (0, 21, 22)}
    wanted = [payment(n) | amounts.get(n, {}) for n in range(30) if n != 20]
    assert (await api.outputs("extract"))["a.eml"]["payments"] == wanted

    await page.goto("/#/runs/job/results")
    await page.get_by_role("button", name="A row for each of payments").click()
    rows = page.get_by_role("table", name="All entries of payments").locator("tbody tr")
    await expect(rows).to_have_count(30)
    await rows.filter(has_text="P00025").click()
    await expect(chosen).to_contain_text("P00025")
    await rows.filter(has_text="P00002").click()
    await expect(chosen).to_contain_text("P00002")


async def test_an_entry_that_is_sent_again_after_a_lost_answer_is_added_once(page, api, outside):
    async def amounts():
        return [each["amount"] for each in (await api.outputs("extract"))["a.txt"]["payments"]]

    outside.script = Lister()
    await api.finish(job(0, LIST, inputs={"notes": {"files": [await api.upload("a.txt", statement(1).encode())]}}))
    (first,), panel, press = await amounts(), page.get_by_label("Chosen cell"), page.keyboard.press
    await page.goto("/#/runs/job/results?step=extract&key=a.txt&cell=payments")
    await panel.get_by_role("button", name="Add", exact=True).click()
    for typed in ("A0", "P9"):
        await page.keyboard.type(typed)
        await press("Tab")
    await page.keyboard.type("4")
    await lose_next_answer(page)
    await press("Enter")
    await expect(panel.get_by_role("alert")).to_contain_text("cannot be reached")
    await panel.get_by_label("amount").fill("5")
    await press("Enter")
    await expect(panel.locator("form")).to_have_count(0)
    assert await amounts() == [first, 5]

    await press("x")
    await expect(panel.locator("tbody tr")).to_have_count(1)
    await lose_next_answer(page)
    await press("u")
    await expect(page.get_by_role("status")).to_contain_text("cannot be reached")
    await press("u")
    await expect(page.get_by_role("status")).to_contain_text("Undone")
    assert await amounts() == [first, 5]
