"""`send_email`. A mail is in doubt only if the connection breaks between handing it over and the server's answer."""

import asyncio
import hashlib
import mimetypes
import re
from contextlib import closing, suppress
from email import policy
from email.message import EmailMessage
from email.utils import formataddr, formatdate, getaddresses, parseaddr
from pathlib import PurePosixPath
from typing import Any

import aiosmtplib

from ..spec.errors import Failure, Refusal
from ..spec.job import Grant
from ..spec.jsons import Row, clip, digest
from ..spec.settings import Settings, Smtp
from ..spec.tools import Args, NotDone, Tool, ToolCall, arguments

MAX_RECIPIENTS = 100
MAX_ATTACHMENT_BYTES = 50_000_000
_QUIT_SECONDS = 1
# No quotes, % or !, with which an address at an allowed domain can be routed on to another.
_ADDRESS = re.compile(r"[\w.+'=/&#$~-]+@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
# An encoded word is decoded when a header is set, and may hold a line break.
_NOT_HEADER_TEXT = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]|=\?[^?]*\?[bq]\?", re.IGNORECASE)
_ADDRESS_LINE = {"type": "string", "maxLength": 10_000}
_ADDRESSES = _ADDRESS_LINE | {"type": ["string", "array"], "items": _ADDRESS_LINE, "maxItems": MAX_RECIPIENTS}

Mailbox = tuple[str, str]  # a name, perhaps empty, and an address


def _server(settings: Settings) -> Smtp:
    if settings.smtp is None:
        message = "send_email has no mail server. Add an [smtp] table with host and sender to perdure.toml."
        raise NotDone("not_configured", message, final=True)
    return settings.smtp


def _header_text(text: str, what: str) -> str:
    text = text.strip()
    if _NOT_HEADER_TEXT.search(text):
        raise NotDone("bad_header", f"{what} must be one line of plain text.", final=True)
    return text


def _mailboxes(args: Args, field: str) -> list[Mailbox]:
    given = args.get(field) or []
    mailboxes = []
    for text in [given] if isinstance(given, str) else given:
        found = []
        with suppress(RecursionError):  # comments and groups nest
            found = getaddresses([_header_text(text, f"An address in `{field}`")])
        if not found or not all(_ADDRESS.fullmatch(address) for _, address in found):
            message = f"{text[:200]!r} in `{field}` is not an address such as ada@example.com."
            raise NotDone("bad_address", message, final=True)
        mailboxes += [(_header_text(name, f"A name in `{field}`"), address) for name, address in found]
    return mailboxes


def _recipients(args: Args) -> list[str]:
    return list(dict.fromkeys(address for field in ("to", "cc") for _, address in _mailboxes(args, field)))


def _allows(pattern: str, address: str) -> bool:
    """`pattern` is an address, a domain (also as `@domain` or `*@domain`), `*.domain` or `*`."""
    domain = address.partition("@")[2]
    exact = pattern in ("*", address, domain, f"@{domain}", f"*@{domain}")
    return exact or (pattern.startswith("*.") and domain.endswith(pattern[1:]))


def _guard(args: Args, grant: Grant, settings: Settings) -> None:
    _server(settings)
    _header_text(args["subject"], "The subject")
    for name in args.get("attachments", []):
        _header_text(name, "An attachment's name")
    recipients = _recipients(args)
    if not 0 < len(recipients) <= MAX_RECIPIENTS:
        message = f"A mail goes to between 1 and {MAX_RECIPIENTS} addresses, not {len(recipients)}."
        raise NotDone("bad_address", message, final=True)
    for address in recipients:
        if grant.allow is not None and not any(_allows(pattern.lower(), address.lower()) for pattern in grant.allow):
            message = f"This job's grant allows mail only to {grant.allow}, not to {address}."
            raise NotDone("recipient_not_allowed", message, final=True)


async def _attachments(call: ToolCall) -> dict[str, bytes]:
    attachments: dict[str, bytes] = {}
    for name in call.args.get("attachments", []):
        try:
            attachments[name] = await call.data.artifact(name)
        except (Failure, Refusal) as error:
            raise NotDone("bad_attachment", f"{name} cannot be attached: {error}", final=True) from None
        if sum(map(len, attachments.values())) > MAX_ATTACHMENT_BYTES:
            message = f"The attachments are over {MAX_ATTACHMENT_BYTES:,} bytes together. Send fewer."
            raise NotDone("too_large", message, final=True)
    return attachments


def _hashed(attachments: dict[str, bytes]) -> str:
    return digest([hashlib.sha256(content).hexdigest() for content in attachments.values()])


async def _contents(call: ToolCall) -> str:
    return _hashed(await _attachments(call))


