"""What the console says of decisions, actions and runs is what happened."""

import asyncio
import io

import xlsxwriter
from playwright.async_api import expect

from support.browser import button, chromium, link, served, sign_in_as_ana_beside_bo, tab, text_file
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import http_error
from support.site import sql


async def test_a_bulk_decision_counts_beforehand_and_says_what_a_colleague_decided_first(page, api, outside):
    await sign_in_as_ana_beside_bo(page, api)
    for name, count in {"north": 2, "south": 3}.items():
        whole = job(count, EXTRACT, post(outside), tools=granted("always"), thread_id=name, goal=f"Tell the {name}.")
        await api.finish(whole, "waiting")
    south = {approval["key"]: approval for approval in await api.pending("south")}
    dialog = page.get_by_role("dialog")
    await page.goto("/#/inbox?q=south")
    await button(page.get_by_role("article").filter(has_text='"n2"'), "Reject").click()
    await api.decide(south["n2"], "reject", comment="Sent by post.")
    await button(dialog, "Reject").click()
    await expect(dialog).to_contain_text("Your decision was not recorded")
    await expect(dialog).to_contain_text("n2 was already rejected by bo: Sent by post.")
    await button(dialog, "Close").click()

    await page.get_by_label("Search requests").clear()
    await expect(page.get_by_role("article")).to_have_count(4)
    await page.get_by_label("Select all").check()
    await button(page, "Approve…").click()
    await expect(dialog.locator("li")).to_have_text(
        ["Tell the north. (north): 2 actions", "Tell the south. (south): 2 actions"]
    )
    await api.decide(south["n0"], "reject")
    await button(dialog, "Approve").click()
    await expect(dialog).to_contain_text("You decided 3 of 4 requests")
    await expect(dialog).to_contain_text("n0 was already rejected by bo.")
    await button(dialog, "Close").click()
    await asyncio.gather(api.rests("succeeded", "north"), api.rests("succeeded", "south"))
    assert len(outside.actions) == 3

    await page.get_by_label("Show").select_option("decided")
    await expect(page.get_by_role("article").last).to_contain_text("Sent by post.")
    await link(page, "Jobs").click()
    await page.get_by_label("Search jobs").fill("SOUTH")
    await page.keyboard.press("Enter")
    await expect(page.locator(".run-entry")).to_contain_text(["post: 1 of 3 done, 2 rejected"])


async def test_a_card_that_a_colleague_decides_keeps_its_place_and_a_row_leads_to_its_own(page, api, outside):
    await sign_in_as_ana_beside_bo(page, api)
    held = SAVE | {"confirm": True}
    await api.finish(job(11, EXTRACT, post(outside), held, tools=granted("always"), concurrency=1), "waiting")
    cards = page.get_by_role("article")
    await page.goto("/#/inbox?kind=tool")
    await button(cards.first, "Approve").hover()
    places = [await card.bounding_box() for card in await cards.all()]
    await api.decide(next(each for each in await api.pending() if each["kind"] == "tool"), "reject")
    await expect(cards.first).to_contain_text("Rejectedby bo")
    assert [await card.bounding_box() for card in await cards.all()] == places
    await page.mouse.down()
    await page.mouse.up()
    await button(page, "Clear decided").click()
    await expect(cards).to_have_count(10)
    assert not outside.actions

    await page.goto("/#/runs/job/results?step=post&key=n1")
    await link(page, "See the request").click()
    await expect(cards).to_have_count(1)  # without n10
    await page.goto("/#/inbox?kind=plan")
    await expect(cards).to_contain_text(["Start this step?"])
    await button(cards, "Reject").click()
    await expect(page.get_by_role("dialog")).to_contain_text("This step is skipped")


async def test_a_blocked_host_is_named_and_a_cancelled_run_offers_no_sending(page, api, outside):
    outside.receiver = lambda received: http_error(500, "Lost.")
    await api.finish(job(5, EXTRACT, post(outside), tools=granted(), concurrency=1), "waiting")
    await page.goto("/#/runs/job/actions")
    await expect(page.get_by_role("alert")).to_contain_text("It gets no new ones until")
    await expect(page.locator(".list > li").first).to_contain_text("500")
    await api.control("cancel")
    await link(page, "Approvals").click()
    first = page.get_by_role("article").first
    await expect(first.get_by_role("button")).to_have_text(["It happened", "It did not happen", "Reject"])
    await expect(page.get_by_text("gets no new")).to_have_count(0)


