"""The one way to run a function in a child process, under limits of time and memory.

A child runs one function at a time and is kept for the next, since starting Python costs more than parsing most files.
It has no secrets in its environment, is killed when its caller is cancelled, and dies with its parent. Requests are
pickled, but replies are JSON: a child that has read a hostile file cannot make the parent run code.

Reading files, computing, connecting and OCR each have a lane of their own, so that no query or scan keeps a file
waiting. In each lane the runs and workspaces take turns.
"""

import asyncio
import atexit
import contextlib
import fcntl
import json
import os
import pickle
import resource
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import IO, Any, Literal
from weakref import WeakKeyDictionary

from ..spec.errors import Failure, Unreadable
from .slots import FairSlots

Lane = Literal["reading", "computing", "connecting", "scanning"]

MAX_CHILDREN = min(max(os.cpu_count() or 2, 2), 8)  # in a lane
SPARE_CHILDREN = 4  # beyond those, one each for owners that have none
WAITING_CHILDREN = 64  # the spare ones for connecting, where a child mostly waits for a user's database
MAX_FILES = 250  # what one message on a socket can carry
_RETIRE_AFTER_SECONDS = 3  # a long call leaves a large heap behind, and beside it a new start costs little
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "TMPDIR")
_LENGTH = struct.Struct("!Q")

# Whose turn the current task's calls take.
working_for: ContextVar[Hashable] = ContextVar("working_for", default=None)


class Stopped(Exception):
    """The function gave no result: it passed a limit, or crashed."""

    def __init__(self, reason: Literal["time", "memory", "crash"], detail: str = "") -> None:
        super().__init__(detail or reason)
        self.reason = reason


class _Child:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(False)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        environment["OPENBLAS_NUM_THREADS"] = "1"  # it reserves memory for every core on import
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # parsers quote the document in their warnings
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )

    async def ask(self, request: bytes, files: Sequence[IO[bytes]]) -> dict[str, Any]:
        socket.send_fds(self.channel, [_LENGTH.pack(len(request))], [file.fileno() for file in files])
        await asyncio.get_running_loop().sock_sendall(self.channel, request)
        (length,) = _LENGTH.unpack(await self._receive(_LENGTH.size))
        return json.loads(await self._receive(length))

    async def _receive(self, length: int) -> bytearray:
        received = bytearray()
        while missing := length - len(received):
            if not (part := await asyncio.get_running_loop().sock_recv(self.channel, min(missing, 1 << 18))):
                raise ConnectionResetError
            received += part
            await asyncio.sleep(0)  # sock_recv does not yield while data keeps coming
        return received

    def kill(self) -> None:
        """With any process that it has started, such as the Python sandbox's."""
        if self.process.returncode is None:  # until it is waited for, its id cannot belong to another
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def end(self) -> None:
        with self.process, self.channel:
            self.kill()


# Scanners keep their models loaded, at a low priority. A child that reads files never sees a database's password.
_general: list[_Child] = []
_idle: dict[Lane, list[_Child]] = {"reading": _general, "computing": _general, "scanning": [], "connecting": []}
_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Lane, FairSlots]] = WeakKeyDictionary()


async def run_isolated(
    function: Callable[..., Any],
    *args: Any,
    seconds: float,
    memory_bytes: int,
    files: Sequence[IO[bytes]] = (),
    lane: Lane = "reading",
) -> Any:
    """The JSON-shaped result of `function(*args, *files)`, which must be importable by its name.

    `files` are open files shared with the child, for data too large for a message. A `Failure` raised there is raised
    here; every other way of not returning is `Stopped`. The wait for a free child does not count against `seconds`.
    """
    lanes = _lanes.setdefault(asyncio.get_running_loop(), {})
    spare = WAITING_CHILDREN if lane == "connecting" else SPARE_CHILDREN
    async with lanes.setdefault(lane, FairSlots(MAX_CHILDREN, spare)).taken_by(working_for.get()):
        request = pickle.dumps((function, args, memory_bytes))
        idle = _idle[lane]
        child, began, reusable = _take_child(idle), time.monotonic(), False
        try:
            async with asyncio.timeout(seconds):
                reply = await child.ask(request, files)
            reusable = "crash" not in reply and (lane == "scanning" or time.monotonic() - began < _RETIRE_AFTER_SECONDS)
        except TimeoutError:
            raise Stopped("time") from None
        except ConnectionError:
            status = await asyncio.to_thread(child.process.wait)
            reason = "memory" if status == -signal.SIGABRT else "crash"
            raise Stopped(reason, f"the process ended with status {status}") from None
        finally:
            if reusable and len(idle) < MAX_CHILDREN + SPARE_CHILDREN:
                idle.append(child)
            else:
                child.kill()
                await asyncio.shield(asyncio.to_thread(child.end))
    match reply:
        case {"crash": detail}:
            raise Stopped("crash", detail)
        case {"unreadable": [code, message]}:
            raise Unreadable(code, message)
        case {"failure": [kind, code, message, final]}:
            raise Failure(kind, code, message, final=final)
    return reply["result"]


def _take_child(idle: list[_Child]) -> _Child:
    while idle:
        if (child := idle.pop()).process.poll() is None:
            return child
        child.end()
    return _Child()


@atexit.register
def _end_idle_children() -> None:
    for idle in _idle.values():
        while idle:
            idle.pop().end()


def _answer(request: bytes, descriptors: list[int]) -> str:
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(open(descriptor, "r+b")) for descriptor in descriptors]
            function, args, memory_bytes = pickle.loads(request)
            if sys.platform == "linux":  # no other kernel enforces it
                before = _, hard = resource.getrlimit(resource.RLIMIT_DATA)
                soft = memory_bytes if hard == resource.RLIM_INFINITY else min(memory_bytes, hard)
                resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
            return json.dumps({"result": function(*args, *files)})
    except Unreadable as error:
        return json.dumps({"unreadable": [error.code, str(error)]})
    except Failure as error:
        return json.dumps({"failure": [error.kind, error.code, str(error), error.final]})
    except MemoryError:
        os.abort()  # as native code does: even a reply would need memory
    except BaseException as error:  # a panic in a Rust library is no Exception
        return json.dumps({"crash": f"{type(error).__name__}: {error}"[:300]})


def _serve(channel: socket.socket) -> None:
    # Nothing is ever written to stdin. When the parent dies it closes, and the kernel's SIGIO ends us even in native
    # code. SIGTERM to the whole service must not fail a file while the parent lets its work land.
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    stream = channel.makefile("rb")
    while True:
        header, descriptors, _, _ = socket.recv_fds(channel, _LENGTH.size, MAX_FILES)
        if not header:
            return
        reply = _answer(stream.read(*_LENGTH.unpack(header)), descriptors).encode()
        channel.sendall(_LENGTH.pack(len(reply)) + reply)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
