"""Each example's job file runs as written. The script stands in for the model's judgement, and for nothing else."""

import contextlib
import csv
import io
import itertools
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from perdure.app.cli.jobs import from_arguments
from support.api import eventually
from support.outside import call_tool, never
from support.site import sql
from support.sources import sqlite_file

EXAMPLES = Path(__file__).parents[2] / "examples"
ACCEPTED = {"problems": [], "accepted": True}


def load(path):
    return from_arguments(str(EXAMPLES / path), [], rows=False, model=None, thread_id="job")


async def uploaded(api, path):
    """The job file as the API takes it."""
    local = load(path)
    job = local.job.written()
    for name, files in local.files.items():
        ids = [await api.upload(key, file.read_bytes()) for key, file in files]
        job["inputs"][name] |= {"rows": ids[0]} if "rows" in job["inputs"][name] else {"files": ids}
    return job


async def run_example(api, name, status="succeeded"):
    return await api.finish(await uploaded(api, f"{name}/job.yaml"), status)


async def table(api, name):
    return list(csv.DictReader(io.StringIO(await api.artifact(name))))


def tool_results(asked):
    said = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
    return [json.loads(re.sub(r"^\[call \d+\] ", "", each)) for each in said]


def test_every_example_is_listed_and_has_a_test():
    names = {path.parent.name for path in EXAMPLES.glob("*/job.yaml")}
    assert set(re.findall(r"\]\((\w+)/job\.yaml\)", (EXAMPLES / "README.md").read_text())) == names
    assert {name for name in names if any(test.startswith(f"test_{name}_") for test in globals())} == names


@pytest.mark.parametrize("name", ["markdown", "sales", "feedback", "competitors"])
async def test_a_goal_alone_is_planned_in_a_window_of_4000_tokens(launch, outside, name):
    plan = load(f"{name}/job.yaml").job.plan.written()

    def script(asked):
        return plan if "steps" in asked.wants else {"missing": []} if "missing" in asked.wants else None

    outside.script = script
    api = await launch(context_tokens=4000)
    await api.finish(await uploaded(api, f"{name}/goal.yaml") | {"approve_plan": True}, "waiting")
    [version] = await api.list("plans")
    assert [step["id"] for step in version["plan"]["steps"]] == [step["id"] for step in plan["steps"]]
    [planning] = [asked for asked in outside.asked if "steps" in asked.wants]
    assert planning.size <= 4000
    assert planning.size - planning.prompt_tokens > len(json.dumps(plan)) // 4  # the answer has room as well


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


async def test_sales_figures_equal_those_computed_in_python(api, outside):
    months, categories, in_2024 = Counter(), Counter(), Counter()
    for row in csv.DictReader((EXAMPLES / "sales/fictional-sales.csv").read_text().splitlines()):
        months[row["sales_month"][:7]] += int(row["sales"])
        categories[row["kind_of_business"]] += int(row["sales"])
        in_2024[row["kind_of_business"]] += int(row["sales"]) * row["sales_month"].startswith("2024")
    totals = list(months.values())

    def change(index, back):
        return round(100 * (totals[index] / totals[index - back] - 1), 4) if index >= back else None

    await run_example(api, "sales")
    assert (await api.outputs("monthly"))["monthly"]["rows"] == [
        {"month": month, "total": total, "mom_pct": change(index, 1), "yoy_pct": change(index, 12)}
        for index, (month, total) in enumerate(months.items())
    ]
    report = await api.artifact("report.md")
    assert f"Total sales: {sum(totals)}\n" in report
    assert f"| 2024 | {sum(totals[12:])} | {round(100 * (sum(totals[12:]) / sum(totals[:12]) - 1), 4)} |" in report
    for prefix, counted in (("", categories), (r"\| 2024 ", in_2024)):
        assert re.findall(rf"^{prefix}\| ([A-Z][a-z ]+) \| (\d+) \| ([\d.]+) \|", report, re.MULTILINE) == [
            (name, str(total), str(round(100 * total / counted.total(), 4))) for name, total in counted.most_common(5)
        ]
    assert "Sales by month" in await api.artifact("sales.svg")
    assert len(outside.asked) == 1


