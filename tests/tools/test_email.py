import asyncio
import email
from email import policy

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from perdure.core.spec.errors import Failure
from perdure.core.spec.tools import NotDone
from perdure.core.tools.email import SEND_EMAIL

MAIL = {"to": "ada@example.com", "subject": "Figures", "body": "Attached."}


class PostOffice:
    def __init__(self):
        self.envelopes, self.logins = [], []
        self.hang_up_at, self.hung_up = None, False
        self.data_answer = "250 OK"

    def reach(self, stage, server):
        if stage == self.hang_up_at:
            self.hung_up = True
            server.transport.abort()

    def log_in(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login, given.password))
        return AuthResult(success=given.password == b"right", handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.reach("RCPT", server)
        if refusal := {"nobody": "550 No such user", "busy": "450 Try later"}.get(address.split("@")[0]):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        self.reach("DATA", server)
        return self.data_answer

    async def handle_QUIT(self, server, session, envelope):
        self.reach("QUIT", server)
        return "221 Bye"


@pytest.fixture
async def office():
    office = PostOffice()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(office, hostname="mail.test", authenticator=office.log_in, auth_require_tls=False), "127.0.0.1", 0
    )
    office.port = server.sockets[0].getsockname()[1]
    yield office
    server.close()


@pytest.fixture
def send(use, office):
    def send(args=None, smtp=None, **options):
        server = {"host": "127.0.0.1", "port": office.port, "sender": "Jobs <jobs@example.org>", "security": "none"}
        return use(SEND_EMAIL, MAIL | (args or {}), smtp=server | (smtp or {}), **options)

    return send


async def test_a_mail_arrives_whole(send, office):
    args = {
        "to": '"Løve, Ada" <ada@example.com>, bo@example.com',
        "cc": ["cy@example.com"],
        "subject": "Größe " * 30 + "📈",
        "body": "Één\n.\nBcc: eve@example.com\n",
        "attachments": ["out/größe.csv"],
    }
    result = await send(args, artifacts={"out/größe.csv": b"a\n\xff"})
    (envelope,) = office.envelopes
    mail = email.message_from_bytes(envelope.content, policy=policy.default)
    assert envelope.rcpt_tos == result["accepted"] == ["ada@example.com", "bo@example.com", "cy@example.com"]
    assert (mail["Subject"], mail["Message-ID"], mail["Bcc"]) == (args["subject"], result["message_id"], None)
    assert [address.display_name for address in mail["To"].addresses] == ["Løve, Ada", ""]
    assert mail.get_body().get_content().splitlines() == args["body"].splitlines()
    (attachment,) = mail.iter_attachments()
    assert (attachment.get_filename(), attachment.get_payload(decode=True)) == ("größe.csv", b"a\n\xff")


async def test_the_message_id_follows_the_key(send):
    first, again, other = [(await send(key=key))["message_id"] for key in ("a", "a", "b")]
    assert first == again != other


@pytest.mark.parametrize(
    "args",
    [
        {"subject": "Hi\r\nBcc: eve@example.com"},
        {"subject": "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?="},
        {"to": "ada@example.com\nBcc: eve@example.com"},
        {"to": "eve%evil.test@example.com"},
        {"to": "ada"},
        {"to": "(" * 5000},
        {"to": "a:" * 4000},
        {"to": []},
        {"cc": ['"eve@evil.test"@example.com']},
        {"attachments": ["missing.csv"]},
    ],
)
async def test_a_bad_mail_is_not_sent(send, office, args):
    with pytest.raises(NotDone) as refused:
        await send(args)
    assert (refused.value.final, office.envelopes) == (True, [])


async def test_a_grant_narrows_recipients(send, office):
    grant = {"allow": ["Example.com", "bo@example.net", "*.example.org"]}
    await send({"cc": ["BO@example.net", "cy@mail.example.org"]}, grant=grant)
    for outsider in ("eve@example.net", "eve@badexample.com", '"ada@example.com" <eve@evil.test>'):
        with pytest.raises(NotDone) as refused:
            await send({"cc": outsider}, grant=grant)
        assert refused.value.code == "recipient_not_allowed"
    assert len(office.envelopes) == 1


async def test_recipients_refused_in_part_are_reported(send):
    result = await send({"cc": "nobody@example.com"})
    assert (result["accepted"], result["refused"]) == (["ada@example.com"], {"nobody@example.com": "550 No such user"})


@pytest.mark.parametrize(
    ("to", "data_answer", "final"),
    [("nobody", "250 OK", True), ("busy", "250 OK", False), ("ada", "554 Spam", True), ("ada", "451 Later", False)],
)
async def test_a_refusal_was_not_done(send, office, to, data_answer, final):
    office.data_answer = data_answer
    with pytest.raises(NotDone) as refused:
        await send({"to": f"{to}@example.com"})
    assert (refused.value.code, refused.value.final) == ("mail_refused", final)


@pytest.mark.parametrize(("stage", "outcome"), [("RCPT", NotDone), ("DATA", Failure), ("QUIT", dict)])
async def test_a_break_is_in_doubt_only_after_the_mail_is_handed_over(send, office, stage, outcome):
    office.hang_up_at = stage
    (result,) = await asyncio.gather(send(), return_exceptions=True)
    assert (type(result), office.hung_up) == (outcome, True)


async def test_a_server_that_is_down_or_silent_got_nothing(send, closed_port, site):
    for port in (closed_port, site.port):  # a web server never greets
        with pytest.raises(NotDone) as refused:
            await send(smtp={"port": port}, tool_timeout=0.4)
        assert (refused.value.code, refused.value.final) == ("unreachable", False)


async def test_a_password_is_used_but_never_without_the_tls_asked_for(send, office):
    with pytest.raises(NotDone, match="STARTTLS"):
        await send(smtp={"username": "jobs", "password": "right", "security": "starttls"})
    assert office.logins == []
    with pytest.raises(NotDone, match="535"):
        await send(smtp={"username": "jobs", "password": "wrong"})
    await send(smtp={"username": "jobs", "password": "right"})
    assert (office.logins[-1], len(office.envelopes)) == ((b"jobs", b"right"), 1)


async def test_the_missing_setting_is_named(use):
    with pytest.raises(NotDone, match=r"\[smtp\]"):
        await use(SEND_EMAIL, MAIL)
