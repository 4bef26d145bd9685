"""What a grant allows, and how an action leaves the engine."""

import asyncio
import email
import json
import time
from email import policy

import pytest
from aiosmtpd.smtp import SMTP
from yarl import URL

from support.acting import correct, replans, send, sending, the_question
from support.jobs import EXTRACT, SAVE, granted, job
from support.outside import Outside, call_tool


def agent(outside):
    """A step whose model chooses to post once."""
    outside.script = lambda asked: (
        call_tool("finish", text="Sent.")
        if asked.body["messages"][-1]["role"] == "tool"
        else call_tool("http_request", method="POST", url=outside.url, json={})
    )
    return {"id": "agent", "action": "Report it.", "strategy": "react", "tools": ["http_request"]}


@pytest.mark.parametrize(
    ("approval", "step", "asks"),
    [("always", send, True), ("never", send, False), ("never", agent, True), ("unattended", agent, False)],
)
async def test_the_approval_level_says_whose_actions_ask(api, outside, approval, step, asks):
    await api.finish(job(1, step(outside), tools=granted(approval)), "waiting" if asks else "succeeded")
    assert len(outside.actions) == (0 if asks else 1)
    assert [action["allowed_by"] for action in await api.list("actions")] == ([] if asks else [f"grant:{approval}"])


@pytest.mark.parametrize("approve_plan", [False, True])
async def test_never_covers_a_tool_step_of_a_model_only_once_a_person_has_approved_it(api, outside, approve_plan):
    outside.script = replans(send(outside))
    await api.start(job(1, tools=granted("never"), approve_plan=approve_plan))
    if approve_plan:
        await api.decide(await the_question(api, "plan"), "approve")
    await api.rests("succeeded")

    await api.control("replan", {"instruction": "Report each note."})
    await api.decide(await the_question(api, "plan" if approve_plan else "tool"), "approve")
    await api.rests("succeeded")

    assert [action["allowed_by"] == "grant:never" for action in await api.list("actions")] == [approve_plan]


async def test_a_grant_asks_by_default_but_not_before_a_read_and_a_tool_without_one_is_refused(api, outside):
    work = job(1, send(outside), send(outside, id="look", args={"url": outside.url}))
    assert (await api.http.post("/v1/runs", json=work)).status_code == 422

    await api.start(work | {"tools": {"http_request": None}})

    assert (await the_question(api, "tool"))["step"] == "post"
    assert [received.method for received in outside.received] == ["GET"]


async def test_allow_narrows_the_hosts_before_anybody_is_asked(api, outside):
    async with Outside() as allowed:
        await api.finish(sending(outside, approval="always", allow=[allowed.url.removeprefix("http://")]), "partial")

    assert [item["error"]["code"] for item in await api.list("items")] == ["host_not_allowed"]
    assert outside.received == await api.list("approvals") == []


async def test_rpm_spaces_the_actions(api, outside):
    started = time.monotonic()
    await api.finish(sending(outside, 5, rpm=200))
    assert len(outside.actions) == 5
    assert time.monotonic() - started >= 4 * 0.3


async def test_a_credential_goes_only_to_its_hosts_and_into_no_record(launch, outside):
    secret = "a-secret-of-the-crm"
    api = await launch(credentials={"crm": {"secret": secret, "hosts": [outside.url.removeprefix("http://")]}})
    outside.receiver = lambda received: {"echo": received.headers["Authorization"]}

    async with Outside() as other:
        await api.finish(job(1, send(outside), send(other, id="elsewhere"), tools=granted(credential="crm")))

    assert outside.actions[0].headers["Authorization"] == f"Bearer {secret}"
    assert "Authorization" not in other.actions[0].headers
    records = json.dumps([await api.list(what) for what in ("items", "calls", "actions", "history")])
    assert "Bearer [secret]" in records
    assert secret not in records


async def test_a_200_with_an_error_in_its_body_fails_a_check_and_is_not_sent_again(api, outside):
    outside.receiver = lambda _: {"ok": False, "error": "No such account"}
    await api.finish(sending(outside, step={"checks": ["output.body.ok"]}), "partial")
    await api.control("retry")
    await api.rests("partial")

    (item,) = await api.list("items")
    assert item["error"]["code"] == "check_failed"
    assert "No such account" in item["error"]["message"]
    assert len(outside.actions) == 1


