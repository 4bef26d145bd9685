"""What makes the engine easy to change."""

import re
from collections import Counter
from pathlib import Path

from perdure.core.durable.attempt import Outcome
from perdure.core.spec.strategies import Strategy
from perdure.graphs.strategies import STRATEGIES
from support.jobs import job

ROOT = Path(__file__).parents[1]
SOURCES = [path for folder in ("app", "core", "graphs", "nodes") for path in (ROOT / folder).rglob("*.py")]


def files_with(pattern):
    return {path.relative_to(ROOT).as_posix() for path in SOURCES if re.search(pattern, path.read_text())}


def test_each_kind_of_state_is_changed_only_by_its_moves():
    of_items = ["item_moves", "item_progress", "wait_moves", "cell_moves"]
    for table, names in {"items": of_items, "approvals": ["approval_moves"], "effects": ["action_moves"]}.items():
        assert files_with(rf"(UPDATE|INSERT INTO) {table}\b") == {f"core/store/moves/{name}.py" for name in names}
    assert files_with(r"UPDATE steps SET[^;]{0,80}\bstate =") == {"core/store/moves/step_moves.py"}
    assert files_with(r"UPDATE runs SET[^;]{0,80}\bstatus =") == {"core/store/moves/run_moves.py"}


def test_nothing_branches_on_the_name_of_a_strategy():
    assert files_with(r"""\.strategy (==|!=|in|not in) [("']""") == set()


async def test_a_new_strategy_is_one_declaration(launch, outside, monkeypatch):
    async def echo(attempt):
        return Outcome({"text": attempt.item.key * attempt.spec.rounds})

    def problems(step):
        return ["an echo needs a round"] if not step.rounds else []

    unit = Strategy("echo", echo, "repeats the key.", takes=("rounds",), problems=problems, calls_model=False)
    monkeypatch.setitem(STRATEGIES, "echo", unit)
    api, step = await launch(), {"id": "say", "action": "Say it.", "for_each": "notes", "strategy": "echo"}
    refused = await api.http.post("/v1/runs", json=job(1, step | {"rounds": 0, "width": 5}))
    assert "`width` needs strategy tree_search, not echo; step 'say': an echo needs a round" in refused.json()["detail"]

    outside.script = lambda asked: {"steps": [step]} if "steps" in asked.wants else None
    await api.finish(job(1, plan=None))
    assert await api.outputs("say") == {"n0": {"text": "n0n0"}}
    assert any("- echo: repeats the key." in asked.text for asked in outside.asked)


def test_the_architecture_names_every_room():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    rooms = {path.parent.name for folder in ("app", "core") for path in (ROOT / folder).glob("*/__init__.py")}
    assert len(rooms) > 20
    assert {room for room in rooms if f"`{room}/`" not in page} == set()


def test_a_class_name_is_defined_once():
    names = Counter(name for path in SOURCES for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
