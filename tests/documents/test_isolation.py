import asyncio
import os
import select
import subprocess
import sys
import time

import psutil
import pytest

from perdure.core.system.isolation import MAX_CHILDREN, Stopped, run_isolated

MEMORY = 256 << 20


def run(function, *args, seconds=60):
    return run_isolated(function, *args, seconds=seconds, memory_bytes=MEMORY)


def announce_then_spin(fifo):
    """Code for a child that gives its process id and then never lets go of the interpreter."""
    return f"import os, re; open({str(fifo)!r}, 'w').write(str(os.getpid())); re.match('(a+)+$', 'a' * 99 + '!')"


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


async def test_children_are_few_and_kept():
    pids = await asyncio.gather(*(run(os.getpid) for _ in range(40)))
    assert os.getpid() not in pids
    assert len(set(pids)) <= MAX_CHILDREN


@pytest.mark.parametrize(
    ("function", "argument", "seconds", "reason"),
    [(time.sleep, 60, 0.2, "time"), (bytearray, 2 * MEMORY, 60, "memory"), (os._exit, 3, 60, "crash")],
)
async def test_a_stopped_child_does_not_harm_the_next_call(function, argument, seconds, reason):
    with pytest.raises(Stopped) as stopped:
        await run(function, argument, seconds=seconds)
    assert stopped.value.reason == reason
    assert await run(abs, -1) == 1


async def test_a_child_that_is_given_a_database_password_reads_no_files():
    reader = await run(os.getpid)
    connector = await run_isolated(os.getpid, seconds=60, memory_bytes=MEMORY, lane="connecting")
    assert connector not in (reader, await run(os.getpid))


async def test_a_child_that_died_while_idle_is_replaced():
    pid = await run(os.getpid)
    os.kill(pid, 9)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert await run(os.getpid) != pid


async def test_cancelling_kills_the_child(fifo):
    task = asyncio.create_task(run(exec, announce_then_spin(fifo)))
    child = psutil.Process(int(await asyncio.to_thread(fifo.read_text)))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not child.is_running()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a child ends only when its call does")
def test_a_child_has_no_secrets_and_dies_with_its_parent(fifo):
    call = f"run_isolated(exec, {announce_then_spin(fifo)!r}, seconds=60, memory_bytes={MEMORY})"
    script = f"import uvloop; from perdure.core.system.isolation import run_isolated; uvloop.run({call})"
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"OPENAI_API_KEY": "secret"}) as parent:
        child = psutil.Process(int(fifo.read_text()))
        environment, watch = child.environ(), os.pidfd_open(child.pid)
        parent.kill()
    assert select.select([watch], [], [], 30)[0]
    os.close(watch)
    assert "OPENAI_API_KEY" not in environment
