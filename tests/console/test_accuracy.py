from playwright.async_api import expect

from support.browser import button
from support.tickets import STRONG, tickets_job, truth, wrong_about


async def test_from_a_finished_table_to_a_figure_and_a_better_table(page, api, outside):
    script = wrong_about(0, 3)
    outside.script = lambda asked: {"topic": truth(asked.number)} if asked.examples else script(asked)
    await api.finish(tickets_job(24))
    accuracy, chosen = page.get_by_label("Accuracy"), page.get_by_label("Chosen cell").get_by_role("heading", level=2)
    await page.goto("/#/runs/job/results")

    await button(page, "Likeliest mistakes first").click()
    await expect(page.locator("tbody tr").first).to_contain_text("like rows have another value, mostly “billing”")
    await page.keyboard.press("n")
    first = await chosen.inner_text()
    assert first in ("t0", "t3")
    await page.keyboard.press("e")
    await page.locator(".editing select").select_option("billing")
    await button(page, "Save correction").click()
    await expect(chosen).not_to_have_text(first)
    await page.keyboard.press("Escape")
    await button(page, "Ask again for like rows").click()
    await expect(page.get_by_role("dialog")).to_contain_text("About $")
    await page.get_by_role("dialog").get_by_role("button", name="Ask for").click()
    await outside.until(lambda: len(outside.asked) > 24)
    await api.rests("succeeded")
    assert await api.outputs("label") == {f"t{n}": {"topic": truth(n)} for n in range(24)}

    await button(page, "Audit").click()
    await page.get_by_label("Rows to draw").fill("4")
    await button(page, "Draw the sample").click()
    await expect(page.locator("tbody tr")).to_have_count(4)
    (audit,) = await api.list("audits")
    for key in sorted(audit["open"], key=lambda key: int(key[1:])):
        await expect(chosen).to_have_text(key)
        await page.keyboard.press("c")
    await expect(accuracy).to_contain_text(f"topic: {75 if first in audit['keys'] else 100}% right (")

    await button(page, "Try a change").click()
    await page.get_by_label("Model").fill(STRONG)
    await button(page, "Try it").click()
    await expect(accuracy).to_contain_text("It mends 1 and breaks 0.")
    await button(page, "Adopt").click()
    await button(page, "Adopt it").click()
    await expect(accuracy).to_contain_text("Outdated: the model has given other answers since.")
    await expect(button(page, "Adopt")).to_have_count(0)
