"""The examples that make a table."""

import contextlib
import itertools
import re

from examples.example_jobs import EXAMPLES, run_example, table

from support.api import eventually
from support.outside import never
from support.site import sql
from support.sources import sqlite_file


async def test_contracts_keeps_a_row_for_each_contract(api, outside):
    outside.script = lambda asked: dict.fromkeys(asked.wants)
    await run_example(api, "contracts")
    names = sorted(path.name for path in (EXAMPLES / "contracts/files").iterdir())
    assert [row["key"] for row in await table(api, "contracts.csv")] == names


async def test_invoices_become_lines_that_add_up_though_the_model_overlooks_some(api, outside):
    def script(asked):
        if "lines" not in asked.wants or "You check values" in asked.text:
            return None
        rows = re.finditer(r"^(\S.+?) {2,}(\d+) +-?[\d.]+ +(-?[\d.]+)$", asked.text, re.MULTILINE)
        lines = [{"value": {"item": r[1], "quantity": int(r[2]), "amount": float(r[3])}, "quote": r[0]} for r in rows]
        if "subtotal" not in asked.wants:
            return {"lines": lines}
        supplier, total = re.search(r"(.+) \(a fictional", asked.text)[1], re.search(r"Subtotal +(\S+)", asked.text)
        found = {"supplier": {"value": supplier, "quote": supplier}, "lines": lines[:-1]}
        return found | {"subtotal": {"value": float(total[1]), "quote": total[0]}}

    outside.script = script
    run = await run_example(api, "invoices")
    assert [tuple(row.values()) for row in run["result"]["rows"]] == [
        ("Two Stiles Dairy", 5, 563.5),
        ("Harrow Lane Mill", 6, 449.8),
        ("Quire & Twine Packaging", 4, 314.75),
    ]
    lines = await table(api, "lines.csv")
    assert len(lines) == 15 and "gaps" not in lines[0] and lines[4]["entry_quote"].startswith("Crates returned")


async def test_amendments_give_each_lease_as_it_stands_with_the_file_that_says_so(api, outside):
    def said(value, quote):
        return {"value": value, "quote": quote}

    def script(asked):
        number = re.search(r"LEASE (L-\d+)", asked.text)
        if asked.wants == {"lease"}:
            return {"lease": said(number[1], number[0])}
        if number and number[1] == "L-204":
            rent, ends = said(1520, "the monthly rent is EUR 1,520"), said("2030-02-28", "ends on 28 February 2030")
            return {
                "tenant": said("Larkspur Bakery", "Larkspur Bakery, the tenant"),
                "monthly_rent": rent,
                "ends": ends,
            }
        return dict.fromkeys(asked.wants)

    outside.script = script
    await run_example(api, "amendments")
    amended, other = await table(api, "leases.csv")
    assert (amended["key"], amended["monthly_rent"], amended["ends"], other["key"]) == (
        "L-204",
        "1520",
        "2030-02-28",
        "L-311",
    )
    assert [amended[f"{name}_file"] for name in ("tenant", "monthly_rent", "ends")] == [
        "larkspur-lease.txt",
        "larkspur-first-amendment.txt",
        "scan-0047.txt",
    ]


def choosing(link, right):
    """Names the right row, if the search has offered it."""

    def script(asked):
        key = right.get(re.search(r'with the key "(\w+)"', asked.text)[1])
        return {link: key if f'Candidate "{key}"' in asked.text else None}

    return script


async def test_products_get_the_price_of_their_match(api, outside):
    outside.script = choosing("match", {"C1": "S11", "C2": "S10", "C3": "S12", "C4": "S15"})
    await run_example(api, "products")
    assert [row["match.price"] for row in await table(api, "prices.csv")] == ["22.9", "17.4", "41.0", "24.5", ""]


async def test_customers_are_listed_once_each(api, outside):
    outside.script = choosing("same_as", {"K3": "K1", "K5": "K2"})
    await run_example(api, "customers")
    listed = await table(api, "customers.csv")
    assert [(row["key"], row["entries"]) for row in listed] == [("K1", "3"), ("K2", "2"), ("K4", "1")]


async def test_markdown_becomes_one_table_and_a_long_summary_goes_back(api, outside):
    def script(asked):
        title = re.search(r"^# (.+)|^(.+)\n===", asked.text, re.MULTILINE)
        summary = "Short." if "turned down" in asked.text else "Long. " * 40
        found = {"title": title[1] or title[2], "open_tasks": asked.text.count("- [ ]"), "summary": summary}
        return dict.fromkeys(asked.wants) | found

    outside.script = script
    await run_example(api, "markdown")
    assert [(row["key"], row["title"], row["open_tasks"], row["summary"]) for row in await table(api, "notes.csv")] == [
        ("backup-rotation.md", "Rotate the backups", "0", "Short."),
        ("billing/invoice-numbers.md", "Invoice numbers without gaps", "0", "Short."),
        ("billing/refund-emails.md", "Refund emails", "0", "Short."),
        ("dark-mode.md", "Dark mode", "1", "Short."),
        ("search-index.md", "Rebuild the search index", "2", "Short."),
    ]


async def test_tickets_killed_half_way_and_added_to_are_each_written_and_paid_for_once(
    processes, outside, tmp_path, database
):
    helpdesk = sqlite_file(tmp_path / "helpdesk.db")
    with contextlib.closing(helpdesk.connect()) as conn:
        conn.executescript((EXAMPLES / "tickets/fictional-tickets.sql").read_text())
    command, settings = ("run", EXAMPLES / "tickets/job.yaml"), {"connections__helpdesk__url": "sqlite:///helpdesk.db"}
    answers = itertools.count()
    outside.script = lambda _: never() if next(answers) >= 4 else None
    first = processes.spawn(*command, **settings)
    await outside.until(lambda: len(outside.asked) == 8)
    await eventually(lambda: len(sql(database, "SELECT 1 FROM items WHERE status = 'succeeded'")) == 4)
    await first.kill()
    sql(database, "UPDATE procrastinate_workers SET last_heartbeat = '-infinity'")

    helpdesk.sql("INSERT INTO tickets (subject, body) VALUES ('Bell', 'It is gone.'), ('Light', 'It is dim.')")
    helpdesk.sql("UPDATE tickets SET status = 'solved'")
    outside.script = None
    second = await processes.command(*command, **settings)
    assert "tickets: 2 new, 8 changed, 0 gone." in second.stderr
    assert helpdesk.sql("SELECT key + 0 FROM ticket_labels ORDER BY 1") == [(n,) for n in range(1, 11)]
    assert len({asked.text for asked in outside.answered}) == len(outside.answered) == 10
    assert not any("fictional.example" in asked.text for asked in outside.asked)
