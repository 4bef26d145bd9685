"""The examples that make a report, and the goals that stand for them."""

import csv
import json
import re
from collections import Counter

import pytest
from examples.example_jobs import EXAMPLES, load, run_example, table, tool_results, uploaded

from support.outside import call_tool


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
