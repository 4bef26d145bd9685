"""The console as people use it. Every document here is fictional."""

import asyncio
import json
import re

from playwright.async_api import expect

from perdure.core.control.access import Principal, create_key
from support.browser import button, downloaded, drop, link, text_file
from support.jobs import EXTRACT, LEASE, SAVE, granted, job, post
from support.outside import http_error

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>bold</b>'


async def test_a_person_starts_a_run_watches_it_edits_an_action_and_downloads_the_table(page, outside):
    release = asyncio.Event()

    async def hold_the_second(asked):
        if asked.number == 2:
            await release.wait()

    outside.script = hold_the_second
    steps = [EXTRACT | {"for_each": "files"}, SAVE, post(outside, where='key == "a.txt"')]
    await page.goto("/")
    await expect(page.get_by_text("No jobs yet")).to_be_visible()
    await link(page, "New job").click()
    await page.get_by_label("Goal").fill("Tabulate the notes.")
    await page.get_by_label("Drop files").set_input_files([text_file("b.txt", "#2#"), text_file("a.txt", "#1#")])
    await page.get_by_text("Give the job as JSON").click()
    await page.get_by_label("Job").fill(json.dumps({"plan": {"steps": steps}, "tools": granted("always")}))
    await button(page, "Start job").click()

    extract = page.locator(".node").first
    await expect(extract).to_contain_text("1 of 2")
    release.set()
    await expect(extract).to_contain_text("Succeeded")

    await link(page, "Review").click()
    await expect(page.get_by_role("article")).to_contain_text('"about": "answer 1"')
    await button(page, "Edit").click()
    await button(page, "Edit as JSON").click()
    arguments = page.get_by_role("textbox", name="Action")
    edited = (await arguments.input_value()).replace('"answer 1"', str(2**64 + 1))
    await arguments.fill(edited[:-1])
    await button(page, "Approve with edits").click()
    await expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    assert not outside.actions
    await arguments.fill(edited)
    await button(page, "Approve with edits").click()

    await expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    assert [action.body for action in outside.actions] == [{"key": "a.txt", "about": 2**64 + 1}]
    await link(page, "Overview").click()
    assert await downloaded(page, "notes.csv") == ["key,about", "a.txt,answer 1", "b.txt,answer 2"]


async def test_a_dropped_folder_becomes_files_and_rows_and_a_refused_job_keeps_the_form(page, api, tmp_path):
    for name, text in {"2026 sales.csv": "shop\nNorth\nSouth\n", "memo.txt": "A memo.", ".DS_Store": "-"}.items():
        (tmp_path / name).write_text(text)
    await page.goto("/#/new")
    await page.get_by_label("Goal").fill("Sum it up.")
    await drop(page, page.get_by_text("Drop files"), tmp_path)
    await expect(page.get_by_text("2 files")).to_be_visible()
    await page.get_by_label("Token limit").fill("50000")
    await page.get_by_text("Give the job as JSON").click()
    await page.get_by_label("Job").fill('{"colour": "red"}')
    await button(page, "Start job").click()
    await expect(page.get_by_role("alert")).to_contain_text("colour: unknown field")

    written = {name: {"items": ["One.", "Two."]} for name in ("files", "files_3")}
    await page.get_by_label("Job").fill(json.dumps({"thread_id": "job", "inputs": written}))
    await button(page, "Start job").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sum it up.")
    run = await api.run()
    assert run["inputs"] == {"files": 2, "files_3": 2, "files_4": 1, "table_2026_sales": 2}
    assert run["budget"]["max_tokens"] == 50_000


async def test_markup_in_a_goal_a_document_and_a_reply_stays_text(page, api, outside):
    answer = {"tenant": {"quote": MARKUP, "value": MARKUP}, "rent": None}
    outside.script = lambda asked: answer
    inputs = {"leases": {"files": [await api.upload("<b>a.txt", f"The tenant is {MARKUP}.".encode())]}}
    await api.finish(job(0, LEASE, inputs=inputs, goal=MARKUP))
    elements = page.locator("body").locator("script, b, [onerror]")

    response = await page.goto("/")
    assert "script-src 'self';" in response.headers["content-security-policy"]
    await page.get_by_role("link", name=MARKUP).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    await link(page, "Results").click()
    await button(page, f"{MARKUP} Proven").click()
    await expect(page.get_by_label("Document", exact=True)).to_have_text(f"The tenant is {MARKUP}.")
    await expect(elements).to_have_count(0)
    await button(page, "Calls").click()
    await expect(page.locator(".panel pre")).to_have_text(json.dumps(answer))
    await expect(elements).to_have_count(0)
    await expect(page).to_have_title("job · Perdure")


