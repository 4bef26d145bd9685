"""Finds PostgreSQL's programs, and runs them as an account that they accept."""

import grp
import itertools
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...core.spec.errors import Unavailable
from .home import make_home

OLDEST_MAJOR = 14
FETCHED_MAJOR = 17
FIRST_UNNAMED_ID = 60_917  # above those of people, below those that systemd hands out, and mapped in containers


def server_account() -> int | None:
    """The user and group id to switch to, if any. PostgreSQL refuses to run as root, and `nobody` is shared."""
    if os.geteuid() != 0:
        return None
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    return next(number for number in itertools.count(FIRST_UNNAMED_ID) if number not in taken)


def creating_account() -> int | None:
    """`initdb` alone insists on an account that has a name."""
    return pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None


def run_as_server(
    *command: str | Path, data: Path | None = None, account: int | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a program with none of our environment, which holds secrets and may hold the user's own PG* settings."""
    account = account or server_account()
    if account:
        options |= {"user": account, "group": account, "extra_groups": []}
    environment = {"PATH": os.defpath, "LC_ALL": "C"} | ({"PGDATA": str(data)} if data else {})
    return subprocess.run(
        command, env=environment, cwd="/", stdin=subprocess.DEVNULL, text=True, errors="replace", **options
    )


def require_reachable(home: Path) -> None:
    if server_account() and run_as_server("test", "-x", home).returncode != 0:
        raise Unavailable(
            f"PostgreSQL will not run as root, and other users cannot enter {home}. Set PERDURE_HOME to a folder "
            "that they can reach, such as /var/lib/perdure, or set PERDURE_DATABASE_URL."
        )


def find_binaries(home: Path, major: int | None = None) -> Path:
    """Return the `bin` folder of the installed PostgreSQL if it suits, else of conda-forge's, fetched once."""
    for folder in _installed():
        found = _major_version(folder)
        if found is not None and (found == major if major else found >= OLDEST_MAJOR):
            return folder
    return _fetched(make_home(home), major or FETCHED_MAJOR)


def _installed() -> Iterator[Path]:
    if pg_config := shutil.which("pg_config"):
        yield Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip())
    if postgres := shutil.which("postgres"):
        yield Path(postgres).resolve().parent


def _major_version(folder: Path) -> int | None:
    """None where the folder holds only the client, or is closed to the server's account."""
    try:
        banner = run_as_server(folder / "postgres", "--version", capture_output=True).stdout
    except OSError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", banner)
    return int(match[1]) if match else None


def _fetched(home: Path, major: int) -> Path:
    prefix = home / f"postgresql-{major}"
    if not prefix.exists():
        require_reachable(home)
        print(f"Fetching PostgreSQL {major} from conda-forge into {prefix} (once).", file=sys.stderr)
        # A process of its own has its own event loop, and a umask that lets the server's account read the files.
        command = [sys.executable, "-P", "-m", f"{__package__}.fetch_postgres", str(major), prefix]
        fetch = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if not prefix.exists():
            cause = fetch.stderr.strip().rpartition("\n")[2]
            raise Unavailable(
                f"PostgreSQL {major} is not installed and could not be fetched from conda-forge ({cause}). "
                "Install it, with `pg_config` on PATH, or set PERDURE_DATABASE_URL."
            )
    return prefix / "bin"
