"""Code that is edited, or that a worker lacks."""

import json

from support.jobs import job
from support.outside import never
from support.own import coded
from support.site import sql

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
