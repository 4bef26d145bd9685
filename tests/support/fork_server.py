"""Imports Perdure once, then forks real `perdure` processes on request, which saves seconds for each.

It reads one JSON request a line and answers each with one line. Children that are left die with it.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import traceback
from types import SimpleNamespace

import typer

from perdure.app.cli.main import cli
from perdure.core.models.catalog import Catalog
from perdure.core.models.chat import Chat
from perdure.core.models.prices import nominal_window
from perdure.core.models.profiles import ProviderProfile
from perdure.core.spec.settings import ModelSettings, Settings
from perdure.core.tools import discovery
from perdure.graphs.run import run_graph

from .caches import read_once
from .outside import MODEL

PERDURE = typer.main.get_command(cli)
LOADED_LATE = ("logs", "processes", "cli.run_command", "cli.doctor")


def warm_up():
    """What a worker would otherwise load on first use."""
    for name in ("uvloop", "anyio._backends._asyncio", *(f"perdure.app.{name}" for name in LOADED_LATE)):
        importlib.import_module(name)
    for name in ("chat", "graph"):
        importlib.import_module(f"perdure.core.own.{name}")
    for name in ("core.own.graph", "core.own.chat", "sdk.steps"):
        importlib.import_module(f"perdure.{name}")
    read_once()
    Chat(MODEL, nearby := ModelSettings(base_url="http://127.0.0.1"), ProviderProfile())
    Catalog(Settings(), None).price(MODEL).of(1000, 1000)
    nominal_window(MODEL, nearby)
    run_graph()
    discovery.entry_points(group=discovery.ENTRY_POINT_GROUP)
    gc.freeze()


def be_perdure(arguments, env, folder, streams, patch):
    code = 1
    try:
        for number, path in enumerate(streams):
            os.dup2(os.open(path, os.O_NOCTTY | (os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY)), number)
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        sys.argv[:] = ["perdure", *arguments]
        if patch:
            pkgutil.resolve_name(patch)()
        PERDURE(arguments, prog_name="perdure")
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(code)


def serve(requests, answers):
    children = set()
    for line in requests:
        request = json.loads(line)
        if "reap" in request:
            children.remove(request["reap"])
            answer = os.waitstatus_to_exitcode(os.waitpid(request["reap"], 0)[1])
        else:
            children.add(answer := os.fork() or be_perdure(**request))
        print(answer, file=answers, flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)


def branch_off():
    """A server that is a copy of this process, which has warmed up and has no thread or event loop yet."""
    ours, its = socket.socketpair()
    if not os.fork():
        ours.close()
        atexit._clear()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            serve(its.makefile("r"), its.makefile("w"))
        finally:
            os._exit(0)
    its.close()
    return SimpleNamespace(stdin=ours.makefile("w"), stdout=ours.makefile("r"))


if __name__ == "__main__":
    warm_up()
    serve(sys.stdin, sys.stdout)
