"""A private PostgreSQL under Perdure's home, shared by all local commands and outliving the one that started it.

It listens on no port. Its socket lies in a folder that only its own account can enter, which is all its access control.
"""

import hashlib
import os
import shlex
import shutil
import signal
import stat
import time
from pathlib import Path
from urllib.parse import quote

import psutil
from filelock import FileLock
from psycopg import pq

from ...core.spec.errors import Unavailable
from ...core.store.origin import PRIVATE_CLUSTER
from .binaries import (
    FIRST_UNNAMED_ID,
    creating_account,
    find_binaries,
    require_reachable,
    run_as_server,
    server_account,
)
from .home import make_home

__all__ = ["ensure_postgres", "find_binaries", "stop_postgres"]

PORT = 5432  # only names the socket
SOCKET = f".s.PGSQL.{PORT}"
MAX_SOCKET_BYTES = 103  # macOS; Linux allows 107
WAIT_SECONDS = 120
POLL_SECONDS = 0.05
SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "cluster_name": PRIVATE_CLUSTER,
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "max_connections": 200,
    "jit": "off",
    "timezone": "UTC",
    "log_checkpoints": "off",
}


def ensure_postgres(home: Path) -> str:
    """Return the URL of the home's database, creating and starting it if need be."""
    try:
        cluster = _Cluster(make_home(home))
        cluster.make_folders()
        if not cluster.answers():
            with cluster.lock:
                cluster.bring_up()
    except OSError as error:
        raise Unavailable(
            f"Cannot start the private database: {error}. "
            "Set PERDURE_HOME to a writable folder of your own, or set PERDURE_DATABASE_URL."
        ) from error
    return cluster.url


def stop_postgres(home: Path) -> bool:
    """Shut the home's database down cleanly. Return whether it was running."""
    cluster = _Cluster(home.expanduser().resolve())
    try:
        if not cluster.data.exists():
            return False
        with cluster.lock:
            return cluster.shut_down()
    except (OSError, psutil.AccessDenied) as error:
        raise Unavailable(f"Cannot stop the private database: {error}. Try as the user who started it.") from error


