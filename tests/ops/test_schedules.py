import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perdure.app.ops.chores import start_schedules
from perdure.core.control import submissions
from perdure.core.control.access import Principal, create_key
from perdure.core.control.schedules import next_time
from support.api import eventually
from support.jobs import EXTRACT, job
from support.site import sql


def schedule(name="digest", cron="0 7 1 1 *", time_zone="Europe/Berlin", **more):
    return {"name": name, "cron": cron, "time_zone": time_zone, "job": job(2, thread_id=None) | more}


def make_due(database, since="2020-01-01 06:00Z"):
    sql(database, "UPDATE schedules SET next_at = %s", since)


async def threads(api):
    return [run["thread_id"] for run in (await api.ok("GET", "/v1/runs"))["data"]]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 7 * * *", "2027-03-27", ["27 07:00+0100", "28 07:00+0200", "29 07:00+0200"]),
        ("30 2 * * *", "2027-03-27", ["27 02:30+0100", "28 03:00+0200", "29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30", ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]),
        ("30 * * * *", "2027-10-31 02:00", ["31 02:30+0200", "31 02:30+0100", "31 03:30+0100"]),
        ("30 * * * *", "2027-03-28 01:00", ["28 01:30+0100", "28 03:30+0200", "28 04:30+0200"]),
        ("@daily", "2027-10-30 12:00", ["31 00:00+0200", "01 00:00+0100", "02 00:00+0100"]),
    ],
)
def test_due_times_follow_the_local_clock_across_its_changes(cron, start, expected):
    zone = ZoneInfo("Europe/Berlin")
    time, times = datetime.fromisoformat(start).replace(tzinfo=zone), []
    for _ in expected:
        time = next_time(cron, zone.key, time + timedelta(seconds=1))
        times.append(f"{time.astimezone(zone):%d %H:%M%z}")
    assert times == expected


async def test_a_worker_starts_a_due_schedule_and_its_run_ends(operate, database):
    api = await operate()
    made = await api.ok("POST", "/v1/schedules", schedule())
    assert made["next_at"].endswith("-01-01T06:00:00Z") and await threads(api) == []
    make_due(database)
    (thread,) = await eventually(lambda: threads(api))
    run = await api.rests("succeeded", thread)
    assert (thread, run["created_by"], run["inputs"]) == ("digest-20200101T0600Z", "schedule:digest", {"notes": 2})
    after = await api.ok("GET", "/v1/schedules/digest")
    assert (after["last_thread_id"], after["last_error"], after["next_at"]) == (thread, None, made["next_at"])


async def test_an_old_run_that_cannot_be_deleted_keeps_no_schedule_from_starting(launch, database, monkeypatch):
    async def refuse(_):
        raise RuntimeError("It cannot be deleted.")

    api = await launch(worker=False)
    await api.ok("POST", "/v1/schedules", schedule())
    make_due(database)
    monkeypatch.setattr("perdure.core.store.retention.lock_surplus_run", refuse)
    await start_schedules(api.services)
    assert await threads(api) == ["digest-20200101T0600Z"]


async def test_many_workers_start_one_run_for_all_the_times_that_were_missed(launch, database):
    api = await launch(worker=False)
    for name in "abc":
        await api.ok("POST", "/v1/schedules", schedule(name))
    make_due(database)
    await asyncio.gather(*(start_schedules(api.services) for _ in range(6)))
    assert sorted(await threads(api)) == [f"{name}-20200101T0600Z" for name in "abc"]


async def test_a_worker_lost_in_the_middle_of_a_start_leaves_the_schedule_due(launch, database, monkeypatch):
    api = await launch(worker=False)
    await api.ok("POST", "/v1/schedules", schedule())
    make_due(database)
    start = submissions.start

    async def start_and_stop(*arguments):
        await start(*arguments)
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(submissions, "start", start_and_stop)
        await start_schedules(api.services)
    assert await threads(api) == []
    await start_schedules(api.services)
    assert await threads(api) == ["digest-20200101T0600Z"]


async def test_a_failure_to_start_is_recorded_and_stops_no_other_schedule(launch, database):
    api, without_model = await launch(worker=False), await launch(worker=False, model=None)
    await api.ok("POST", "/v1/schedules", schedule("broken"))
    await api.ok("POST", "/v1/schedules", schedule("sound", model="gpt-4o-mini"))
    make_due(database)
    await start_schedules(without_model.services)
    broken, sound = (await api.ok("GET", "/v1/schedules"))["data"]
    assert "No model is configured" in broken["last_error"] and broken["last_thread_id"] is None
    assert datetime.fromisoformat(broken["next_at"]) > datetime.now(UTC)
    assert await threads(api) == [sound["last_thread_id"]]
    assert 'perdure_failing_schedules{workspace="default"} 1.0' in (await api.http.get("/metrics")).text

    make_due(database, "2021-01-01 06:00Z")
    await start_schedules(api.services)
    assert (await api.ok("GET", "/v1/schedules/broken"))["last_error"] is None


async def test_a_bad_schedule_is_refused_with_its_cause_and_leaves_nothing(launch, database):
    api = await launch(worker=False)
    causes = {
        "time_zone": [schedule(time_zone=zone) for zone in ("Mars/Olympus", "", "../UTC", "Europe", "zone.tab")],
        "cron": [schedule(cron=line) for line in ("daily", "", "61 * * * *", "0 0 30 2 *", "* * * * * *", "R * * * *")],
        "thread_id": [schedule(thread_id="fixed")],
        "no uploaded file": [schedule(inputs={"notes": {"files": ["file_unknown"]}})],
        "nowhere": [schedule(plan={"steps": [EXTRACT | {"for_each": "nowhere"}]})],
    }
    for cause, bodies in causes.items():
        for body in bodies:
            response = await api.http.post("/v1/schedules", json=body)
            assert response.status_code == 422 and cause in response.json()["detail"], (body, response.text)
    assert sql(database, "SELECT id FROM schedules UNION SELECT id FROM runs") == []


async def test_the_same_schedule_again_is_harmless_and_a_different_one_is_a_conflict(launch):
    api = await launch(worker=False)
    bodies = [schedule(), schedule(), schedule(cron="@daily")]
    assert [(await api.http.post("/v1/schedules", json=body)).status_code for body in bodies] == [201, 200, 409]
    assert [(await api.http.delete("/v1/schedules/digest")).status_code for _ in range(2)] == [204, 404]


async def test_a_schedule_and_its_runs_belong_to_the_workspace_of_the_operator_who_made_it(launch, database):
    api = await launch(worker=False)
    owner, viewer, stranger = [
        {"x-api-key": await api.services.db.write(create_key, who)}
        for who in (Principal("o", "legal"), Principal("v", "legal", "viewer"), Principal("s", "sales"))
    ]
    assert (await api.http.post("/v1/schedules", json=schedule(), headers=viewer)).status_code == 403
    await api.ok("POST", "/v1/schedules", schedule(), headers=owner)
    assert (await api.http.delete("/v1/schedules/digest", headers=viewer)).status_code == 403
    assert (await api.http.delete("/v1/schedules/digest", headers=stranger)).status_code == 404
    make_due(database)
    await start_schedules(api.services)
    for path in ("/v1/schedules", "/v1/runs"):
        assert [len((await api.ok("GET", path, headers=key))["data"]) for key in (viewer, stranger)] == [1, 0]