async def _preview(call: ToolCall) -> Row:
    """Each attachment's size and, where it is text, how it begins."""
    shown = []
    for name, content in (await _attachments(call)).items():
        is_text = (mimetypes.guess_type(name)[0] or "").startswith("text/")
        start = clip(content[:8000].decode("utf-8-sig", "replace"), 2000) if is_text else None
        shown.append({"name": name, "size": len(content), "start": start})
    return {"attachments": shown}


def _compose(args: Args, sender: str, message_id: str, attachments: dict[str, bytes]) -> bytes:
    mail = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    mail["From"] = sender
    for field in ("to", "cc"):
        if mailboxes := _mailboxes(args, field):
            mail[field.title()] = ", ".join(map(formataddr, mailboxes))
    mail["Subject"] = _header_text(args["subject"], "The subject")
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = message_id
    mail.set_content(args["body"])
    for name, content in attachments.items():
        main_type, sub_type = (mimetypes.guess_type(name)[0] or "application/octet-stream").split("/")
        filename = PurePosixPath(_header_text(name, "An attachment's name")).name
        mail.add_attachment(content, maintype=main_type, subtype=sub_type, filename=filename)
    return mail.as_bytes()


async def _open_envelope(smtp: aiosmtplib.SMTP, sender: str, recipients: list[str]) -> dict[str, str]:
    """The recipients that the server refused, with its reasons."""
    await smtp.connect()
    await smtp.mail(sender)
    refused: list[aiosmtplib.SMTPRecipientRefused] = []
    for address in recipients:
        try:
            await smtp.rcpt(address)
        except aiosmtplib.SMTPRecipientRefused as error:
            refused.append(error)
    reasons = {error.recipient: f"{error.code} {error.message}" for error in refused}
    if len(refused) == len(recipients):
        final = all(error.code >= 500 for error in refused)
        raise NotDone("mail_refused", f"The mail server refused every recipient: {reasons}", final=final)
    return reasons


def _refusal(error: aiosmtplib.SMTPResponseException) -> NotDone:
    return NotDone("mail_refused", f"The mail server refused: {error.code} {error.message}", final=error.code >= 500)


async def _run(call: ToolCall) -> dict[str, Any]:
    server, recipients = _server(call.settings), _recipients(call.args)
    sender = parseaddr(server.sender)[1]
    unique = hashlib.sha256(str(call.idempotency_key).encode()).hexdigest()[:32]
    message_id = f"<{unique}@{sender.rpartition('@')[2]}>"
    attachments = await _attachments(call)
    if call.contents not in (None, _hashed(attachments)):
        raise NotDone("attachment_changed", "An attachment was written again after the mail was allowed.")
    mail = await asyncio.to_thread(_compose, call.args, server.sender, message_id, attachments)
    client = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        username=server.username,
        password=server.password.get_secret_value() if server.password else None,
        use_tls=server.security == "tls",
        start_tls=server.security == "starttls",
        timeout=None,
    )
    with closing(client) as smtp:
        try:
            # A silent server must be found out before the call's deadline, which would leave the mail in doubt.
            async with asyncio.timeout(call.settings.tool_timeout / 2):
                refused = await _open_envelope(smtp, sender, recipients)
        except aiosmtplib.SMTPResponseException as error:
            raise _refusal(error) from None
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            cause = str(error) or "it does not answer"
            raise NotDone("unreachable", f"The mail server {server.host} cannot be used: {cause}") from None
        try:
            await smtp.data(mail)
        except (aiosmtplib.SMTPException, OSError) as error:
            if isinstance(error, aiosmtplib.SMTPDataError) and error.code >= 400:
                raise _refusal(error) from None
            message = f"The mail was handed to {server.host}, which did not confirm it: {error}"
            raise Failure("tool", "connection_broken", message) from None
        with suppress(aiosmtplib.SMTPException, OSError):
            await smtp.quit(timeout=_QUIT_SECONDS)
    accepted = [address for address in recipients if address not in refused]
    return {"message_id": message_id, "accepted": accepted, "refused": refused}


SEND_EMAIL = Tool(
    name="send_email",
    description="Send a plain-text email. Returns {message_id, accepted: [address], refused: {address: reason}}.",
    parameters=arguments(
        {
            "to": _ADDRESSES | {"description": "An address, or a list of them."},
            "subject": {"type": "string", "maxLength": 1000},
            "body": {"type": "string"},
        },
        {
            "cc": _ADDRESSES,
            "attachments": {
                "type": "array",
                "items": {"type": "string"},
                "maxItems": 100,
                "description": "Names of files that this run has written.",
            },
        },
    ),
    run=_run,
    guard=_guard,
    destination=lambda _: "smtp",
    contents=_contents,
    preview=_preview,
)
