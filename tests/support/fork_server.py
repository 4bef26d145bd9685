"""Imports a worker once, then forks real `perdure worker` processes on request, which saves seconds for each.

It reads one JSON request a line and answers each with one line. Children that are left die with it.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import ssl
import sys
import traceback
from functools import cache

import typer

from perdure.app.cli.main import cli
from perdure.core.models.catalog import Catalog
from perdure.core.models.chat import Chat
from perdure.core.models.profiles import Profile
from perdure.core.spec.settings import ModelSettings, Settings
from perdure.graphs.run import run_graph

from .outside import MODEL

PERDURE = typer.main.get_command(cli)


def warm_up():
    """What a worker would otherwise load on first use."""
    for name in ("uvloop", "perdure.app.logs", "perdure.app.processes", "anyio._backends._asyncio"):
        importlib.import_module(name)
    ssl.create_default_context = cache(ssl.create_default_context)  # reading the certificates is slow
    Chat(MODEL, ModelSettings(base_url="http://127.0.0.1"), Profile())
    Catalog(Settings(), None).price(MODEL)
    run_graph()
    gc.freeze()


def be_worker(env, log, patch):
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
        os.dup2(2, 1)
        os.environ.update(env)
        if patch:
            pkgutil.resolve_name(patch)()
        PERDURE(["worker"])
    except SystemExit as leaving:
        os._exit(leaving.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main():
    warm_up()
    children = set()
    for line in sys.stdin:
        request = json.loads(line)
        if "reap" in request:
            children.remove(request["reap"])
            answer = os.waitstatus_to_exitcode(os.waitpid(request["reap"], 0)[1])
        else:
            children.add(answer := os.fork() or be_worker(**request))
        print(answer, flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
