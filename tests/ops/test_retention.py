from perdure.app.ops.chores import delete_expired
from perdure.core.store import files
from support.api import eventually
from support.jobs import EXTRACT, SAVE, job
from support.site import sql


def over(file_id, thread, **more):
    return job(0, EXTRACT, SAVE, thread_id=thread, inputs={"notes": {"files": [file_id]}}, **more)


def age(database, days):
    sql(database, "UPDATE runs SET ended_at = ended_at - make_interval(days => %s)", days)
    sql(database, "UPDATE files SET created_at = created_at - make_interval(days => %s)", days)


def kept(database, column, table):
    return sorted(row[column] for row in sql(database, f"SELECT {column} FROM {table}"))


async def upload(api, name):
    return await api.upload(name, f"The fictional note {name}.".encode())


async def test_old_ended_runs_and_old_unused_uploads_go_and_the_rest_stays(launch, operate, database):
    api = await launch()
    await api.finish(over(await upload(api, "old.txt"), "old"))
    await api.finish(over(await upload(api, "waiting.txt"), "waiting", approve_plan=True), "waiting")
    await upload(api, "forgotten.txt")
    age(database, 2)
    await api.finish(over(await upload(api, "recent.txt"), "recent"))
    await upload(api, "fresh.txt")
    age(database, 29)

    await operate(retention_days=30)
    await eventually(lambda: "forgotten.txt" not in kept(database, "name", "files"))
    assert kept(database, "thread_id", "runs") == ["recent", "waiting"]
    assert kept(database, "name", "files") == ["fresh.txt", "recent.txt", "waiting.txt"]
    assert kept(database, "hash", "blobs") == sorted(
        kept(database, "blob", "files") + kept(database, "blob", "artifacts")
    )


async def test_nothing_is_deleted_by_default(api, database):
    await api.finish(job(1))
    await upload(api, "unused.txt")
    age(database, 10_000)
    await delete_expired(api.services)
    assert (kept(database, "thread_id", "runs"), kept(database, "name", "files")) == (["job"], ["unused.txt"])


async def test_an_upload_stays_as_long_as_a_schedule_names_it(launch, database):
    api = await launch(retention_days=1)
    file_id = await upload(api, "standing.txt")
    await api.ok("POST", "/v1/schedules", {"name": "yearly", "cron": "@yearly", "job": over(file_id, None)})
    await api.finish(over(file_id, "job"))
    await api.ok("DELETE", "/v1/runs/job")
    age(database, 2)
    await delete_expired(api.services)
    await api.finish(over(file_id, "job"))

    await api.ok("DELETE", "/v1/schedules/yearly")
    age(database, 2)
    await delete_expired(api.services)
    assert kept(database, "hash", "blobs") == []


async def test_an_upload_that_a_start_has_just_taken_is_not_removed(launch):
    api = await launch(worker=False)
    db, file_id = api.services.db, await upload(api, "taken.txt")
    async with db.transaction() as starting:
        await files.uploads(starting, "default", [file_id])
        assert await db.write(files.remove_unused, [file_id]) == []
    assert len(await db.write(files.remove_unused, [file_id])) == 1