async def test_feedback_is_labelled_in_batches_and_counted_by_sql(api, outside):
    words = {
        "late": "[Ll]ate\\b|slot|Tracking|Monday",
        "missing": "none in|No rice|left out|missing|not the sauce|Short of",
        "spoiled": "slimy|Mouldy|smelled|limp|sour",
        "billing": "charged|payments|discount|billed",
        "app": "app\\b",
        "packaging": "plastic|ice packs",
    }

    def theme(comment):
        return next((name for name, pattern in words.items() if re.search(pattern, comment)), "none")

    def script(asked):
        if "themes" in asked.wants:
            return {"themes": list(words)}
        if "answers" in asked.wants:
            comments = enumerate(re.findall(r'"comment":"(.*)"', asked.text), 1)
            return {"answers": [{"item": number, "answer": {"theme": theme(text)}} for number, text in comments]}
        name = re.search(r'"theme":"(\w+)"', asked.text)[1]
        return {"proposal": f"Fix {name}.", "effort": 3 if name == "late" else 1}

    outside.script = script
    await run_example(api, "feedback")
    assert (await api.artifact("report.md")).strip().splitlines()[-5:] == [
        "| 1 | missing | 6 | 1 | Fix missing. |",
        "| 2 | spoiled | 5 | 1 | Fix spoiled. |",
        "| 3 | billing | 4 | 1 | Fix billing. |",
        "| 4 | app | 3 | 1 | Fix app. |",
        "| 5 | late | 8 | 3 | Fix late. |",
    ]
    assert sum("answers" in asked.wants for asked in outside.asked) == 2


async def test_competitors_are_discovered_and_then_each_looked_up(api, outside):
    def script(asked):
        if "names" in asked.wants:
            return {"names": ["Spokewise", "Chainring Desk", "Truewheel"]}
        if not asked.tools:
            return {"text": "Spokewise is closest."}
        name = re.search(r"say about (.+?)\.", asked.text)[1]
        if not (results := tool_results(asked)):
            return call_tool("find", text=name, source="clippings")
        found = " ".join(match["text"] for match in results[0]["matches"])
        price = int(re.findall(rf"{name}[^$]*\$(\d+)", found)[-1])
        return call_tool("finish", name=name, usd_per_month=price, customers=None, strength=None, weakness=None)

    outside.script = script
    await run_example(api, "competitors")
    prices = [(row["name"], float(row["usd_per_month"])) for row in await table(api, "competitors.csv")]
    assert prices == [("Truewheel", 19), ("Spokewise", 55), ("Chainring Desk", 120)]
    assert re.search(r"Spokewise is closest\.\n\n\| name .*\| Truewheel", await api.artifact("report.md"), re.DOTALL)


async def test_react_answers_from_its_own_query(api, outside):
    sql = """SELECT kind_of_business AS category, round(100 * (sum(sales) FILTER (year(sales_month) = 2024)
             / sum(sales) FILTER (year(sales_month) = 2023) - 1), 1) AS change_pct FROM sales GROUP BY 1 ORDER BY 2"""

    def script(asked):
        results = tool_results(asked)
        return call_tool("finish", **results[0]["rows"][0]) if results else call_tool("query", sql=sql)

    outside.script = script
    assert (await run_example(api, "react"))["result"] == {"category": "Map sellers", "change_pct": -11.4}


async def test_review_sends_back_a_reply_that_lacks_the_refund(api, outside):
    def script(asked):
        if "accepted" in asked.wants:
            return ACCEPTED if "$" in asked.text else {"problems": ["Name the sum."], "accepted": False}
        refund = re.search(r'"refund_usd":(\d+)', asked.text)[1]
        return {"text": f"Sorry. We refund ${refund}." if "Name the sum." in asked.text else "Sorry."}

    outside.script = script
    await run_example(api, "review")
    assert await table(api, "replies.csv") == [
        {"key": "late", "complaint": "My box came two days late.", "text": "Sorry. We refund $12."},
        {"key": "limes", "complaint": "There were no limes in the box.", "text": "Sorry. We refund $3."},
    ]


async def test_debate_keeps_the_dissent_beside_the_ruling(api, outside):
    def script(asked):
        if "dissent" in asked.wants:
            return {"dissent": ["Buying is cheaper."], "answer": {"decision": "lease", "reason": "The oven."}}
        return {"reasons": [], "position": "buy" if "accountant" in asked.text else "lease", "changed": False}

    outside.script = script
    assert (await run_example(api, "debate"))["result"] == {"decision": "lease", "reason": "The oven."}
    [item] = await api.list("items", step="decide")
    assert [each["position"] for each in item["evidence"]["@debate"]["positions"]] == ["buy", "lease"]
    assert item["evidence"]["@debate"]["dissent"] == ["Buying is cheaper."]


