import asyncio
import json
import subprocess
import sys

import httpx2
import psutil
import pytest

from perdure.app.local.activity import activity_of
from perdure.app.local.model import is_local, serve_local
from perdure.core.spec.errors import Unavailable
from perdure.core.spec.extras import is_installed
from perdure.core.spec.settings import ModelSettings

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVE = """
import pathlib, sys
from perdure.app.local.model import serve_local
with serve_local(sys.argv[1], pathlib.Path(sys.argv[2]), 512) as server:
    print(server.base_url, flush=True)
    sys.stdin.read()
"""
needs_extra = pytest.mark.skipif(not is_installed("local"), reason="the `local` extra is not installed")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("my home")


@pytest.fixture(scope="module")
def server(home):
    hub = pytest.importorskip("huggingface_hub", reason="the `local` extra is not installed")
    try:
        hub.list_repo_files(TINY)
    except Exception as error:  # the hub's client raises its transport's own errors
        pytest.skip(f"the model hub cannot be reached: {error}")
    with serve_local(f"local:{TINY}", home, 512) as server:
        yield server


def chat(server, text, key=None, **options):
    body = {"model": "any name", "temperature": 0, "messages": [{"role": "user", "content": text}], **options}
    headers = {"Authorization": f"Bearer {key or server.api_key}"}
    return httpx2.post(f"{server.base_url}/chat/completions", json=body, headers=headers, timeout=120, trust_env=False)


def test_only_local_and_its_prefix_name_the_built_in_model():
    names = ["local", "local:a/b", "local-llama", "llama3:local", "gpt-5"]
    assert [name for name in names if is_local(name)] == ["local", "local:a/b"]


def test_a_missing_extra_says_how_to_install_it(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(Unavailable, match=r"pip install '\.\[local\]'"), serve_local("local", home):
        pass


@needs_extra
class TestServedModel:
    def test_the_converted_model_still_knows_things(self, server):
        reply = chat(server, "What is the capital of France?", max_tokens=16).json()
        assert "Paris" in reply["choices"][0]["message"]["content"]

    def test_replies_follow_a_schema(self, server):
        schema = {"type": "object", "properties": {"answer": {"enum": ["heliotrope"]}}, "required": ["answer"]}
        shape = {"type": "json_schema", "json_schema": {"name": "colour", "schema": schema}}
        reply = chat(server, "Name a colour.", response_format=shape, max_tokens=64).json()
        assert json.loads(reply["choices"][0]["message"]["content"]) == {"answer": "heliotrope"}

    @pytest.mark.parametrize("cap", ["max_tokens", "max_completion_tokens"])
    def test_replies_stop_at_the_cap(self, server, cap):
        reply = chat(server, "Tell a long story.", **{cap: 3}).json()
        assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (3, "length")

    def test_a_shared_prefix_is_read_once(self, server):
        chat(server, "word " * 60 + "one", max_tokens=1)
        usage = chat(server, "word " * 60 + "two", max_tokens=1).json()["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] >= 60

    def test_a_prompt_over_the_window_is_refused_rather_than_cut(self, server):
        reply = chat(server, "word " * server.context_tokens)
        assert (reply.status_code, reply.json()["error"]["type"]) == (400, "exceed_context_size_error")

    async def test_it_says_how_far_it_has_come_within_a_call(self, server):
        settings, seen = ModelSettings(base_url=server.base_url, api_key=server.api_key), set()
        call = asyncio.create_task(
            asyncio.to_thread(chat, server, "Tell of owls. " * 80, max_tokens=40, ignore_eos=True)
        )
        async with httpx2.AsyncClient(timeout=120, trust_env=False) as http:
            while not call.done():
                seen.add(await activity_of(settings, http))
            assert await activity_of(settings, http) is None
        assert {said.partition(":")[0] for said in seen if said and not said.endswith(": 0 tokens")} == {
            "reading",
            "writing",
        }

    def test_a_wrong_key_is_refused(self, server):
        assert chat(server, "Hello.", key="wrong").status_code == 401

    def test_a_second_start_fetches_nothing_and_dies_with_its_killed_parent(self, server, home):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([sys.executable, "-c", SERVE, f"local:{TINY}", home], text=True, **pipes) as parent:
            address = parent.stdout.readline().strip()
            assert httpx2.get(f"{address}/health", trust_env=False).status_code == 200
            [child] = psutil.Process(parent.pid).children()
            parent.kill()
            assert parent.stderr.read() == ""
        child.wait(timeout=60)
        with pytest.raises(httpx2.ConnectError):
            httpx2.get(f"{address}/health", trust_env=False)


@needs_extra
@pytest.mark.parametrize(
    ("path", "cause"),
    [("missing.gguf", "no such file"), ("notes.txt", "could not load"), ("bert", "only the Llama and SmolLM3")],
)
def test_what_is_no_usable_model_is_refused_with_the_cause(tmp_path, path, cause):
    (tmp_path / "notes.txt").write_text("Not a model.")
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert/config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(Unavailable, match=cause), serve_local(f"local:{tmp_path / path}", tmp_path / "home"):
        pass
    assert not list(tmp_path.glob("home/models/*.gguf"))


@needs_extra
@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["m-F16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf"], "m-Q4_K_M.gguf"),
        (["m-q4_0-00001-of-00002.gguf", "mmproj-q8_0.gguf", "m.gguf"], "m.gguf"),
        (["model.safetensors"], None),
    ],
)
def test_the_gguf_file_of_a_repository_is_chosen_by_precision(names, chosen):
    from perdure.app.local.weights import choose_gguf

    assert choose_gguf(names) == chosen
