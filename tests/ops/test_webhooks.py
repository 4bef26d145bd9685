import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from standardwebhooks import Webhook, WebhookVerificationError

from perdure.app.ops import webhooks
from perdure.core.control.access import Principal, create_key
from perdure.core.spec.errors import Invalid
from perdure.core.spec.settings import Settings
from perdure.core.store import runs
from perdure.core.store.moves import run_moves
from support.api import eventually
from support.jobs import EXTRACT, granted, job, post
from support.outside import Outside, never
from support.site import sql

SECRET = "whsec_" + base64.b64encode(b"a fictional key of thirty-two b.").decode()


def told(receiver, count=1, **more):
    return job(count, **{"webhook_url": f"{receiver.url}/told"} | more)


def outbox(database):
    return sql(database, "SELECT * FROM outbox")


async def test_an_approval_and_the_end_of_its_run_arrive_signed(operate, outside, database):
    verified = []

    async def verify(request):
        verified.append(Webhook(SECRET).verify(await request.read(), dict(request.headers)))
        return web.Response(text="thanks")

    async with RawTestServer(verify) as receiver:
        api = await operate(webhook_secret=SECRET)
        more = {"tools": granted("always"), "webhook_url": str(receiver.make_url("/")), "metadata": {"für": "Zoë"}}
        await api.finish(job(1, EXTRACT, post(outside), **more), "waiting")
        (approval,) = await api.pending()
        await eventually(lambda: verified)
        await api.decide(approval, "approve")
        await api.rests("succeeded")
        await eventually(lambda: not outbox(database))

    about = {"thread_id": "job", "revision": 1, "workspace": "default", "metadata": {"für": "Zoë"}}
    assert [(each["type"], each["data"]) for each in verified] == [
        ("approval.requested", about | {"id": approval["id"], "kind": "tool", "step": "post", "key": "n0"}),
        ("run.succeeded", about | {"status": "succeeded", "reason": None}),
    ]


async def test_a_webhook_is_stored_with_the_end_of_its_run_or_not_at_all(launch, outside, database):
    api = await launch(worker=False, webhook_secret=SECRET)
    await api.start(told(outside))
    await api.start(job(1, thread_id="untold"))
    async with api.services.db.connection() as conn, conn.transaction(force_rollback=True):
        await run_moves.move(conn, (await runs.find(conn, "default", "job")).id, "cancelled")
    assert outbox(database) == []

    for thread in ("job", "job", "untold"):
        await api.control("cancel", thread=thread)
    await api.ok("DELETE", "/v1/runs/job")
    async with webhooks.sending_webhooks(api.services):
        await eventually(lambda: not outbox(database))
    assert [each.body["type"] for each in outside.received] == ["run.cancelled"]


async def test_every_try_has_the_same_id_and_body(operate, outside, database):
    outside.receiver = lambda _: web.Response(status=503) if len(outside.received) < 3 else None
    await (await operate(webhook_secret=SECRET)).finish(told(outside))
    await eventually(lambda: not outbox(database))
    first, *later = [(each.headers["webhook-id"], each.body) for each in outside.received]
    assert later == [first, first]


async def test_tries_go_on_for_about_a_day(operate, outside, database, monkeypatch):
    waits, postpone = [], webhooks.outbox.postpone

    async def skip_the_wait(conn, webhook_id, seconds):
        waits.append(seconds)
        await postpone(conn, webhook_id, 0)

    monkeypatch.setattr(webhooks.outbox, "postpone", skip_the_wait)
    outside.receiver = lambda _: web.Response(status=500)
    await (await operate(webhook_secret=SECRET, backoff_seconds=Settings().backoff_seconds)).finish(told(outside))
    await eventually(lambda: not outbox(database))
    assert waits[:3] == [5, 10, 20] and 24 <= sum(waits) / 3600 < 25
    assert len(outside.received) == len(waits) + 1


async def test_a_receiver_that_is_gone_is_not_tried_again(operate, outside, database):
    outside.receiver = lambda _: web.Response(status=410)
    await (await operate(webhook_secret=SECRET)).finish(told(outside))
    await eventually(lambda: not outbox(database))
    assert len(outside.received) == 1


async def test_a_silent_receiver_holds_up_neither_runs_nor_other_receivers(operate, outside, database):
    async with Outside() as silent:
        silent.receiver = never
        api = await operate(webhook_secret=SECRET)
        asking = job(webhooks.LANES + 4, EXTRACT, post(outside), tools=granted("always"), webhook_url=silent.url)
        await api.finish(asking, "waiting")
        await silent.until(lambda: len(silent.received) == webhooks.LANES)
        await api.finish(told(outside, thread_id="other"))
        await outside.until(lambda: outside.received)
        assert len(silent.received) == webhooks.LANES


