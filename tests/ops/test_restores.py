"""A restored database acts no more until a person has said what may go on. A restarted one just goes on."""

import shutil
import subprocess

import psutil

from perdure.app.local.postgres import ensure_postgres, find_binaries, stop_postgres
from perdure.core.store import origin
from perdure.core.store.database import Database
from perdure.core.store.schema import migrate
from support.jobs import EXTRACT, granted, job, post
from support.scratch import scratch_postgres
from support.site import Processes, in_process, quick_settings, sql


async def test_what_a_restored_dump_would_send_is_in_doubt_until_the_restore_is_accepted(
    api, database, new_database, outside, tmp_path
):
    gate = {"id": "gate", "action": "Wait.", "strategy": "tool", "tool": "wait", "args": {"signal": "go"}}
    whole = job(3, EXTRACT, gate, post(outside, depends_on=["gate"]), tools=granted("unattended", idempotent=True))
    await api.finish(whole, "waiting")
    tools, dump, restored = find_binaries(tmp_path), tmp_path / "dump", new_database("template0")
    subprocess.run([tools / "pg_dump", "-Fc", "--schema=perdure", "--file", dump, database], check=True)
    subprocess.run([tools / "pg_restore", "--no-owner", "--dbname", restored, dump], check=True)
    await api.control("signals", {"name": "go"})
    await api.rests("succeeded")
    assert len(outside.actions) == 3
    outside.received.clear()

    async with in_process(settings := quick_settings(restored, outside)) as again:
        await again.control("signals", {"name": "go"})
        await again.until(lambda run: run["status"] == "waiting" and not run["reason"])
        asked = {each["key"]: each for each in await again.pending()}
        assert [(each["kind"], "restored" in each["request"]["cause"]) for each in asked.values()] == [
            ("in_doubt", True)
        ] * 3
        assert outside.actions == []
        for key, decision in (("n0", "done"), ("n1", "redo"), ("n2", "done")):
            await again.decide(asked[key], decision)
        await again.rests("succeeded")
        assert [action.body["key"] for action in outside.actions] == ["n1"]

        # A schedule or a script may start again what has run since the backup.
        await again.finish(job(1, EXTRACT, post(outside), tools=granted(), thread_id="new"), "waiting")
        accepted = await Processes(settings, tmp_path).command("db", "accept-restore")
        assert "Accepted" in accepted.stdout + accepted.stderr
        await again.finish(job(1, EXTRACT, post(outside), tools=granted(), thread_id="later"))
        assert len(outside.actions) == 2 and len(await again.pending("new")) == 1


async def test_a_copy_of_the_files_and_a_recovery_are_noticed_and_a_restart_and_a_crash_are_not():
    async def is_restored(home, user="perdure"):
        async with Database(ensure_postgres(home).replace("//perdure@", f"//{user}@")) as db:
            return await db.read(origin.accept_restore)

    with scratch_postgres() as (home, url):
        data = home / "postgres" / "data"
        migrate(url)
        sql(url, "CREATE ROLE plain LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
        assert not await is_restored(home, "plain") and not await is_restored(home)
        psutil.Process(int((data / "postmaster.pid").read_text().split()[0])).kill()
        assert not await is_restored(home)
        stop_postgres(home)
        assert not await is_restored(home) and not await is_restored(home, "plain")

        stop_postgres(home)
        subprocess.run(["cp", "-a", data, data.with_name("copy")], check=True)
        shutil.rmtree(data)
        data.with_name("copy").rename(data)
        assert await is_restored(home) and not await is_restored(home)

        stop_postgres(home)
        (data / "recovery.signal").touch()
        with (data / "postgresql.auto.conf").open("a") as settings:
            settings.write("restore_command = 'false'\nhot_standby = off\n")
        assert await is_restored(home, "plain")
