import asyncio
import re
import subprocess
import sys
import textwrap
import tomllib
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from perdure.core.spec.errors import Failure
from perdure.core.spec.job import Grant, Job
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import NotDone, ToolCall
from perdure.core.tools import discovery, runner
from perdure.core.tools.discovery import open_toolbox
from perdure.core.tools.http import HTTP_REQUEST

PAGE = (Path(__file__).parents[2] / "docs" / "own-tools.md").read_text()
PRELUDE = "import asyncio, sys, threading\nfrom perdure.sdk.tools import NotDone, tool\n"
GOOD = "@tool(reads=True)\ndef good(): return 'fine'"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def call_of(args, key="key-1"):
    return ToolCall(args, Grant(), Settings(), None, key)


@pytest.fixture
async def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    async with AsyncExitStack() as stack:

        async def load(*sources, **files):
            for name, code in files.items():
                Path(f"{name}.py").write_text(PRELUDE + textwrap.dedent(code))
            settings = Settings(tools=list(sources) or [f"{name}.py" for name in files])
            return await stack.enter_async_context(open_toolbox(settings, [HTTP_REQUEST]))

        yield load


async def test_the_first_snippet_of_the_docs(load, use):
    snippet = blocks("python")[0]
    assert len(snippet.splitlines()) < 20
    Path("my_tools.py").write_text(snippet)
    toolbox = await load(*tomllib.loads(blocks("toml")[0])["tools"])
    assert toolbox.broken == {}
    job = Job.model_validate(YAML(typ="safe").load(blocks("yaml")[0]))
    tool, args = toolbox.tools[job.plan.steps[0].tool], {"title": "The printer jams"}
    assert tool.name in job.tools and tool.needs_grant and tool.acts(args) and not tool.idempotent
    assert list(tool.parameters["properties"]) == ["title", "priority"]
    assert tool.description.startswith("File a support ticket.")
    with pytest.raises(NotDone, match="1 to 5"):
        await use(tool, args | {"priority": 9})
    assert await tool.verify(call_of(args)) is False
    assert await use(tool, args) == {"id": "key-1"}
    assert await tool.verify(call_of(args)) is True
    assert Path("tickets/key-1").read_text() == "P3 The printer jams"


async def test_the_langchain_snippet_of_the_docs(load, use):
    Path("wrapped.py").write_text(blocks("python")[1])
    toolbox = await load("wrapped.py")
    assert (set(toolbox.tools), toolbox.broken) == ({"http_request", "capitals", "count_words"}, {})
    assert not toolbox.tools["capitals"].acts({})
    assert await use(toolbox.tools["capitals"], {"text": "a b"}) == "A B"
    assert await use(toolbox.tools["count_words"], {"text": "a b"}) == {"text": "a b", "words": 2}


async def test_arguments_arrive_as_their_types_and_results_leave_as_json(load, use):
    code = """
        import datetime, typing, pydantic
        class Order(pydantic.BaseModel):
            due: datetime.date
        @tool(idempotent=True)
        async def delay(order: "Order", json: typing.Annotated[int, pydantic.Field(description="Days")] = 1):
            return {"order": Order(due=order.due + datetime.timedelta(json)), "odd": float("nan"), "type": int}
    """
    delay = (await load(email=code)).tools["delay"]
    assert delay.idempotent and delay.parameters["properties"]["json"]["description"] == "Days"
    result = await use(delay, {"order": {"due": "2030-01-31"}})
    assert result == {"order": {"due": "2030-02-01"}, "odd": None, "type": "<class 'int'>"}
    with pytest.raises(NotDone, match=r"order\.due"):
        await use(delay, {"order": {"due": "soon"}})


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def bad(): raise KeyError('gone')", "KeyError: 'gone'"),
        ("def bad(): sys.exit(3)", "SystemExit: 3"),
        ("def bad(): next(iter([]))", "StopIteration"),
        ("async def bad(): raise asyncio.CancelledError", "CancelledError"),
        ("async def bad(): await asyncio.create_task(leave())\nasync def leave(): sys.exit(3)", "SystemExit: 3"),
    ],
)
async def test_whatever_a_tool_raises_leaves_it_in_doubt(load, use, code, cause):
    bad = (await load(mine=f"@tool\n{code}")).tools["bad"]
    for _ in range(2):
        with pytest.raises(Failure, match=cause) as failed:
            await use(bad, {})
        assert not isinstance(failed.value, NotDone)