class _Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "postgres"
        self.data = self.folder / "data"
        self.log = home / "postgres.log"
        self.lock = FileLock(home / "postgres.lock", mode=0o600)
        self.sockets = _socket_folder(self.folder)
        self.url = f"postgresql://perdure@/postgres?host={quote(str(self.sockets))}&port={PORT}"

    def make_folders(self) -> None:
        account = server_account()
        for folder in (self.folder, self.sockets):
            folder.mkdir(mode=0o700, exist_ok=True)
            if account and _is_roots_or_its_servers(folder) and folder.lstat().st_uid != account:
                with self.lock:
                    self._take_over(folder, account)
            if folder.lstat().st_uid != (account or os.geteuid()):
                raise PermissionError(f"{folder} belongs to another user")

    def _take_over(self, folder: Path, account: int) -> None:
        """Also from an account that a server ran as before."""
        if folder.lstat().st_uid != account:
            self.shut_down()
            folder.mkdir(mode=0o700, exist_ok=True)  # a stop removes a folder that only holds the socket
            _hand_over(folder, account)

    def answers(self) -> bool:
        return pq.PGconn.ping(f"{self.url}&connect_timeout=5".encode()) == pq.Ping.OK

    def postmaster(self) -> psutil.Process | None:
        """The live server. A pid file proves nothing: after a reboot its number may be another program's."""
        try:
            process = psutil.Process(int((self.data / "postmaster.pid").read_bytes().partition(b"\n")[0]))
            return process if str(self.data) in process.cmdline() else None
        except (FileNotFoundError, ValueError, psutil.Error):
            return None

    def bring_up(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not self.answers():
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"The private database did not answer within {WAIT_SECONDS} s. See {self.log}; "
                    "`perdure db stop` stops it, and the next command starts it afresh."
                )
            if self.postmaster():  # it is recovering or shutting down
                time.sleep(POLL_SECONDS)
            else:
                self._start()

    def shut_down(self) -> bool:
        postmaster = self.postmaster()
        if postmaster is None:
            return False
        postmaster.send_signal(signal.SIGINT)  # PostgreSQL's "fast" mode, which does not wait for clients
        deadline = time.monotonic() + WAIT_SECONDS
        while self.postmaster():
            if time.monotonic() > deadline:
                raise Unavailable(f"The private database did not stop within {WAIT_SECONDS} s. See {self.log}.")
            time.sleep(POLL_SECONDS)
        if self.sockets != self.folder:
            shutil.rmtree(self.sockets, ignore_errors=True)
        return True

    def _create(self) -> None:
        """Make the data aside and rename it, so that a kill never leaves half a database."""
        binaries = find_binaries(self.home)
        for abandoned in self.home.glob("postgres-new-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft, creator, account = self.home / f"postgres-new-{os.getpid()}", creating_account(), server_account()
        draft.mkdir(mode=0o700)
        if creator:
            _hand_over(draft, creator)
        options = ["--username=perdure", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        initdb = run_as_server(binaries / "initdb", *options, data=draft, account=creator, capture_output=True)
        if initdb.returncode != 0:
            raise self._failure("created", initdb.stderr)
        if account:
            _hand_over(draft, account)
        draft.rename(self.data)

    def _start(self) -> None:
        require_reachable(self.home)
        if not self.data.exists():
            self._create()
        binaries = find_binaries(self.home, int((self.data / "PG_VERSION").read_text()))
        # Safe to remove: PostgreSQL's shared memory still keeps a second server off data that is in use.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        (self.sockets / f"{SOCKET}.lock").unlink(missing_ok=True)

        settings = SETTINGS | {"unix_socket_directories": self.sockets}
        options = shlex.join(["-D", str(self.data), *(f"--{name}={value}" for name, value in settings.items())])
        command = [binaries / "pg_ctl", "start", "--silent", f"--timeout={WAIT_SECONDS}", "-o", options]
        self.log.touch(mode=0o600)
        with self.log.open("a+", errors="replace") as log:
            offset = log.tell()
            pg_ctl = run_as_server(*command, data=self.data, stdout=log, stderr=log, start_new_session=True)
            log.seek(offset)
            output = log.read()
        # A killed server's children hold its memory until they notice; `bring_up` then tries again.
        if pg_ctl.returncode != 0 and "pre-existing shared memory block" not in output:
            raise self._failure("started", output)

    def _failure(self, verb: str, output: str) -> Unavailable:
        return Unavailable(
            f"The private database in {self.folder} could not be {verb}:\n{output.strip()[-1000:]}\n"
            "Put that right, or set PERDURE_HOME to another folder, or set PERDURE_DATABASE_URL."
        )


def _is_roots_or_its_servers(folder: Path) -> bool:
    status = folder.lstat()
    was_a_servers = status.st_uid == creating_account() or FIRST_UNNAMED_ID <= status.st_uid <= (server_account() or 0)
    return stat.S_ISDIR(status.st_mode) and (status.st_uid == 0 or was_a_servers)


def _hand_over(folder: Path, account: int) -> None:
    """The folder is root's meanwhile, which shuts its last owner out, and shows after a kill that it is not done."""
    os.chown(folder, 0, 0, follow_symlinks=False)
    folder.chmod(0o700)
    for _, folders, files, descriptor in os.fwalk(folder):
        for name in (*folders, *files):
            os.chown(name, account, account, dir_fd=descriptor, follow_symlinks=False)
    os.chown(folder, account, account, follow_symlinks=False)


def _socket_folder(folder: Path) -> Path:
    """A socket's path must be short, and PostgreSQL reads a comma in it as a list."""
    if len(bytes(folder / SOCKET)) <= MAX_SOCKET_BYTES and "," not in str(folder):
        return folder
    # Not $TMPDIR, which may be long too, and may differ between the commands that share the server.
    return Path("/tmp") / f"perdure-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