async def test_a_key_signs_in_and_its_role_decides_what_is_offered(page, api, outside):
    await api.finish(job(1, EXTRACT, SAVE, post(outside), tools=granted("always")), "waiting")
    keys = {
        role: await api.services.db.write(create_key, Principal(f"the-{role}", role=role))
        for role in ("viewer", "approver")
    }

    async def sign_in(key):
        await page.get_by_label("API key").fill(key)
        await page.keyboard.press("Enter")

    await page.goto("/#/runs/job/approvals")
    await sign_in("pd_wrong")
    await expect(page.get_by_role("alert")).to_contain_text("unknown")
    await sign_in(keys["viewer"])
    await expect(page.get_by_text("Allow this web request?")).to_be_visible()
    await expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)

    await button(page, "Sign out").click()
    await sign_in(keys["approver"])
    await expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Approve", "Edit", "Reject"])
    await button(page, "Approve").click()
    await link(page, "Activity").click()
    await expect(page.get_by_role("listitem").filter(has_text="Approved by the-approver")).to_be_visible()
    await page.reload()
    await link(page, "Overview").click()
    assert await downloaded(page, "notes.csv") == ["key,about", "n0,answer 0"]


async def test_a_long_table_is_paged_and_filtered_and_typing_outlives_an_update(page, api, outside):
    outside.script = lambda asked: http_error(400, "Refused.") if asked.number == 55 else None
    await api.finish(job(60), "partial")
    keys = page.locator("tbody th")
    await page.goto("/#/runs/job/results")
    await expect(keys).to_have_count(50)
    await button(page, "Next").click()
    await expect(page.get_by_text("51–60 of 60")).to_be_visible()
    await page.get_by_label("Status").select_option("failed")
    await expect(keys).to_have_text(["n55"])

    outside.script = None
    await page.get_by_label("Search rows").fill("NOTE #5")
    await api.control("retry")
    await expect(page.get_by_text("No row matches")).to_be_visible()
    await page.keyboard.type("5\n")
    await expect(page).to_have_url(re.compile("q=NOTE"))
    await page.get_by_label("Status").select_option("")
    await expect(page.locator("tbody td span")).to_have_text(["Delivery note #55#.", "answer 55"])

    await page.get_by_label("Search rows").clear()
    await expect(keys).to_have_count(50)
    for order, first in {"ascending": "n0", "descending": "n9"}.items():
        await button(page, "about").click()
        await expect(page.locator("[aria-sort]")).to_have_attribute("aria-sort", order)
        await expect(keys.first).to_have_text(first)
    await button(page, "Filter about").click()
    await button(page, "answer 12 1").click()
    await expect(keys).to_have_text(["n12"])
    await page.go_back()
    await expect(keys.first).to_have_text("n9")


async def test_the_inbox_decides_the_selected_requests_and_no_others(page, api, outside):
    await api.finish(job(30, EXTRACT, post(outside), tools=granted("always"), concurrency=1), "waiting")
    await page.goto("/#/inbox")
    await page.get_by_label("Select all").check()
    await button(page, "Select the other pages too").click()
    await expect(page.get_by_text("30 selected")).to_be_visible()
    await button(page, "Next").click()
    await expect(page.get_by_role("article")).to_have_count(5)
    await button(page, "Previous").click()
    await page.get_by_role("article").filter(has_text='"n3"').get_by_role("checkbox").uncheck()
    await button(page, "Approve…").click()
    await button(page.get_by_role("dialog"), "Approve").click()
    await expect(page.get_by_role("article")).to_have_count(1)

    await button(page, "Reject").click()
    await button(page.get_by_role("dialog"), "Reject").click()
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await api.rests("succeeded")
    assert sorted(action.body["key"] for action in outside.actions) == sorted(f"n{n}" for n in range(30) if n != 3)


