"""A PostgreSQL of one's own: for pytest's session, for a test that stops it, and for commands outside pytest."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import psycopg

from perdure.app.local.postgres import SETTINGS, ensure_postgres, stop_postgres

MEMORY = "/dev/shm"


def forget_settings():
    """The developer's own key and database would outrank those of the test."""
    for name in [name for name in os.environ if name.startswith(("PERDURE_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_"))]:
        del os.environ[name]
    os.environ["PERDURE_CONFIG"] = os.devnull


@contextlib.contextmanager
def scratch_postgres(within=None):
    """Its home and its URL."""
    with tempfile.TemporaryDirectory(prefix="perdure-tests-", dir=within) as folder:
        os.chmod(folder, 0o755)  # as root, PostgreSQL runs as another user
        home = Path(folder, "home")
        try:
            yield home, ensure_postgres(home)
        finally:
            stop_postgres(home)


def set_fsync(conn, value):
    conn.execute(f"ALTER SYSTEM SET fsync = {value}")
    conn.execute("SELECT pg_reload_conf()")


@contextlib.contextmanager
def hasty_postgres():
    """The URL of one that would not survive a power cut, and lies in memory where there is room."""
    roomy = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 2 * 2**30
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(SETTINGS, full_page_writes="off", wal_level="minimal", max_wal_senders=0):
            SETTINGS.update(max_wal_size="128MB", autovacuum="off")
            del SETTINGS["fsync"]  # a command-line option could not be changed
            _, url = stack.enter_context(scratch_postgres(MEMORY if roomy else None))
        with psycopg.connect(url, autocommit=True) as conn:
            set_fsync(conn, "off")
        yield url
