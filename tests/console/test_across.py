"""Questions, matches and grouped files in the console. Every document here is fictional."""

import re

from playwright.async_api import expect
from strategies.test_links import MATCH, OURS, THEIRS, model, table

from support.browser import button, link
from support.jobs import job
from support.papers import lines, pdf

TERMS = {"id": "terms", "action": "Give the rent as amended.", "strategy": "reduce", "over": "docs", "evidence": True}
TERMS |= {"by": "key.split('/')[0]", "fields": [{"name": "rent", "type": "integer"}]}
LEASES = {
    "larkspur/1-lease.txt": b"A lease to Larkspur Bakery. The rent is 900.",
    "larkspur/2-amendment.pdf": pdf(lines("An amendment."), lines("The rent is 950 from June.")),
    "mallow/lease.txt": b"A lease to Mallow Books. The rent is 700.",
    "nettle/lease.txt": b"A lease to Nettle Cycles. The rent is yet to be agreed.",
}
TOTAL = {"sql": "select sum(rent) as total from terms", "sources": [{"table": "terms", "where": "rent > 0"}]}
DEPOSIT = {"step": "terms", "name": "deposit", "type": "integer", "description": "The deposit that is held."}


def read_leases(asked):
    if "sql" in asked.wants:
        return (
            {"sql": None, "sources": [], "missing": DEPOSIT} if "deposit" in asked.text else TOTAL | {"missing": None}
        )
    if "answer" in asked.wants:
        return {"answer": "The rents come to {1.total} a month."}
    if "deposit" in asked.wants:
        return {"deposit": None}
    rent = max(re.findall(r"rent is (\d+)", asked.text), default="500")
    return {"rent": {"value": int(rent), "quote": f"The rent is {rent}"}}


async def test_an_answers_cite_opens_its_quote_in_its_own_file_and_a_missing_column_is_offered(page, api, outside):
    outside.script = read_leases
    await api.finish(job(0, TERMS, inputs={"docs": {"files": [await api.upload(*each) for each in LEASES.items()]}}))
    answer, panel = page.get_by_label("Answer", exact=True), page.get_by_label("Chosen cell")
    question = page.get_by_label("Ask a question about these tables")

    await page.goto("/#/runs/job/results")
    await question.fill("What do the rents come to?")
    await question.press("Enter")
    await expect(answer).to_contain_text("The rents come to 1650 a month.")
    await expect(answer).to_contain_text("'rent' is unproven in 1 of the 3 rows")
    await link(answer, "larkspur, rent: 950").click()
    await expect(panel.locator("mark")).to_have_text("The rent is 950")
    await expect(panel.get_by_label("File of the group")).to_have_value("larkspur/2-amendment.pdf")
    await button(panel, "Original page").click()
    await expect(panel.get_by_role("img", name="Page 2 of larkspur/2-amendment.pdf, with the passage")).to_be_visible()
    await button(panel, "Passage").click()
    await panel.get_by_label("File of the group").select_option("larkspur/1-lease.txt")
    await expect(panel.get_by_label("Document", exact=True)).to_contain_text("The rent is 900.")
    await link(answer, "See which").click()
    await expect(page.locator(".grid tbody th")).to_have_text(["nettle"])

    await button(page, "Query in SQL").click()
    await page.get_by_role("dialog").get_by_role("textbox").fill("select max(rent) as highest from terms")
    await button(page, "Run the query").click()
    await expect(answer.locator("td[data-label=highest]")).to_have_text("950")

    await question.fill("How large is each deposit?")
    await question.press("Enter")
    await expect(answer).to_contain_text("for its 3 rows and about 3 calls ($")
    await button(answer, "Add this column").click()
    await button(page, "See what it costs").click()
    await button(page, "Add the column").click()
    await expect(button(page, "deposit")).to_be_visible()
    await expect(answer).to_be_hidden()


async def test_a_reviewer_compares_a_row_with_its_candidates_and_picks_another(page, api, outside):
    outside.script = model
    await api.finish(job(0, MATCH | {"one_to_one": True}, inputs={"ours": table(OURS), "theirs": table(THEIRS)}))
    panel, matches = page.get_by_label("Chosen cell"), page.locator("td[data-label=match]")

    await page.goto("/#/runs/job/results")
    await button(page, "Review").click()
    await expect(panel).to_contain_text("The model chose x, which another row keeps")
    await expect(panel.get_by_label("This row, d")).to_contain_text(OURS["d"])
    await expect(panel.get_by_label("Candidate, x")).to_contain_text(THEIRS["x"])
    await button(panel, "It is the same as x").click()
    await expect(matches.first).to_have_text("xUnproven")  # a person's match outranks the model's

    await matches.last.get_by_role("button").click()
    await expect(panel).to_contain_text("found no candidate")
    await panel.get_by_label("Search all of theirs").fill("lamp")
    await page.keyboard.press("Enter")
    await expect(panel.get_by_label("Candidate, z")).to_contain_text(THEIRS["z"])
    await button(panel, "It is the same as z").click()
    await expect(panel.get_by_label("Chosen, z")).to_be_visible()
    await button(panel, "None is the same").click()
    await expect(panel).to_contain_text("No row is the same.")
    assert [output["match"] for output in (await api.outputs("pair")).values()] == [None, "y", None, "x", None]
