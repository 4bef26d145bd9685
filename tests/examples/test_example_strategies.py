"""The examples of agents and of the strategies with several roles."""

import json
import re
from pathlib import Path

from examples.example_jobs import EXAMPLES, run_example, table, tool_results, uploaded

from support.outside import call_tool

ACCEPTED = {"problems": [], "accepted": True}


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