async def test_a_plan_a_pilot_a_question_and_a_doubt_are_each_decided_in_their_own_way(page, api, outside):
    outside.script = lambda asked: (
        http_error(400, "Refused.") if asked.number == 1 and "Hint!" not in asked.text else None
    )
    outside.receiver = lambda received: http_error(500, "Lost.")
    steps = [EXTRACT | {"on_failure": "ask"}, post(outside, where='key == "n1"')]
    await api.start(job(2, *steps, tools=granted(), approve_plan=True, pilot=1))

    def request(title):
        return page.get_by_role("article").filter(has_text=title)

    await page.goto("/#/runs/job/approvals")
    await button(request("Approve this plan?"), "Edit").click()
    await page.get_by_role("group", name="Step post").get_by_label("Instruction").fill("Report the second.")
    await button(page, "Approve with edits").click()
    await expect(request("first results")).to_contain_text("answer 0")
    await button(request("first results"), "Edit").click()
    await page.get_by_label("What to ask").fill('Its "topic",\nin a word.')
    await button(page, "Try again with edits").click()
    await outside.until(lambda: "in a word." in outside.asked[-1].text)
    await link(page, "Overview").click()
    await expect(page.locator("ins").first).to_have_text('about (text): Its "topic", in a word.')
    await page.go_back()
    await button(request("first results"), "Approve").click()
    await button(request("A question"), "Answer").click()
    await page.get_by_label("Your answer").fill("Hint!")
    await button(page, "Send answer").click()
    await button(request("Did this web request arrive?"), "It happened").click()

    await expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    assert len(outside.actions) == 1
    await link(page, "Overview").click()
    await expect(page.locator("del, ins")).to_contain_text(["Report it.", "Report the second."])
    await link(page, "Memory").click()
    await expect(page.get_by_role("listitem").filter(has_text="Hint!")).to_contain_text("Asked: ")


async def test_a_lost_connection_is_shown_over_the_last_state_until_it_returns(page, api):
    await api.finish(job(1))
    await page.goto("/")
    await expect(page.get_by_text("Tabulate the notes.")).to_be_visible()
    await page.context.set_offline(True)
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await expect(page.get_by_text("Tabulate the notes.")).to_be_visible()
    await page.context.set_offline(False)
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_run_is_resumed_with_more_budget_paused_forked_cancelled_and_deleted(page, api, outside):
    await api.finish(job(2, EXTRACT, post(outside), tools=granted("always"), budget={"max_calls": 1}), "paused")
    status, dialog = page.locator(".heading .badge"), page.get_by_role("dialog")
    await page.goto("/#/runs/job")
    await expect(page.get_by_text("stopped short of its model call limit (1)")).to_be_visible()
    await button(page, "Resume").click()
    await page.get_by_label("Model call limit").fill("10")
    await button(dialog, "Resume").click()
    await expect(status).to_have_text("Waiting")
    await button(page, "Pause").click()
    await expect(status).to_have_text("Paused")

    await button(page, "Fork").click()
    await button(dialog, "Fork").click()
    await expect(page.get_by_text("forked from job")).to_be_visible()
    await button(page, "Cancel").click()
    await button(dialog, "Cancel run").click()
    await button(page, "Delete").click()
    await button(dialog, "Delete job").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    assert [(run["thread_id"], run["status"]) for run in (await api.ok("GET", "/v1/runs"))["data"]] == [
        ("job", "paused")
    ]


async def test_a_second_tab_that_signs_in_as_someone_else_takes_the_first_along(page, api):
    ana, bo = [await api.services.db.write(create_key, Principal(name, role="reviewer")) for name in ("ana", "bo")]

    async def sign_in(tab, key):
        await tab.get_by_label("API key").fill(key)
        await tab.get_by_label("Stay signed in").check()
        await button(tab, "Sign in").click()

    await page.goto("/")
    await sign_in(page, ana)
    await expect(page.locator(".account")).to_contain_text("ana")
    second = await page.context.new_page()
    await second.goto("/")
    await button(second, "Sign out").click()
    await expect(page.get_by_label("API key")).to_be_visible()
    await sign_in(second, bo)
    await expect(page.locator(".account")).to_contain_text("bo")


async def test_starting_again_after_a_lost_answer_leads_to_the_job_that_did_start(page, api):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route(re.compile(r"/v1/runs\?$"), lose_the_answer, times=1)
    await page.goto("/#/new")
    await page.get_by_label("Goal").fill("Sum it up.")
    await button(page, "Start job").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.get_by_label("Token limit").fill("50000")
    await button(page, "Start job").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sum it up.")
    await expect(page.get_by_text("It had started already, without your later changes")).to_be_visible()
    assert len((await api.ok("GET", "/v1/runs"))["data"]) == 1
