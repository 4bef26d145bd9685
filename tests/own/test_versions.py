"""Code that is edited, or that a worker lacks."""

import json

from support.jobs import job
from support.outside import never
from support.own import answer_all, coded
from support.site import in_process, quick_settings, sql

STEPS = """
from perdure.sdk import ChatModel, step, tool, use_sync
from wording import SECOND

@step
def twice(text: str, url: str):
    first = ChatModel().invoke(f"First: {text}").text
    use_sync("http_request", {"method": "POST", "url": url, "json": {"text": text}})
    return [first, ChatModel().invoke(f"{SECOND}: {text}").text]

@tool(reads=True)
def greet():
    return SECOND
"""


async def test_a_killed_step_goes_on_and_an_edit_to_its_source_pays_only_for_the_change(processes, outside, tmp_path):
    (tmp_path / "mine.py").write_text(STEPS)
    (tmp_path / "wording.py").write_text("SECOND = 'Second'")
    written = coded(outside, "twice", thread_id=None)
    written["plan"]["steps"] += ({"id": "greet", "action": "Greet.", "strategy": "tool", "tool": "greet"},)
    written["tools"]["greet"] = {}
    (tmp_path / "job.yaml").write_text(json.dumps(written))
    outside.script = lambda asked: never() if "Second" in asked.text else "ok"
    first = processes.spawn("run", "job.yaml", tools="mine.py")
    await outside.until(lambda: len(outside.asked) == 2)
    await first.kill()
    outside.script = lambda asked: "ok"
    assert "needs the code twice" in (await processes.command("run", "job.yaml", expect=2)).stderr
    assert "Continuing" in (await processes.command("run", "job.yaml", tools="mine.py")).stderr

    (tmp_path / "wording.py").write_text("SECOND = 'Once more'")
    forked = await processes.command("run", "job.yaml", tools="mine.py")
    assert "The source of the code twice has changed" in forked.stderr and forked.stdout.strip() == "Once more"
    assert [asked.text.partition(":")[0] for asked in outside.answered] == ["First", "Second", "Once more"]
    assert len(outside.actions) == 1

    sql(processes.settings["database_url"], "UPDATE runs SET code = NULL")  # as an earlier release left it
    (tmp_path / "wording.py").write_text("SECOND = 'Yet again'")
    assert "already ended" in (await processes.command("run", "job.yaml", tools="mine.py")).stderr


async def test_a_worker_that_lacks_the_code_leaves_the_run_and_does_the_others(launch, source, outside):
    api = await launch(tools=[source], worker=False)
    await api.start(coded(outside, "sizes"))
    await launch()
    run = await api.until(lambda run: run["reason"])
    assert (run["status"], run["reason"]["code"]) == ("queued", "no_code") and "'sizes'" in run["reason"]["message"]
    await api.finish(job(1, thread_id="other"))
    await launch(tools=[source])
    assert (await api.rests("succeeded"))["usage"]["calls"] == 1


GRAPH = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel
from perdure.sdk import ChatModel, step, use_sync

class Word(BaseModel):
    text: str

class State(TypedDict, total=False):
    url: str
    word: Word
    said: Annotated[list, operator.add]

def think(state):
    use_sync("http_request", {"method": "POST", "url": state["url"], "json": {}})
    return {"word": Word(text=ChatModel().invoke("Think.").text)}

def check(state):
    return {"said": ["checked"]}

def ask(state):
    return {"said": [state["word"].text, interrupt("First?"), interrupt("Second?")]}

graph = step(StateGraph(State).add_sequence([NODES]).add_edge(START, "think").compile())
"""


async def test_a_waiting_graph_outlasts_a_deploy_to_another_folder_and_one_with_another_node(
    database, outside, tmp_path
):
    def deployed(name, nodes):
        (source := tmp_path / name / "mine.py").parent.mkdir()
        source.write_text(GRAPH.replace("NODES", nodes))
        return in_process(quick_settings(database, outside) | {"tools": [str(source)]})

    fields = {"fields": [{"name": "said", "type": "list"}]}
    outside.script = lambda asked: "thought"
    async with deployed("first", "think, ask") as api:
        await api.finish(coded(outside, "graph", 2, args={"url": f"{outside.url}/hook"}, step=fields), "waiting")
    async with deployed("moved", "think, ask") as api:
        await answer_all(api, answer="one")
        await api.rests("waiting")
        await api.decide(min(await api.pending(), key=lambda approval: approval["key"]), "answer", answer="two")
        await api.rests("waiting")
    async with deployed("edited", "think, check, ask") as api:
        await answer_all(api, answer="two")
        await api.rests("succeeded")
        said = [output["said"] for output in (await api.outputs("own")).values()]
    assert said == [["thought", "one", "two"], ["checked", "thought", "one", "two"]]
    assert (len(outside.asked), len(outside.actions)) == (2, 2)


async def test_the_planner_is_offered_the_code_and_a_replan_repeats_no_action(own, outside):
    (step,) = coded(outside, "steady")["plan"]["steps"]
    step |= {"expected_output": "Done.", "success_criteria": []}

    def script(asked):
        if "remove" in asked.wants:
            return {"reason": "As asked.", "steps": [step | {"code": "swallows"}], "remove": []}
        return {"steps": [step]} if "steps" in asked.wants else {"missing": []} if "missing" in asked.wants else None

    outside.script = script
    step["args"]["text"] = "Note."
    await own.finish(coded(outside, "steady", plan=None), "waiting")
    (planning,) = [asked.text for asked in outside.asked if "steps" in asked.wants]
    assert "code remind(text; url; due): Send a reminder, and wait for the payment." in planning
    await own.control("replan", {"instruction": "Use the other code."})
    await own.rests("waiting")
    (approval,) = await own.pending()  # the graph's question is void, and the new code's action is not quite the same
    assert approval["request"]["already_done"] and len(outside.actions) == 1