async def test_tree_search_follows_the_branch_that_can_be_completed(api, outside):
    moves = {"none yet": ["pasta soup", "bread"], "1. pasta soup": ["bread cakes"], "1. bread": ["cakes pasta soup"]}
    scores = {"pasta soup": 7, "bread": 6, "bread cakes": 0, "cakes pasta soup": 10}

    def listed(asked, name):
        return re.search(rf'name="{name}">\n(.*?)\n</material>', asked.text, re.DOTALL)[1]

    def script(asked):
        if "moves" in asked.wants:
            return {"moves": moves[listed(asked, "moves so far")]}
        if "scores" in asked.wants:
            given = [scores[line[3:]] for line in listed(asked, "candidates").splitlines()]
            return {"scores": [{"why": "", "score": score, "complete": score == 10} for score in given]}
        return {"order": re.findall("[a-z]+", listed(asked, "moves so far"))}

    outside.script = script
    assert (await run_example(api, "tree_search"))["result"] == {"order": ["bread", "cakes", "pasta", "soup"]}


async def test_subplan_combines_the_children_that_its_supervisor_planned(api, outside):
    children = [
        {"id": name, "action": f"List the {name}.", "strategy": "reduce", "over": "clippings"}
        for name in ("prices", "gaps")
    ]

    def script(asked):
        if "steps" in asked.wants:
            return {"steps": children}
        if results := re.findall(r'gave: \{"text":"(.*)"\}', asked.text):
            return {"text": " ".join(results)}
        return {
            "text": re.search(
                r"now costs \$\d+" if "List the prices" in asked.text else "cannot take card", asked.text
            )[0]
        }

    outside.script = script
    run = await run_example(api, "subplan")
    assert [step["id"] for step in run["steps"] if step["parent"] == "brief"] == ["brief/prices", "brief/gaps"]
    assert await api.artifact("brief.md") == "now costs $55 cannot take card"


async def test_publish_sends_the_revised_page_once_and_only_after_approval(api, outside):
    def script(asked):
        if asked.tools and not tool_results(asked):
            return call_tool("find", text="now costs")
        if asked.tools:
            clipping = tool_results(asked)[0]["matches"][0]["key"]
            return call_tool("finish", facts=[{"fact": "Spokewise: $55", "clipping": clipping}])
        if "accepted" in asked.wants:
            return {"problems": ["That price is old."], "accepted": False} if "$49" in asked.text else ACCEPTED
        return {"title": "Guide", "body": f"Spokewise costs ${55 if 'That price is old.' in asked.text else 49}."}

    outside.script = script
    job = await uploaded(api, "publish/job.yaml")
    job["plan"]["steps"][-1]["args"]["url"] = f"{outside.url}/posts"
    await api.finish(job, "waiting")
    [approval] = await api.pending()
    assert outside.actions == []

    await api.decide(approval, "approve")
    await api.until(lambda run: run["status"] == "succeeded")
    page = await api.artifact("guide.md")
    assert page.startswith("# Guide\n\nSpokewise costs $55.\n")
    assert "| Spokewise: $55 | 2025-05-prices.txt |" in page
    assert [action.body for action in outside.actions] == [{"title": "Guide", "markdown": page}]


async def test_own_agent_refunds_once_it_may_and_hears_a_message(launch, outside, tmp_path, monkeypatch):
    def script(asked):
        order, seen = int(re.search(r"Order (\d+)", asked.text)[1]), tool_results_as_text(asked)
        if not seen:
            return call_tool("look_up", order=order)
        if len(seen) == 1 and json.loads(seen[0])["days_late"] > 7:
            return call_tool("refund", order=order, amount=20)
        reply = "Pardon." if "in French" in asked.text else "Sorry."
        return call_tool("Outcome", refunded=20 * ("Refunded." in seen), reply=reply)

    def tool_results_as_text(asked):
        return [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]

    outside.script = script
    monkeypatch.chdir(tmp_path)
    api = await launch(tools=[str(EXAMPLES / "own_agent/agent.py")])
    await run_example(api, "own_agent", "waiting")
    assert set(await api.outputs("settle")) == {"2", "3"} and not Path("out").exists()
    assert outside.asked[0].body["tools"][1]["function"]["parameters"]["required"] == ["order", "amount"]
    await api.control("messages", {"step": "settle", "key": "1", "text": "Reply in French."})
    await api.decide((await api.pending())[0], "approve")
    await api.rests("succeeded")
    rows = [(row["refunded"], row["reply"]) for row in await table(api, "complaints.csv")]
    assert [(float(amount), reply) for amount, reply in rows] == [(20, "Pardon."), (0, "Sorry."), (0, "Sorry.")]
    kinds = [entry["kind"] for entry in await api.list("transcript", step="settle", key="1")]
    assert kinds == ["turn", "result", "turn", "result", "message", "turn"]

    await api.control("fork", {"thread_id": "again"})
    await api.rests("succeeded", "again")
    assert (len(outside.asked), (tmp_path / "out/refunds.txt").read_text()) == (7, "101 20.0\n")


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
