"""The review grid. Every document here is fictional."""

import re

from console.slow_answers import verdict_unanswered
from playwright.async_api import expect

from support.browser import button, chromium, link, saved_by, served, sign_in_as_ana_beside_bo, tab
from support.jobs import EXTRACT, LEASE, SAVE, job
from support.papers import PASSWORD, lines, mail, pdf, picture, zipped

# Each emoji is one code point and two UTF-16 units, and the quotes lie far down the document.
LEASES = {
    "a.txt": ("🏠 Schedule.\n" * 2500 + "The tenant is Larkspur Bakery. The rent is 10,800 a year.").encode(),
    "b.pdf": pdf(lines("A lease."), lines("The tenant is Mallow Books. The rent is 700 a month.")),
    "c.txt": b"The tenant is Nettle Cycles. The rent is yet to be agreed.",
}
ANSWERS = {
    "Larkspur Bakery": {"value": 900, "quote": "The rent is 10,800 a year"},  # inferred
    "Mallow Books": {"value": 750, "quote": "The rent is 700 a month"},  # its quote does not say so
    "Nettle Cycles": {"value": 500, "quote": "The rent is 500"},  # there is no such quote
}


def read_lease(asked):
    if "You check values" in asked.text:
        return {"rent": "10,800" in asked.text}
    tenant = next(name for name in ANSWERS if name in asked.text)
    return {"tenant": {"value": tenant, "quote": tenant}, "rent": ANSWERS[tenant]}


async def test_two_reviewers_go_through_the_doubtful_cells_and_neither_overwrites_the_other(page, api, outside):
    outside.script = read_lease
    await sign_in_as_ana_beside_bo(page, api)
    files = [await api.upload(name, content) for name, content in LEASES.items()]
    await api.finish(job(0, LEASE, SAVE, inputs={"leases": {"files": files}}))
    panel, press = page.get_by_label("Chosen cell"), page.keyboard.press
    rents, chosen = page.locator("td[data-label=rent]"), panel.get_by_role("heading", level=2)

    async def bo(key, **edit):
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": key} | edit)

    await page.goto("/#/runs/job")
    await expect(link(page, "3 of 6 cells in extract want a look")).to_be_visible()
    await link(page, "Results").click()
    await expect(rents).to_have_text(["900Inferred", "750Unproven", "500Unproven"])
    await press("n")
    await expect(panel.locator("mark")).to_have_text("The rent is 10,800 a year")
    await expect(panel.locator("mark")).to_be_in_viewport()
    async with verdict_unanswered(page):
        await press("c")
        await expect(button(page, "Try a change")).to_be_visible()  # a live update has brought the verdict
        assert await rents.first.text_content() == "900Inferred"  # keys are still ignored, so it must not look done
    await expect(chosen).to_have_text("b.pdf")
    await expect(panel.locator("mark")).to_have_text("The rent is 700 a month")
    await press("o")
    await expect(panel.get_by_role("img", name="Page 2 of b.pdf")).to_be_visible()
    await press("o")

    await press("e")
    await page.keyboard.type("70")
    await bo("b.pdf", confirm=["rent"])
    await expect(rents.nth(1)).to_have_text("750Confirmed by bo")  # redrawn while the edit is half typed
    await page.keyboard.type("0\n")
    await expect(panel.get_by_role("alert")).to_contain_text("bo has changed 'rent' of 'b.pdf' to 750")
    await press("Enter")
    await expect(chosen).to_have_text("c.txt")
    await press("c")
    await expect(rents).to_have_text(["900Confirmed by ana", "700Corrected by ana", "500Confirmed by ana"])
    await expect(page.get_by_role("status")).to_contain_text("no more cells")
    await press("u")
    await expect(rents.last).to_have_text("500Unproven")

    await bo("b.pdf", cells={"rent": 701})
    await expect(rents.nth(1)).to_have_text("701Corrected by bo")
    await press("u")
    await expect(page.get_by_role("status")).to_contain_text("bo has changed")
    await page.reload()
    await expect(chosen).to_have_text("c.txt")
    await page.go_back()
    await expect(panel).to_have_count(0)
    await api.rests("succeeded")
    *whole, lacking = (await api.artifact("notes.csv")).splitlines()[1:]
    assert whole == ["a.txt,Larkspur Bakery,900,", "b.pdf,Mallow Books,701,"]
    assert lacking.startswith('c.txt,Nettle Cycles,,"Left out of rent')