async def test_each_try_of_an_action_shows_who_allowed_and_who_settled_it(page, api, outside):
    await sign_in_as_ana_beside_bo(page, api)
    outside.receiver = lambda received: http_error(500, "Lost.")
    await api.finish(job(1, EXTRACT, post(outside), tools=granted("always")), "waiting")
    await api.decide((await api.pending())[0], "approve")
    await api.rests("waiting")
    await api.control("pause")
    dialog = page.get_by_role("dialog")
    await page.goto("/#/runs/job/approvals")
    await button(page, "Send again").click()
    await button(dialog, "Send again").click()
    await expect(page.get_by_role("status")).to_contain_text("it will be sent when the run is resumed")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()  # or Reject would find the old card
    assert len(outside.actions) == 1

    await button(page, "Resume").click()
    await button(page, "Reject").click()
    await expect(dialog).to_contain_text("may have happened")
    await button(dialog, "Reject").click()
    await link(page, "Actions").click()
    await expect(page.locator(".list .badge")).to_have_text("Given up")
    await expect(page.locator(".list li li")).to_contain_text(
        ["Try 1: Allowed by bo. No clear answer came, and ana chose", "Try 2: Allowed by ana. ana gave it up."]
    )


async def test_a_run_shows_its_failures_lost_calls_and_a_pause_as_they_are(page, api, outside, database):
    release = asyncio.Event()

    async def script(asked):
        if asked.number == 2:
            await release.wait()
        return http_error(400, "Refused.") if asked.number == 0 else None

    outside.script = script
    await api.start(job(4, EXTRACT, SAVE, concurrency=1))
    await outside.until(lambda: any(asked.number == 2 for asked in outside.asked))
    steps = page.locator(".node .badge")
    await page.goto("/#/runs/job")
    await button(page, "Pause").click()
    await expect(page.locator(".heading .badge")).to_have_text("Pausing")
    release.set()
    await expect(steps).to_have_text(["Paused", "Pending"])
    await expect(page.locator(".figure").first).to_have_text("Step extract2 of 4 done, 1 failed")

    await api.control("cancel")
    lost = "INSERT INTO reservations (run_id, id, calls, tokens, cost_usd) SELECT id, 0, 2, 9000, 0.5 FROM runs"
    sql(database, lost)  # what a crash leaves, as tests/durable shows
    await expect(steps).to_have_text(["Stopped", "Not started"])
    await expect(page.get_by_text("Unconfirmed: up to 9K tokens and $0.50 in 2 calls")).to_be_visible()


async def test_a_mail_is_edited_in_fields_on_a_phone_and_escape_keeps_the_edit(launch):
    api = await launch(smtp={"host": "127.0.0.1", "sender": "jobs@example.org"})
    mail = {"to": "ada@example.com", "subject": "Fig\u200bures", "body": "Dear Ada, in Zürich"}
    step = {"id": "mail", "action": "Mail it.", "strategy": "tool", "tool": "send_email", "args": mail}
    await api.finish(job(0, step, tools={"send_email": {}}), "waiting")
    await api.control("pause")  # so that nothing is sent
    phone = {"width": 375, "height": 700}
    async with chromium() as browser, served(api.app) as url, tab(browser, url, viewport=phone) as page:
        await page.goto("/#/inbox?q=ZÜRICH")
        await expect(link(page, "Memory")).to_be_in_viewport(ratio=1)
        await expect(page.get_by_role("article")).to_contain_text("Fig\\u200bures")
        await button(page, "Edit").click()
        await page.get_by_label("Message").fill('Dear Ada,\n\n"Yes."')
        await page.get_by_label("Cc").fill("bo@example.com")
        await page.get_by_label("Subject").press("Enter")
        for _ in range(3):
            await page.keyboard.press("Escape")
        assert await page.get_by_role("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
        await button(page, "Approve with edits").click()
        await expect(page.get_by_text("No request matches")).to_be_visible()
    (decided,) = await api.list("approvals")
    assert decided["args"] == mail | {"body": 'Dear Ada,\n\n"Yes."', "cc": ["bo@example.com"]}


async def test_a_new_run_keeps_files_of_one_name_and_asks_for_the_sheet(page, api):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        for rows, name in enumerate(("Q1", "Q2"), 2):
            sheet = workbook.add_worksheet(name)
            for row in range(rows):
                sheet.write_row(row, 0, ["North", row] if row else ["shop", "sales"])
    await page.goto("/#/new")
    await page.get_by_label("Goal").fill("Sum it up.")
    choose = page.get_by_label("Drop files").set_input_files
    await choose([text_file("a.txt", "One."), text_file("lines.txt", "x\ny\nz\n")])
    await choose([text_file("a.txt", "Two."), text_file("a.txt", "One.")])
    await choose({"name": "sales.xlsx", "mimeType": "application/octet-stream", "buffer": content.getvalue()})
    await expect(page.locator(".picked .one-line")).to_have_text(["a.txt", "lines.txt", "a (2).txt", "sales.xlsx"])
    await page.get_by_label("How to read lines.txt").select_option("rows")
    await expect(page.get_by_label("Sheet of sales.xlsx")).to_be_visible()
    await button(page, "Start job").click()
    await expect(page.get_by_role("alert")).to_contain_text("several sheets")
    await page.get_by_label("Sheet of sales.xlsx").select_option("Q2")
    await button(page, "Start job").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sum it up.")
    assert (await api.ok("GET", "/v1/runs"))["data"][0]["inputs"] == {"files": 2, "lines": 3, "sales": 2}