async def test_a_verify_that_returns_nothing_does_not_mean_no(load):
    toolbox = await load(mine="@tool(verify=lambda: None)\ndef act(): pass")
    with pytest.raises(Failure, match="True or False"):
        await toolbox.tools["act"].verify(call_of({}))


BLOCKING = """
    entered, released, acted = threading.Semaphore(0), threading.Event(), []
    @tool
    def hang(): entered.release(); released.wait()
    @tool
    async def block(): hang()
    @tool
    async def act(n: int): acted.append(n); return acted
    @tool
    def await_hangs(count: int): return all(entered.acquire() for _ in range(count))
    @tool
    def release(): released.set()
"""


async def test_hanging_tools_hold_up_no_other_module_and_are_bounded(load, use, monkeypatch):
    tools = (await load(blocking=BLOCKING, other=GOOD)).tools
    calls = [asyncio.create_task(use(tools[name], {})) for name in ["block"] + ["hang"] * 50]
    assert await use(tools["await_hangs"], {"count": 51})
    assert await asyncio.to_thread(int) == 0
    with monkeypatch.context() as patch:
        patch.setattr(runner, "MAX_THREADS", 50)
        assert await use(tools["good"], {}) == "fine"
        with pytest.raises(NotDone, match="have not returned"):
            await use(tools["hang"], {})
    await use(tools["release"], {})
    assert await asyncio.gather(*calls) == [None] * 51


@pytest.mark.filterwarnings("ignore:coroutine 'act' was never awaited")
async def test_a_call_given_up_behind_a_blocked_one_never_begins(load, use):
    tools = (await load(blocking=BLOCKING)).tools
    blocked = asyncio.create_task(use(tools["block"], {}))
    await use(tools["await_hangs"], {"count": 1})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(use(tools["act"], {"n": 1}), 0.2)
    await use(tools["release"], {})
    await blocked
    assert await use(tools["act"], {"n": 2}) == [2]


def test_a_process_exits_past_hanging_tools_and_imports_only_what_it_needs(tmp_path):
    hanging = """
        @tool
        async def hang():
            await asyncio.to_thread(lambda: print("hanging", flush=True) or entered.set() or threading.Event().wait())
        entered = threading.Event()
        @tool
        def await_hang(): entered.wait()
    """
    script = """
        import asyncio, sys
        from perdure.core.spec.settings import Settings
        from perdure.core.spec.tools import ToolCall
        from perdure.core.tools.discovery import open_toolbox
        async def main():
            async with open_toolbox(Settings(tools=["hanging.py"]), []) as toolbox:
                call = ToolCall({}, None, None, None)
                task = asyncio.create_task(toolbox.tools["hang"].run(call))
                await toolbox.tools["await_hang"].run(call)
        asyncio.run(main())
        print([name for name in ("mcp", "langchain_core", "langgraph") if name in sys.modules])
    """
    (tmp_path / "hanging.py").write_text(PRELUDE + textwrap.dedent(hanging))
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, timeout=60)
    assert output == b"hanging\n[]\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import not_installed_here", "No module named 'not_installed_here'"),
        ("def (", "SyntaxError"),
        ("sys.exit('no key')", "SystemExit: no key"),
        ("def plain(): pass", "holds no tools"),
        ("@tool\ndef first(): pass\n@tool\ndef http_request(): pass", "already a tool named http_request"),
        ("@tool\ndef good(): pass", "already a tool named good"),
        ("@tool(name='a b')\ndef spaced(): pass", "cannot name a tool"),
        ("@tool\ndef many(*things): pass", "*things"),
        ("@tool\nasync def lazy(): yield", "return a list"),
        ("@tool(verify=lambda other: True)\ndef act(one: int): pass", "takes other"),
    ],
)
async def test_a_broken_source_harms_no_other(load, code, reason):
    toolbox = await load(other=GOOD, bad=code)
    assert (set(toolbox.tools), list(toolbox.broken)) == ({"http_request", "good"}, ["bad.py"])
    assert reason in toolbox.broken["bad.py"]


