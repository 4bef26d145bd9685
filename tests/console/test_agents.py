"""Following and steering agents, and what a run waits for."""

from pathlib import Path

from playwright.async_api import expect

from support.browser import button, chromium, link, served, tab
from support.jobs import job
from support.outside import call_tool
from support.own import coded


async def test_an_agent_is_followed_told_something_and_sent_its_signal(page, api, outside):
    def script(asked):
        is_first = not any(message["role"] == "tool" for message in asked.body["messages"])
        return call_tool("wait", signal="paid") if is_first else call_tool("finish", text="<b>settled</b>")

    outside.script = script
    agent = {"id": "chase", "action": "Chase it.", "for_each": "notes", "strategy": "react", "tools": ["wait"]}
    await api.finish(job(2, agent), "waiting")
    await page.goto("/#/runs/job")
    await link(page, "See which").click()
    await button(page, "Message the agents").click()
    await page.get_by_role("dialog").get_by_role("textbox").fill("Be brief.")
    await button(page, "Send message").click()
    await page.get_by_text("For the signal “paid”").first.click()
    transcript = page.get_by_role("log")
    await expect(transcript).to_contain_text("Calls wait")
    await page.get_by_label("Message to this agent").fill("Be polite.")
    await button(page, "Send message").click()
    await expect(transcript).to_contain_text("A message from local, not read yetBe polite.")
    await button(page, "Send the signal").click()
    await page.get_by_label("What it carries").fill('{"amount": 5}')
    await button(page, "Send signal").click()
    await expect(transcript).to_contain_text("<b>settled</b>")
    await expect(transcript.locator("strong")).to_have_text(
        ["The agent", "The call of wait", "A message from local", "The agent"]
    )
    await expect(transcript).to_contain_text("Be brief. Be polite.")  # read at one turn
    assert all(words in outside.asked[-1].text for words in ("Be brief.", "Be polite."))
    other = await api.ok("GET", "/v1/runs/job/transcript", params={"step": "chase", "key": "n1"})
    assert [message["text"] for message in other["unread"]] == ["Be brief."]
    assert [item["wait"] and item["wait"]["signal"] for item in await api.list("items")] == [None, "paid"]


async def test_a_question_from_a_graph_is_answered_in_the_shape_that_it_asks_for(launch, outside):
    api = await launch(tools=[str(Path(__file__).with_name("asking.py"))])
    await api.finish(coded(outside, "refund"), "waiting")
    async with chromium() as browser, served(api.app) as url, tab(browser, url) as page:
        await page.goto("/#/inbox")
        await expect(page.get_by_role("article").locator("dd")).to_have_text("Delivery note #0#.")
        await button(page, "Answer").click()
        await page.get_by_label("Amount").fill("12")
        await button(page, "Send answer").click()
        await expect(page.get_by_role("alert")).to_contain_text("Agreed is missing")
        await page.get_by_label("Agreed").select_option("No")
        await button(page, "Send answer").click()
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        await api.finish(coded(outside, "reviewed", thread_id="review"), "waiting")
        await page.reload()
        await expect(page.get_by_role("article")).to_contain_text("Allow this call of refund?")
        await button(page, "Edit").click()
        await page.get_by_role("dialog").get_by_label("Note").fill("Half.")
        await button(page, "Approve with edits").click()
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await api.rests("succeeded", "review")
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"note": "Half."}}}
    assert await api.outputs("own", "review") == {"n0": {"decisions": [edit]}}
    await api.rests("succeeded")
    assert await api.outputs("own") == {"n0": {"agreed": False, "amount": 12}}