async def test_a_value_stays_a_value_in_a_url_and_a_body(api, outside):
    value = "../admin?all=1&x=#{{ 6 * 7 }}"
    args = {"method": "POST", "url": outside.url + "/people/{{ item }}/notes?q={{ item }}", "json": ["{{ item }}"]}

    await api.finish(sending(outside, step={"args": args}) | {"inputs": {"notes": {"items": [value]}}})

    (action,) = outside.actions
    url = URL(action.path, encoded=True)
    assert (url.parts, dict(url.query), action.body) == (("/", "people", value, "notes"), {"q": value}, [value])


async def test_the_audit_shows_what_was_sent_who_allowed_it_and_what_came_of_it(api, outside):
    await api.start(sending(outside, approval="always"))
    edited = send(outside)["args"] | {"json": {"key": "edited"}}
    await api.decide(await the_question(api, "tool"), "edit", args=edited)
    await api.rests("succeeded")

    ((action,), (approval,)) = await api.list("actions"), await api.list("approvals")

    expected = {
        "idempotency_key": outside.actions[0].key,
        "step": "post",
        "key": "n0",
        "tool": "http_request",
        "args": edited,
        "status": "done",
        "tries": 1,
        "result": {"status": 200, "body": {"ok": True}},
        "allowed_by": approval["decided_by"],
        "settled_by": "receiver",
    }
    assert {name: action[name] for name in expected} == expected


class PostOffice:
    def __init__(self):
        self.mails, self.hangs_up = [], False

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=policy.default))
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@pytest.fixture
async def office():
    office = PostOffice()
    server = await asyncio.get_running_loop().create_server(lambda: SMTP(office, hostname="mail.test"), "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    office.smtp = {"host": "127.0.0.1", "port": port, "sender": "runs@example.com", "security": "none"}
    yield office
    server.close()


async def test_a_mail_is_approved_sent_with_its_artifact_and_in_doubt_if_unconfirmed(launch, office):
    api = await launch(smtp=office.smtp)
    args = {"to": "ada@example.com", "subject": "Notes", "body": "Attached.", "attachments": ["notes.csv"]}
    mail = {"id": "mail", "action": "Mail it.", "strategy": "tool", "tool": "send_email", "depends_on": ["save"]}
    await api.start(job(2, EXTRACT, SAVE, mail | {"args": args}, tools={"send_email": {"allow": ["example.com"]}}))
    question = await the_question(api, "tool")
    assert (question["request"]["args"], office.mails) == (args, [])

    office.hangs_up = True
    await api.decide(question, "approve")
    doubt = await the_question(api, "in_doubt")
    office.hangs_up = False
    await api.decide(doubt, "redo")
    await api.rests("succeeded")
    await api.control("fork", {"thread_id": "fork"})
    await api.rests("succeeded", "fork")

    first, second = office.mails
    assert first["Message-ID"] == second["Message-ID"]
    assert "answer 1" in next(second.iter_attachments()).get_content()

    await correct(api, "n1", "oak")  # the same arguments now name another table
    again = await the_question(api, "tool")
    assert (again["request"]["already_done"]["args"], len(office.mails)) == (args, 2)
    await api.decide(again, "approve")
    await api.rests("succeeded")
    assert "oak" in next(office.mails[2].iter_attachments()).get_content()


async def test_an_approval_does_not_cover_an_attachment_that_has_changed_since(launch, office, outside):
    api = await launch(smtp=office.smtp)
    save = {"id": "save", "action": "Save.", "for_each": "extract", "strategy": "tool", "tool": "write_file"}
    save["args"] = {"name": "note.txt", "content": "{{ item.about }}"}
    args = {"to": "ada@example.com", "subject": "Notes", "body": "Attached.", "attachments": ["note.txt"]}
    mail = {"id": "mail", "action": "Mail it.", "strategy": "tool", "tool": "send_email", "args": args}
    await api.start(job(1, EXTRACT, save, mail | {"depends_on": ["save"]}, tools={"send_email": {}}))
    first = await the_question(api, "tool")
    await api.control("pause")
    await api.decide(first, "approve")
    await correct(api, "n0", "oak")
    await api.control("resume")

    second = await the_question(api, "tool")
    assert second["id"] != first["id"] and office.mails == []
    await api.decide(second, "approve")
    await api.rests("succeeded")
    assert next(office.mails[0].iter_attachments()).get_content() == "oak"
