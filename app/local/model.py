"""The built-in model: llama.cpp on loopback, in a child process that lives no longer than its parent."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...core.spec.errors import Unavailable
from ...core.spec.extras import is_installed, needs_extra

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
DEFAULT_CONTEXT_TOKENS = 8192


@dataclass(frozen=True)
class LocalServer:
    base_url: str
    api_key: str = field(repr=False)
    context_tokens: int  # of one request; less than was asked for where the model's own window is smaller
    slots: int  # requests served at once; the rest queue


def is_local(name: str) -> bool:
    return name.partition(":")[0] == "local"


def require_local_extra() -> None:
    if not is_installed("local"):
        raise Unavailable(needs_extra("The local model", "local"))


@contextmanager
def serve_local(spec: str, home: Path, context_tokens: int | None = None) -> Iterator[LocalServer]:
    """Serve `local` or `local:<hub repository or path>`. Blocks until the model is loaded."""
    require_local_extra()
    from .weights import find_weights  # needs the extra

    weights = find_weights(spec.partition(":")[2] or DEFAULT_MODEL, home)
    api_key = secrets.token_urlsafe()
    window = context_tokens or DEFAULT_CONTEXT_TOKENS
    with _llama_server({"weights": str(weights), "context_tokens": window, "api_key": api_key}) as address:
        yield _describe(address, api_key, window)


@contextmanager
def _llama_server(settings: dict[str, str | int]) -> Iterator[str]:
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.llama_server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            # Threads that spin while they wait crawl once anything else wants a core.
            env={"OMP_WAIT_POLICY": "passive", **os.environ},
            process_group=0,  # Ctrl-C pauses a run, whose calls under way must still land
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            print(json.dumps(settings), file=child.stdin, flush=True)
            address = child.stdout.readline().strip()
            if not address:
                log.seek(0)
                raise Unavailable(
                    f"llama.cpp could not load {settings['weights']}:\n{log.read().strip()[-1000:]}\n"
                    "Check that it is a whole GGUF file, and that it fits in memory with PERDURE_CONTEXT_TOKENS."
                )
            yield address
        finally:
            child.kill()


def _describe(address: str, api_key: str, asked_window: int) -> LocalServer:
    import httpx2  # slow to import, and every command imports `is_local`

    reply = httpx2.get(f"{address}/props", headers={"Authorization": f"Bearer {api_key}"}, timeout=60, trust_env=False)
    properties = reply.raise_for_status().json()
    window = min(asked_window, properties["default_generation_settings"]["n_ctx"])
    return LocalServer(f"{address}/v1", api_key, window, properties["total_slots"])
