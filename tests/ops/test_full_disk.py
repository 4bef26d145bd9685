"""The tables lie on a small file system, which fills up."""

import asyncio
import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from support.api import eventually
from support.jobs import job
from support.site import in_process, quick_settings, sql


@pytest.fixture
def small_disk(postgres):
    """A database's URL, and the file system that holds it. The write-ahead log lies elsewhere."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.ExitStack() as stack:
        owner = Path(conninfo_to_dict(postgres)["host"]).stat().st_uid
        mount = f"mount -t tmpfs -o size=32m,mode=700,uid={owner} tmpfs {folder}"
        if subprocess.run(mount.split(), capture_output=True).returncode:
            pytest.skip("a tmpfs cannot be mounted here")
        stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        sql(postgres, f"CREATE TABLESPACE small LOCATION '{folder}'")
        stack.callback(sql, postgres, "DROP TABLESPACE small")
        sql(postgres, "CREATE DATABASE cramped TEMPLATE migrated TABLESPACE small")
        stack.callback(sql, postgres, "DROP DATABASE cramped WITH (FORCE)")
        stack.callback(Path(folder, "filler").unlink, missing_ok=True)
        yield make_conninfo(postgres, dbname="cramped"), Path(folder)


def fill(folder):
    with pytest.raises(OSError, match="No space left"):
        (folder / "filler").write_bytes(bytes(32 << 20))


async def shows_until_there_is_room(url, outside, take_room, give_room):
    """The API that is asked shares nothing with the worker but the database, and writes nothing itself."""
    answered = asyncio.Event()

    async def long_answer(_):
        await answered.wait()
        return {"about": os.urandom(20_000).hex()}

    outside.script, settings = long_answer, quick_settings(url, outside)
    async with in_process(settings) as working, in_process(settings, worker=False) as api:

        async def readiness():
            return (await api.http.get("/ready")).json()

        async def is_ready():
            return await readiness() == {"status": "ready"}

        await working.start(job(3))
        await outside.until(lambda: len(outside.asked) == 3)
        assert await is_ready()
        take_room()
        answered.set()

        run = await api.until(lambda run: run["reason"])
        assert (run["status"], run["reason"]["code"]) == ("running", "database_full")
        assert "disk is full" in run["reason"]["message"]
        problem = await readiness()
        assert (problem["status"], problem["code"]) == (503, "database_full")
        refused = await working.http.post("/v1/files", files={"file": ("a.txt", os.urandom(50_000))})
        assert (refused.status_code, refused.json()["code"]) == (503, "database_full")

        give_room()
        assert (await api.rests("succeeded"))["reason"] is None
        await eventually(is_ready)
    assert len(outside.asked) == 3


async def test_a_full_disk_shows_in_another_process_and_loses_nothing(small_disk, outside):
    url, folder = small_disk
    await shows_until_there_is_room(url, outside, lambda: fill(folder), (folder / "filler").unlink)


async def test_so_does_its_error_where_no_file_system_can_be_mounted(database, outside):
    refuse = """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER refuse BEFORE INSERT ON calls FOR EACH ROW EXECUTE FUNCTION refuse();
        CREATE TRIGGER refuse BEFORE INSERT ON blobs FOR EACH ROW EXECUTE FUNCTION refuse()"""
    await shows_until_there_is_room(
        database, outside, lambda: sql(database, refuse), lambda: sql(database, "DROP FUNCTION refuse CASCADE")
    )


@pytest.mark.parametrize("can_connect", [True, False])
async def test_doctor_finds_a_full_disk_while_nothing_else_writes(processes, small_disk, can_connect):
    url, folder = small_disk
    if can_connect:
        sql(url, "SELECT 1")  # a database's first connection writes a file
    fill(folder)
    doctor = await processes.command("doctor", expect=1, database_url=url)
    assert "FIX  database: The database's disk is full" in doctor.stdout
