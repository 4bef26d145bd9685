"""What measures run on: a private PostgreSQL with fsync, the model server, and processes whose CPU is counted."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import psutil
import psycopg

from perdure.app.local.postgres import ensure_postgres, stop_postgres
from perdure.core.store.schema import migrate

from .workload import MODEL, Row

T = TypeVar("T")

PERDURE = str(Path(sys.executable).with_name("perdure"))
PATIENCE_SECONDS = 180
_FOREIGN_SETTINGS = ("PERDURE_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "OTEL_", "DBOS")


def until(look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing has moved for {PATIENCE_SECONDS} s.")
        time.sleep(0.02)
    return found


def _cpu_seconds(root: psutil.Process) -> float:
    """Of a process and its children, the ended ones included."""
    total, reaped = 0.0, root.cpu_times()[2:4]
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    # A child that ended during the reading may be in neither its own figure nor its parent's.
    return total if root.cpu_times()[2:4] == reaped else _cpu_seconds(root)


class Process:
    def __init__(self, command: list[str], env: dict[str, str], log: Path) -> None:
        self._log, self._cpu, self.killed, self.peak_mb = log, 0.0, False, 0.0
        with log.open("wb") as out:
            self.popen = subprocess.Popen(
                command, env=env, cwd=log.parent, stdin=subprocess.PIPE, stdout=out, stderr=out, text=True
            )
        self._process = psutil.Process(self.popen.pid)

    def check(self) -> None:
        """Raise if it has failed, and sample its memory. Every wait does this at least once a second."""
        if self.killed or self.popen.poll() == 0:
            return
        if self.popen.returncode:
            raise RuntimeError(f"{self.popen.args} failed:\n{self._log.read_text()[-3000:]}")
        self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)

    def logged(self, event: str) -> Row:
        """Wait for the JSON line."""

        def look() -> Row | None:
            self.check()
            lines = self._log.read_text().split("\n")[:-1]
            return next((json.loads(line) for line in lines if f'"event": "{event}"' in line), None)

        return until(look)

    def cpu_seconds(self) -> float:
        if self.popen.poll() is None:
            self._cpu = _cpu_seconds(self._process)
        return self._cpu

    def kill(self) -> None:
        self.cpu_seconds()
        self.killed = True
        self.popen.kill()
        self.popen.communicate()


class Rig:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self.home, self._numbers = folder, folder / "home", itertools.count()
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_SETTINGS)}
        self._env |= {"PYTHONPATH": str(Path(__file__).parents[1]), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        stack.callback(stop_postgres, self.home)
        self.url = ensure_postgres(self.home)
        self.sql("CREATE DATABASE migrated")
        migrate(self.url_of("migrated"))
        server = self.spawn([sys.executable, "-m", f"{__package__}.model_server"])
        stack.callback(server.kill)
        model_url = server.logged("listening")["url"]
        self.receiver_url = f"{model_url}/action"
        self._model = stack.enter_context(httpx2.Client(base_url=model_url, timeout=60, trust_env=False))
        self._env |= {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "none", "PERDURE_MODEL": MODEL}

    def spawn(self, command: list[str], **settings: object) -> Process:
        env = self._env | {f"PERDURE_{name.upper()}": str(value) for name, value in settings.items()}
        return Process(command, env, self.folder / f"{next(self._numbers)}.log")

    def url_of(self, database: str) -> str:
        return urlsplit(self.url)._replace(path=f"/{database}").geturl()

    def sql(self, statement: Any, *params: object, database: str = "postgres") -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url_of(database), autocommit=True, options="-c search_path=perdure") as conn:
            cursor = conn.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else []

    def script(self, typical_latency: float) -> None:
        """Have the model server forget all calls, and answer with these latencies."""
        self._model.post("/reset", params={"latency": typical_latency}).raise_for_status()

    def count(self, event: str, wanted: int = 0) -> int:
        """Of the calls `asked` or `answered`. Waits up to a second for as many as are wanted."""
        return self._model.get("/count", params={"event": event, "wanted": wanted}).json()

    def calls(self) -> Row:
        """`asked`, `answered` and `acted`, each as [number, time], two requests as `samples`, and `batches`."""
        return self._model.get("/calls").json()

    @contextlib.contextmanager
    def trial(self, template: str = "migrated") -> Iterator["Trial"]:
        self.sql(f"CREATE DATABASE trial TEMPLATE {template}")
        trial = Trial(self)
        try:
            yield trial
        finally:
            for process in trial.processes:
                if not process.killed:
                    process.kill()
            self.sql("DROP DATABASE trial WITH (FORCE)")


class Trial:
    """An empty database and the processes that use it. Nothing else is connected to the server meanwhile."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.url = rig, rig.url_of("trial")
        self.processes: list[Process] = []
        ((pid,),) = rig.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
        self._postmaster = psutil.Process(psutil.Process(pid).ppid())

    def spawn(self, *command: str, **settings: object) -> Process:
        self.processes.append(self.rig.spawn(list(command), **settings))
        return self.processes[-1]

    def sql(self, statement: Any, *params: object) -> list[tuple[Any, ...]]:
        return self.rig.sql(statement, *params, database="trial")

    def wait(self, event: str, wanted: int) -> None:
        """Until the model server has been `asked`, or has `answered`, that many calls."""
        seen, moved = 0, time.monotonic()
        while seen < wanted:
            if (count := self.rig.count(event, wanted)) > seen:
                seen, moved = count, time.monotonic()
            for process in self.processes:
                process.check()
            if time.monotonic() - moved > PATIENCE_SECONDS:
                raise TimeoutError(f"The calls have stopped at {seen} of {wanted}.")

    @contextlib.contextmanager
    def metered(self) -> Iterator[Row]:
        """The row is filled on leaving. The model server's CPU, and this process's, are not counted."""

        def read() -> Row:
            own = sum(process.cpu_seconds() for process in self.processes)
            return {"own_cpu": own, "postgres_cpu": _cpu_seconds(self._postmaster)}

        used, before, began = {}, read(), time.monotonic()
        yield used
        used["seconds"] = time.monotonic() - began
        used |= {name: seconds - before[name] for name, seconds in read().items()}
        used["cpu"] = used["own_cpu"] + used["postgres_cpu"]


@contextlib.contextmanager
def open_rig() -> Iterator[Rig]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perdure-speed-")))
        folder.chmod(0o755)  # as root, PostgreSQL runs as another user
        yield Rig(folder, stack)