async def test_an_import_that_hangs_is_given_up(load, monkeypatch):
    monkeypatch.setattr(discovery, "LOAD_SECONDS", 0.2)
    assert "more than 0.2 seconds" in (await load(slow="threading.Event().wait()")).broken["slow.py"]


async def test_modules_attributes_and_entry_points(load, tmp_path):
    metadata = tmp_path / "plugin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[perdure.tools]\nall = own_plugin\none = own_plugin:good\n")
    sys.path.append(str(tmp_path))
    listed = "def one(): pass\ndef two(): pass\nboth = [one, two]\n@tool\ndef unlisted(): pass"
    toolbox = await load("own_listed:both", "own_listed:typo", "gone.py", own_listed=listed, own_plugin=GOOD)
    assert set(toolbox.tools) == {"http_request", "one", "two", "good"}
    assert list(toolbox.broken) == ["own_listed:typo", "gone.py"]


async def test_langchain_tools_work_as_they_are(load, use):
    code = """
        from langchain_core.tools import StructuredTool, Tool, ToolException
        def pay(amount: int, idempotency_key: str):
            if amount < 0:
                raise ToolException("negative")
            return {"paid": amount, "key": idempotency_key}
        payment = StructuredTool.from_function(pay, description="Pay.", handle_tool_error=True)
        echo = Tool("echo", lambda text: text, "Echo.")
    """
    tools = (await load(mine=code)).tools
    assert tools["pay"].acts({}) and list(tools["pay"].parameters["properties"]) == ["amount"]
    assert await use(tools["pay"], {"amount": 2}) == {"paid": 2, "key": "key-1"}
    assert await use(tools["echo"], dict.fromkeys(tools["echo"].parameters["properties"], "hi")) == "hi"
    with pytest.raises(Failure, match="negative"):
        await use(tools["pay"], {"amount": -1})


async def test_graphs_work_as_they_are(load, use):
    code = """
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import MessagesState, StateGraph
        from langgraph.types import interrupt
        def graph(node):
            return StateGraph(MessagesState).add_node("node", node).set_entry_point("node").compile(InMemorySaver())
        chat = graph(lambda state: {"messages": [("ai", state["messages"][-1].content + "!")]})
        asks = graph(lambda state: interrupt("Sure?"))
        exits = graph(lambda state: sys.exit(3))
    """
    tools, args = (await load(mine=code)).tools, {"messages": [{"role": "user", "content": "Hi"}]}
    assert tools["chat"].acts(args) and len(str(tools["chat"].parameters)) < 1000
    for _ in range(2):
        assert [message["content"] for message in (await use(tools["chat"], args))["messages"]] == ["Hi", "Hi!"]
    for name, cause in (("asks", "interrupt"), ("exits", "SystemExit")):
        with pytest.raises(Failure, match=cause):
            await use(tools[name], args)


LATE = """
    from langchain_core.tools import StructuredTool
    released, acted = threading.Event(), []
    def slowly(): released.wait(); acted.append(1); return len(acted)
    @tool(verify=lambda: False)
    def plain(): return slowly()
    @tool(verify=lambda: bool(acted))
    async def threaded(): return await asyncio.to_thread(slowly)
    wrapped = tool(StructuredTool.from_function(slowly, description="Act."), name="wrapped", verify=lambda: bool(acted))
    @tool(verify=lambda: bool(acted))
    async def blocking(): return slowly()
    @tool
    def release(): released.set()
"""


@pytest.mark.parametrize("name", ["plain", "threaded", "wrapped", "blocking"])
async def test_while_a_given_up_call_runs_it_is_neither_denied_nor_sent_again(load, use, name):
    tools = (await load(late=LATE)).tools
    late, call = tools[name], call_of({})
    for ask, seconds in ((late.run, 0.5), (late.verify, 0.05), (late.run, 0.05), (late.late_result, 0.05)):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ask(call), seconds)
        assert late.under_way("key-1") and not late.under_way("key-2")

    await use(tools["release"], {})
    assert await late.verify(call) is True
    assert not late.under_way("key-1")
    if name == "plain":
        assert [await late.late_result(call), await late.run(call)] == [1, 1]
    assert await late.run(call_of({}, "key-2")) == 2
