"""A child process that runs functions, one at a time, under limits of memory and CPU time.

It has no secrets in its environment, and dies with its parent. Requests are pickled, but replies are JSON: a child that
has read a hostile file cannot make the parent run code.
"""

import asyncio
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
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import IO, Any, Literal

MAX_FILES = 250  # what one message on a socket can carry
BUFFER_BYTES = 1 << 16  # of a file that takes many short rows
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "TMPDIR")
_LENGTH = struct.Struct("!Q")


class Stopped(Exception):
    """The function gave no result: it passed a limit, or crashed."""

    def __init__(self, reason: Literal["time", "memory", "crash"], detail: str = "") -> None:
        super().__init__(detail or reason)
        self.reason = reason


def request_for(function: Callable[..., Any], args: Sequence[Any], memory_bytes: int, cpu_seconds: float = 0) -> bytes:
    """The reply is `{"result": function(*args, *files)}` or `{"crash": cause}`. No `cpu_seconds` is no limit."""
    return pickle.dumps((function, args, memory_bytes, cpu_seconds))


class Child:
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

    def ask_and_block(self, request: bytes) -> dict[str, Any]:
        """For a caller that cannot await. The request must limit its CPU time."""
        self.channel.setblocking(True)
        self.channel.sendall(_LENGTH.pack(len(request)) + request)
        with self.channel.makefile("rb") as stream:
            header = stream.read(_LENGTH.size)
            if len(header) < _LENGTH.size:
                raise ConnectionResetError
            return json.loads(stream.read(*_LENGTH.unpack(header)))

    def why_ended(self) -> Stopped:
        status = self.process.wait()
        reason = "memory" if status == -signal.SIGABRT else "time" if status == -signal.SIGPROF else "crash"
        return Stopped(reason, f"the process ended with status {status}")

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


def _answer(request: bytes, descriptors: list[int]) -> str:
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(open(descriptor, "r+b", BUFFER_BYTES)) for descriptor in descriptors]
            function, args, memory_bytes, cpu_seconds = pickle.loads(request)
            if sys.platform == "linux":  # no other kernel enforces it
                before = _, hard = resource.getrlimit(resource.RLIMIT_DATA)
                soft = memory_bytes if hard == resource.RLIM_INFINITY else min(memory_bytes, hard)
                resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # its signal ends the process, even in native code
            stack.callback(signal.setitimer, signal.ITIMER_PROF, 0)
            return json.dumps({"result": function(*args, *files)})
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