async def test_a_correction_has_reasons_outlives_a_stray_click_and_its_undoing_names_the_colleague(page, api, outside):
    def read(asked):
        wrong = {"value": "Zürich", "quote": "No such words"}
        return {"town": wrong, "signed": None, "is_shop": "Nettle" in asked.text}

    outside.script = read
    await sign_in_as_ana_beside_bo(page, api)
    fields = [
        {"name": "town", "evidence": True},
        {"name": "signed", "type": "date"},
        {"name": "is_shop", "type": "boolean"},
    ]
    files = [await api.upload(f"{name}.txt", f"{name} rents in Basel.".encode()) for name in ("Mallow", "Nettle")]
    step = EXTRACT | {"fields": fields}
    await api.finish(job(0, step, inputs={"notes": {"files": files}}))
    panel, dialog, press = page.get_by_label("Chosen cell"), page.get_by_role("dialog"), page.keyboard.press
    towns = page.locator("td[data-label=town]")
    for words, keys in {"ZÜRICH": ["Mallow.txt", "Nettle.txt"], "Yes": ["Nettle.txt"], "such words": []}.items():
        assert [item["key"] for item in await api.list("items", q=words)] == keys

    await page.goto("/#/runs/job/results?state=unproven,inferred")
    await button(page, "Export").click()
    await expect(dialog).to_contain_text("2 unproven cells")
    await expect(dialog.get_by_label("Rows")).to_have_value("all")
    await dialog.get_by_label("Format").select_option("csv")
    header, first, _ = await saved_by(page, button(dialog, "Export"))
    assert header.endswith(",unproven") and "Left out of town: the model said “Zürich”" in first
    await towns.last.get_by_role("button").click()
    await press("c")
    await expect(panel.get_by_role("heading", level=2)).to_have_text("Mallow.txt")  # from the top again
    await press("c")
    await expect(page).not_to_have_url(re.compile("state="))  # the filter goes with the last doubt
    await expect(towns).to_have_text(["ZürichConfirmed by ana"] * 2)

    bos = {"step": "extract", "key": "Mallow.txt", "cells": {"town": "Bern"}, "comment": "By phone."}
    await api.ok("PATCH", "/v1/runs/job/items", bos)
    await expect(panel).to_contain_text("By phone.")
    await press("e")
    await page.keyboard.type("Basel")
    await panel.get_by_label("Comment").fill("It says so.")
    await panel.get_by_label("Document", exact=True).select_text()
    async with page.expect_event("dialog") as question:
        page.once("dialog", lambda asked: asked.dismiss())
        await link(page, "Overview").click()
    assert "discard" in (await question.value).message
    await expect(panel.get_by_label("Passage that says so")).to_have_value("Mallow rents in Basel.")
    await button(panel, "Save correction").click()
    await expect(panel.locator(".quote")).to_have_text("Mallow rents in Basel.")
    await button(panel, "Undo").click()
    await expect(towns.first).to_have_text("BernCorrected by bo")
    await button(panel, "History").click()
    await expect(panel.locator(".source li")).to_contain_text(
        ["restored by ana", "It says so.", "By phone.", "Confirmed", "the model"]
    )

    await page.locator("td[data-label=signed] button").first.click()
    await press("e")
    await page.keyboard.type("070120\n")
    await expect(panel.locator("input[type=date]:invalid")).to_have_value("0020-07-01")

    plan = {"steps": [step, step | {"id": "larger", "for_each": "more"}]}
    inputs = {"notes": {"thread": "job"}, "more": {"items": ["One.", "Two.", "Three."]}}
    await api.control("edit", {"plan": plan, "inputs": inputs})
    await api.rests("succeeded")
    await expect(link(page, "revision 2")).to_be_visible()
    await expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    await expect(page.get_by_label("Step", exact=True)).to_have_value("extract")  # the open correction is for this one


