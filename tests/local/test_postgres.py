import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from perdure.app.local import binaries, postgres
from perdure.app.local.postgres import ensure_postgres, find_binaries, stop_postgres
from perdure.core.spec.errors import Unavailable

ENSURE = (
    "import sys, pathlib; from perdure.app.local.postgres import ensure_postgres;"
    "print(ensure_postgres(pathlib.Path(sys.argv[1])), flush=True); sys.stdin.read()"
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture(scope="module")
def folder():
    """Not pytest's own folder, which is closed to the account that root's database runs as."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()
        for data in Path(name).glob("**/postgres/data"):
            stop_postgres(data.parent.parent)


@pytest.fixture(scope="module")
def home(folder):
    return folder / "my home"


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()[0]


def start_command(home):
    command = [sys.executable, "-c", ENSURE, home]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)


def postmaster(home):
    return psutil.Process(int((home / "postgres/data/postmaster.pid").read_text().split()[0]))


def test_the_server_is_durable_and_listens_on_no_port(home):
    url = ensure_postgres(home)
    expected = {"fsync": "on", "listen_addresses": "", "server_encoding": "UTF8", "jit": "off"}
    assert {name: ask(url, f"SHOW {name}") for name in expected} == expected


def test_commands_that_start_together_share_one_server_which_outlives_them(folder):
    home = folder / ("a long, 'odd' name " * 8) / "dépôt"
    commands = [start_command(home) for _ in range(4)]
    [url] = {command.stdout.readline().strip() for command in commands}
    started = ask(url, "SELECT pg_postmaster_start_time()")
    for command in commands:
        os.killpg(command.pid, signal.SIGKILL)
        command.communicate()
        assert command.returncode == -signal.SIGKILL
    assert ask(ensure_postgres(home), "SELECT pg_postmaster_start_time()") == started


def test_a_killed_server_comes_back_with_its_data(home):
    url = ensure_postgres(home)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 83 AS number")
        killed = postmaster(home)
        killed.kill()
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT pg_sleep(60)")
    assert ask(ensure_postgres(home), "SELECT number FROM kept") == 83
    assert postmaster(home).pid != killed.pid


def test_a_pid_file_that_names_another_program_is_ignored(home):
    ensure_postgres(home)
    pid_file = home / "postgres/data/postmaster.pid"
    _, rest = pid_file.read_text().split("\n", 1)
    assert stop_postgres(home)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file.parent.stat().st_uid) as bystander:
        pid_file.write_text(f"{bystander.pid}\n{rest}")
        assert not stop_postgres(home)
        assert ask(ensure_postgres(home), "SELECT 1") == 1
        assert bystander.poll() is None


def test_a_command_killed_while_it_creates_the_database_leaves_no_half_of_one(folder):
    home = folder / "interrupted"
    command = start_command(home)
    while not list(home.glob("postgres-new-*/PG_VERSION")):
        assert command.poll() is None
    os.killpg(command.pid, signal.SIGKILL)
    command.communicate()
    assert not (home / "postgres/data").exists()
    assert ask(ensure_postgres(home), "SELECT 1") == 1


def test_stopping_ends_the_server_despite_open_connections(home):
    url = ensure_postgres(home)
    with psycopg.connect(url, autocommit=True):
        assert stop_postgres(home)
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)
    assert not stop_postgres(home)


def test_stopping_an_unused_home_creates_nothing(folder):
    assert not stop_postgres(folder / "unused")
    assert not (folder / "unused").exists()


def test_a_server_that_cannot_start_says_why(home, folder):
    ensure_postgres(home)
    broken = folder / "broken"
    (broken / "postgres/data").mkdir(parents=True)
    shutil.copy(home / "postgres/data/PG_VERSION", broken / "postgres/data")
    with pytest.raises(Unavailable, match=r"postgresql\.conf"):
        ensure_postgres(broken)


def test_a_home_that_is_a_file_is_refused(folder):
    (folder / "file").touch()
    with pytest.raises(Unavailable, match="PERDURE_HOME"):
        ensure_postgres(folder / "file")


@needs_root
@pytest.mark.parametrize("user", [54321, "nobody"])
def test_another_user_cannot_connect(home, user):
    command = [find_binaries(home) / "psql", ensure_postgres(home), "-c", "SELECT 1"]
    psql = subprocess.run(command, user=user, cwd="/", env={}, capture_output=True, text=True)
    assert psql.returncode != 0
    assert "Permission denied" in psql.stderr


@needs_root
def test_a_home_in_a_closed_folder_is_refused_and_the_folder_stays_closed(folder):
    closed = folder / "closed"
    closed.mkdir(mode=0o700)
    with pytest.raises(Unavailable, match="other users cannot enter"):
        ensure_postgres(closed / "home")
    assert closed.stat().st_mode & 0o777 == 0o700


@needs_root
def test_a_server_that_runs_as_nobody_is_moved_to_the_private_account_with_its_data(folder, monkeypatch):
    home, nobody = folder / "released", binaries.creating_account()
    with monkeypatch.context() as released:
        for module in (binaries, postgres):
            released.setattr(module, "server_account", lambda: nobody)
        with psycopg.connect(ensure_postgres(home)) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 83 AS number")
    assert postmaster(home).uids().real == nobody
    assert ask(ensure_postgres(home), "SELECT number FROM kept") == 83
    owners = {path.lstat().st_uid for path in home.glob("postgres/**/*")} | {postmaster(home).uids().real}
    assert owners == {binaries.server_account()} != {nobody}
