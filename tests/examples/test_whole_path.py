"""Two days with a fictional data room, by the commands and the console alone."""

import json
import re
from collections import Counter

import pytest
from playwright.async_api import expect

from support.api import eventually
from support.batching import OutsideWithBatches
from support.browser import chromium, link, tab
from support.papers import lines, mail, pdf, picture, read, zipped
from support.site import sql
from support.sources import sqlite_file

GOAL = "Tabulate each lease's rent in the database table `leases`, and write a memo in Word on the total."
RENT = {"name": "rent", "type": "integer", "description": "Per month", "evidence": True}
TERM = {"name": "term", "type": "integer", "description": "Runs for years", "evidence": True}
MEMO = "# Leases\n\n{{ steps.total.rows | table }}"


def lease(number):
    return f"Lease #{number}#. The rent is {100 * number} a month. It runs for 5 years."


def step(name, action, **more):
    return {"id": name, "action": action, "strategy": "call", "expected_output": "", "success_criteria": []} | more


def tool(name, called, /, **args):
    return step(name, f"Use {called}.", strategy="tool", tool=called, args=args)


def extract(*fields):
    return step("extract", "Read the lease.", for_each="room", fields=list(fields), on_failure="continue")


PLAN = [
    extract(RENT),
    tool("store", "write_rows", connection="crm", table="leases", source="extract"),
    tool("table", "write_table", source="extract", name="leases.xlsx", review=True),
    tool("total", "query", sql="SELECT sum(rent) AS total FROM extract"),
    tool("memo", "write_file", name="memo.docx", content=MEMO),
]


def model(asked):
    if "clear" in asked.wants:
        criteria = ["The memo states the total."]
        return {
            "deliverable": "A memo.",
            "success_criteria": criteria,
            "constraints": [],
            "clear": True,
            "question": "",
        }
    if "remove" in asked.wants:
        return {"reason": "One more column.", "steps": [extract(RENT, TERM)], "remove": []}
    if "steps" in asked.wants:
        return {"steps": PLAN}
    if "missing" in asked.wants:
        return {"missing": []}
    if "verdict" in asked.wants:
        return {"reason": "It does.", "verdict": "met"}
    if asked.wants == {"text"}:
        return {"text": lease(4)}
    rent = re.search(r"The rent is (\d+)", asked.own_text)
    quote = "The rent is nowhere" if asked.number == 5 else rent[0]
    cells = {"rent": {"value": int(rent[1]) + (asked.number == 5), "quote": quote}}
    return {name: (cells | {"term": {"value": 5, "quote": "for 5 years"}})[name] for name in asked.wants}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        world.script = model
        yield world


async def correct_the_doubtful_cell(url, value):
    async with chromium() as browser, tab(browser, url) as page:
        await page.goto("/#/runs/room")
        await expect(link(page, "1 of 6 cells in extract wants a look")).to_be_visible()
        await link(page, "Results").click()
        await expect(page.locator("td[data-label=rent]").filter(has_text="Unproven")).to_have_count(1)
        await page.keyboard.press("n")
        await expect(page.get_by_label("Chosen cell").get_by_role("heading", level=2)).to_have_text("room.zip/5.txt")
        await page.keyboard.press("e")
        await page.keyboard.type(f"{value}\n")
        await expect(page.locator("td[data-label=rent]").filter(has_text="Corrected")).to_have_count(1)


async def test_a_data_room_from_a_bare_goal_to_the_second_day(processes, outside, tmp_path):
    crm, room = sqlite_file(tmp_path / "crm.db"), tmp_path / "room"
    crm.sql("CREATE TABLE customers (id int)")
    processes.settings |= {"connections__crm__url": crm.url, "ocr_model": "gpt-4o", "batch_poll_seconds": 0.05}
    room.mkdir()
    members = {
        "1.txt": lease(1),
        "2.pdf": pdf(lines(lease(2))),
        "3.eml": mail("See this.", lease_txt=lease(3).encode()),
    }
    members |= {"4.png": picture("A lease"), "5.txt": lease(5), "6.txt": lease(6)}
    (room / "room.zip").write_bytes(zipped(members))
    job = {"goal": GOAL, "thread_id": "room", "inputs": {"room": {"files": ["room/"]}}, "pilot": 2, "tier": "batch"}
    (tmp_path / "job.yaml").write_text(json.dumps(job | {"tools": {"write_rows": {"approval": "unattended"}}}))

    def paid_for(field):
        return Counter(asked.number for asked in outside.answered if field in asked.wants)

    assert "waits for a person" in (await processes.command("run", "job.yaml", expect=4)).stderr
    assert paid_for("rent") == {1: 1, 2: 1}
    await processes.command("approve", "room", "--all")
    outside.is_done = False
    killed = processes.spawn("run", "job.yaml")
    asleep = "SELECT 1 FROM runs WHERE status = 'queued' AND reason->>'code' = 'batch'"  # so no call is in flight
    await eventually(lambda: outside.out and sql(processes.settings["database_url"], asleep))
    await killed.kill()
    outside.is_done = True
    assert "1 cell wants a look" in (await processes.command("run", "job.yaml")).stderr

    server = await processes.serve()
    await correct_the_doubtful_cell(server.url, 555)
    await server.rests("succeeded", "room")
    await server.process.kill()
    await processes.command("replan", "room", "Add each lease's term.")
    await processes.command("run", "job.yaml")
    assert "Connection `crm`" in next(asked.text for asked in outside.asked if "remove" in asked.wants)
    assert crm.sql('SELECT rent, term FROM leases ORDER BY "key"') == [(n, 5) for n in (100, 200, 300, 400, 555, 600)]

    for number in range(7, 17):
        (room / f"late-{number}.txt").write_text(lease(number))
    second = await processes.command("run", "job.yaml", "--json", expect=4)
    await processes.command("approve", json.loads(second.stdout)["thread_id"], "--all")
    await processes.command("run", "job.yaml")
    total = 100 * sum(range(17)) + 55
    assert crm.sql("SELECT count(*), sum(rent), sum(term) FROM leases") == [(16, total, 80)]
    assert str(total) in read("memo.docx", (tmp_path / "out/memo.docx").read_bytes()).text
    assert paid_for("rent") == paid_for("term") == dict.fromkeys(range(1, 17), 1)
    assert sum(paid_for("text").values()) == 1 and set(outside.billed.values()) == {1}
