"""Behind a real PgBouncer."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from perdure.core.spec.errors import Unavailable
from perdure.core.store.schema import migrate
from support.api import eventually
from support.jobs import job
from support.site import in_process, quick_settings

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(PGBOUNCER is None, reason="PgBouncer is not installed")


@contextlib.asynccontextmanager
async def pooled(database, mode, *, rotating=False):
    """The URL of a pooler on a socket of its own."""
    to = conninfo_to_dict(database)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)  # as root, it runs under PostgreSQL's user id
        Path(folder, "users").write_text(f'"{to["user"]}" ""')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host={to['host']} port={to['port']}\n[pgbouncer]\nunix_socket_dir = {folder}\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = {mode}\nserver_round_robin = {int(rotating)}\n"
        )
        account = Path(to["host"]).stat().st_uid
        with subprocess.Popen([PGBOUNCER, "--quiet", f"{folder}/pgbouncer.ini"], user=account) as pooler:
            try:
                await eventually(Path(folder, ".s.PGSQL.6432").exists, 10)
                yield make_conninfo(database, host=folder, port=6432)
            finally:
                pooler.kill()


@pytest.mark.parametrize(
    ("mode", "rotating", "sessions"),
    [("transaction", False, 0), ("transaction", False, 3), ("transaction", True, 2), ("statement", False, 0)],
)
async def test_a_pooler_that_shares_sessions_is_refused(database, mode, rotating, sessions):
    async with pooled(database, mode, rotating=rotating) as url:
        with contextlib.ExitStack() as others:
            for _ in range(sessions):
                others.enter_context(psycopg.connect(url)).execute("SELECT 1")
        with pytest.raises(Unavailable, match=r"transaction mode.*direct URL.*session mode"):
            await asyncio.to_thread(migrate, url)


async def test_doctor_names_the_pooler(database, processes):
    async with pooled(database, "transaction") as url:
        doctor = await processes.command("doctor", expect=1, database_url=url)
    assert "FIX  database: PERDURE_DATABASE_URL leads to a pooler in transaction mode" in doctor.stdout


async def test_session_mode_works_from_an_empty_database(new_database, outside):
    async with pooled(new_database("template0"), "session") as url, in_process(quick_settings(url, outside)) as api:
        await api.finish(job(10))