async def test_a_try_ends_at_its_deadline(operate, outside, database, monkeypatch):
    monkeypatch.setattr(webhooks, "DEADLINE_SECONDS", 0.3)
    outside.receiver = lambda _: never() if len(outside.received) == 1 else None
    await (await operate(webhook_secret=SECRET)).finish(told(outside))
    await eventually(lambda: not outbox(database))
    assert len(outside.received) > 1


async def test_another_worker_sends_what_a_lost_one_had_claimed(launch, outside, database):
    api = await launch(webhook_secret=SECRET)
    outside.receiver = never
    async with webhooks.sending_webhooks(api.services):
        await api.finish(told(outside))
        await outside.until(lambda: outside.received)
    outside.receiver = None
    sql(database, "UPDATE outbox SET due_at = due_at - make_interval(secs => %s)", 2 * webhooks.DEADLINE_SECONDS)
    async with webhooks.sending_webhooks(api.services):
        await eventually(lambda: not outbox(database))
    first, second = outside.received
    assert first.headers["webhook-id"] == second.headers["webhook-id"]


async def test_two_workers_send_each_webhook_once(operate, outside, database):
    api, _ = await operate(webhook_secret=SECRET), await operate(webhook_secret=SECRET)
    await api.finish(job(30, EXTRACT, post(outside), tools=granted("always"), webhook_url=outside.url), "waiting")
    await eventually(lambda: not outbox(database))
    assert sorted(each.body["data"]["id"] for each in outside.received) == [each["id"] for each in await api.pending()]


async def test_a_receiver_that_has_left_the_allow_list_gets_nothing(launch, operate, outside, database):
    await (await launch(webhook_secret=SECRET)).finish(told(outside))
    await operate(webhook_secret=SECRET, http_allow="")
    await eventually(lambda: outbox(database)[0]["tries"] > 1)
    assert outside.received == []


async def test_the_sender_of_one_run_sends_its_last_webhook_on_leaving_and_no_other(launch, outside, database):
    api = await launch(worker=False, webhook_secret=SECRET, poll_seconds=600)
    for thread in ("other", "job"):
        await api.start(told(outside, thread_id=thread))
    await api.control("cancel", thread="other")
    async with webhooks.sending_webhooks(api.services, (await api.services.db.read(runs.find, "default", "job")).id):
        await api.control("cancel")
    assert [each.body["data"]["thread_id"] for each in outside.received] == ["job"]


@pytest.mark.parametrize(
    "secret", ["hunter2", SECRET[6:], "whsec_", "whsec_c2hvcnQ=", SECRET + "é", "whsec_" + "?" * 44]
)
def test_a_secret_in_the_wrong_form_is_refused_with_the_way_to_make_one(secret):
    with pytest.raises(Invalid, match="openssl rand"):
        webhooks.signers_of(Settings(webhook_secret=secret))


async def test_a_workspace_is_signed_for_with_its_own_secret_and_no_other(operate, database):
    of_sales, arrived = "whsec_" + base64.b64encode(b"another fictional key, of sales.").decode(), []

    async def keep(request):
        arrived.append((await request.read(), dict(request.headers)))
        return web.Response()

    async with RawTestServer(keep) as receiver:
        api, answers = await operate(webhook_secret=SECRET, webhook_secrets={"sales": of_sales}), {}
        for workspace in ("sales", "interns"):
            key = await api.services.db.write(create_key, Principal("ann", workspace))
            whole = job(1, webhook_url=str(receiver.make_url("/")))
            answers[workspace] = await api.http.post("/v1/runs", json=whole, headers={"x-api-key": key})
        await eventually(lambda: arrived)
    assert answers["interns"].status_code == 422 and "webhook_secrets.interns" in answers["interns"].text
    assert Webhook(of_sales).verify(*arrived[0])["data"]["workspace"] == "sales"
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(*arrived[0])
    with pytest.raises(Invalid, match="Give each its own"):
        webhooks.signers_of(Settings(webhook_secret=SECRET, webhook_secrets={"sales": SECRET}))


async def test_a_redirect_is_a_failure_and_retry_after_is_heeded(operate, outside, database):
    outside.receiver = lambda _: web.Response(status=307, headers={"Location": "/elsewhere", "Retry-After": "7200"})
    await (await operate(webhook_secret=SECRET)).finish(told(outside))
    await eventually(lambda: sql(database, "SELECT 1 FROM outbox WHERE due_at > now() + interval '119 minutes'"))
    assert [each.path for each in outside.received] == ["/told"]