async def test_a_column_is_tried_run_and_renamed_in_place_and_a_fork_says_what_it_changed(page, api, outside):
    await api.finish(job(8, EXTRACT, SAVE))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n0", "cells": {"about": "barges"}})
    await api.rests("succeeded")
    dialog, status = page.get_by_role("dialog"), page.locator(".heading .badge")
    await page.goto("/#/runs/job/results")
    await button(page, "Add column").click()
    await dialog.get_by_label("Name").fill("sender")
    await dialog.get_by_label("Rows to try").fill("2")
    await button(dialog, "See what it costs").click()
    await expect(dialog).to_contain_text("8 items of extract at most")
    assert (await api.run())["revision"] == 1
    await button(dialog, "Try it on 2 rows").click()
    await expect(page.get_by_text("The other 6 rows")).to_contain_text("Then follows the step save (1 item)")
    assert [asked.wants for asked in outside.asked[8:]] == [{"sender"}] * 2
    await button(page, "answer 7 Answered").click()  # a row that the trial holds back
    await page.keyboard.press("c")
    await expect(button(page, "answer 7 Confirmed by local")).to_be_visible()
    await page.keyboard.press("Escape")
    await button(page, "Run for all rows").click()
    await expect(status).to_have_text("Succeeded")
    await expect(page.locator("td[data-label=sender]")).to_have_count(8)

    await button(page, "Filter about").click()
    await button(dialog, "Change").click()
    await dialog.get_by_label("Name").fill("topic")
    await button(dialog, "See what it costs").click()
    await expect(dialog.locator(".preview dd")).to_contain_text(["Renamed the column 'about'", "Nothing", "Nothing"])
    await button(dialog, "Change the column").click()
    await expect(page.locator("td[data-label=topic]").first).to_have_text("bargesCorrected by local")
    run = await api.rests("succeeded")
    assert (len(outside.asked), run["revision"], run["forks"], run["set_aside"]) == (16, 3, [], [])

    await page.reload()
    await button(page, "Fork").click()
    await expect(dialog.get_by_label("Keep the 2 cells that people")).to_be_checked()
    await dialog.get_by_text("Edit the plan").click()
    await dialog.get_by_label("Kind of value").first.select_option("Whole number")
    await button(dialog, "Fork").click()
    await expect(page.locator(".card", has_text="Set aside")).to_contain_text("n0, topic: barges")
    await expect(status).to_have_text("Succeeded")
    await link(page, "Compare").click()
    await expect(page.get_by_text("8 of 16 cells in both differ")).to_be_visible()
    await expect(page.locator("tbody tr").first.locator("p")).to_have_text(["barges", "1"])


async def test_a_cancelled_run_exports_what_is_shown_and_says_that_its_file_is_behind(page, api):
    nap = {"id": "nap", "action": "Wait.", "strategy": "tool", "tool": "wait", "args": {"signal": "never"}}
    await api.finish(job(12, EXTRACT, SAVE, nap | {"depends_on": ["save"]}), "waiting")
    await api.control("cancel")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n10", "cells": {"about": "barges"}})
    await page.goto("/#/runs/job")
    await expect(page.get_by_text("It may lack later results and corrections")).to_be_visible()
    await page.goto("/#/runs/job/results?q=n1&sort=-about")
    await button(page, "Export").click()
    await page.get_by_label("Format").select_option("csv")
    assert await saved_by(page, button(page.get_by_role("dialog"), "Export")) == [
        "key,text,about",
        "n10,Delivery note #10#.,barges",
        "n11,Delivery note #11#.,answer 11",
        "n1,Delivery note #1#.,answer 1",
    ]
    await page.goto("/#/runs/job/results?q=nowhere")
    await expect(page.get_by_text("No row matches")).to_be_visible()
    await button(page, "Export").click()
    await page.get_by_label("Format").select_option("csv")
    header, *rows = await saved_by(page, button(page.get_by_role("dialog"), "Export"))
    assert (header, len(rows)) == ("key,text,about", 12)


async def test_what_was_not_read_or_only_recognised_in_a_picture_is_marked(launch, outside):
    outside.script = lambda asked: (
        {"text": "The rent is 4,500."}
        if asked.wants == {"text"}
        else {"tenant": None, "rent": {"value": 4500, "quote": "The rent is 4,500"} if "4,500" in asked.text else None}
    )
    api = await launch(ocr_model="gpt-4o")
    room = {"scans/a.png": picture("Rent"), "b.eml": mail("See within.", locked_pdf=pdf("", trailer=PASSWORD))}
    await api.finish(job(0, LEASE, inputs={"leases": {"files": [await api.upload("room.zip", zipped(room))]}}))
    async with chromium() as browser, served(api.app) as url, tab(browser, url) as page:
        await page.goto("/#/runs/job")
        await link(page, "1 file was not wholly read").click()
        await expect(page.locator("tbody tr")).to_have_count(1)
        await button(page, "room.zip/b.eml Not wholly read").click()
        await expect(page.get_by_label("Chosen cell")).to_contain_text("attachment locked.pdf")
        await page.goto("/#/runs/job/results?q=a.png")
        await button(page, "4500 Proven, from a scan").click()
        await expect(page.get_by_text("recognised in a picture")).to_be_visible()
        await button(page, "Original page").click()
        await expect(page.get_by_role("img", name="Page 1 of room.zip/scans/a.png")).to_be_visible()
