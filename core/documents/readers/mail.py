"""A mail as one document: its headers, its body, and each attachment under its name."""

import mimetypes
import re
from collections.abc import Iterator, Mapping
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import TYPE_CHECKING, cast

from ...spec.limits import FileLimits
from ..drafts import Enclosed, Part
from ..parsing import decode, locked, tidy
from .hypertext import html_text
from .pictures import may_hold_text

if TYPE_CHECKING:
    from oxmsg.storage import Storage

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_HEAD = re.compile(rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)+\r?\n")
_SIGNATURES = ("pkcs7-signature", "pgp-signature")
_MAX_NAME = 200
_PID_DISPLAY_TO, _PID_DISPLAY_CC, _PID_DISPLAY_NAME, _PID_RTF, _PID_SHORT_NAME = 0xE04, 0xE03, 0x3001, 0x1009, 0x3704
_PID_CONTENT_ID = 0x3712


def is_mail(content: bytes, *, must_be_encoded: bool) -> bool:
    """A mail that reads well as it is can stay a text file."""
    head = _HEAD.match(content, 0, 64 * 1024)
    if not head or not re.search(rb"(?im)^(mime-version|message-id|received):", head[0]):
        return False
    return not must_be_encoded or is_encoded(content)


def is_encoded(content: bytes) -> bool:
    return re.search(rb"(?im)^content-transfer-encoding: *base64", content) is not None


def _one_line(text: object) -> str:
    return " ".join(tidy(str(text)).split())


def _headers(values: Mapping[str, object]) -> Part:
    return Part("\n".join(f"{name}: {_one_line(value)}" for name, value in values.items() if value))


def _attachment(name: str, content: bytes) -> Enclosed:
    name = _one_line(name)[-_MAX_NAME:]
    return Enclosed(name, content, f"attachment {name}", f"## Attachment: {name}")


def read_mailbox(content: bytes) -> Iterator[Enclosed]:
    for number, mail in enumerate(filter(bytes.strip, re.split(rb"(?m)^From \S+ .*\d{4}.*\n", content)), 1):
        yield Enclosed("mail.eml", mail, f"mail {number}", f"# Mail {number}")


def read_mail(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    message = message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.default)
    return _message(name, message, limits)


def _header(message: EmailMessage, name: str) -> str:
    try:
        return ", ".join(map(str, message.get_all(name, [])))
    except Exception:  # the parser of addresses fails in many ways on what real programs send
        return ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())


def _message(name: str, message: EmailMessage, limits: FileLimits) -> Iterator[Part | Enclosed]:
    yield _headers({header: _header(message, header) for header in _HEADERS})
    yield from _body(name, message, limits)


def _body(name: str, part: EmailMessage, limits: FileLimits) -> Iterator[Part | Enclosed]:
    kind, subtype, file = part.get_content_maintype(), part.get_content_subtype(), part.get_filename()
    inner = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if subtype == "encrypted" or (subtype.endswith("pkcs7-mime") and part.get_param("smime-type") != "signed-data"):
        yield Part(label="the body", unread=str(locked(name)))
    elif subtype == "alternative" and inner:
        # The last is the one that a mail program shows. The plain one often says only to look there.
        shown = [each for each in inner if each.get_content_type() != "text/calendar"] or inner
        yield from _body(name, shown[-1], limits)
    elif kind == "message" and inner:
        yield Part(f"## Attachment: {_one_line(file)}" if file else "## Enclosed mail")
        for each in inner:
            yield from _message(name, each, limits)
    elif inner:
        for each in inner:
            yield from _body(name, each, limits)
    elif not subtype.endswith(_SIGNATURES) and subtype not in ("css", "javascript"):
        content, charset = cast(bytes, part.get_payload(decode=True) or b""), part.get_content_charset()
        if kind in ("text", "multipart") and subtype not in ("rtf", "richtext") and not file:
            text = decode(name, content, charset, is_html=subtype == "html").text
            yield Part(html_text(name, text, limits) if subtype == "html" else text.strip())
        elif kind != "image" or (part.is_attachment() and not part["Content-ID"]) or may_hold_text(content):
            if kind == "text" and charset and not content.startswith((b"PK", b"%PDF", b"\xd0\xcf")):
                content = decode(file or name, content, charset).text.encode()
            yield _attachment(file or f"unnamed{mimetypes.guess_extension(part.get_content_type()) or ''}", content)


def read_outlook(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    from olefile import OleFileIO
    from oxmsg.storage import Storage

    with OleFileIO(content) as file:
        storage = Storage.from_ole(file)
    return _outlook_message(name, storage, limits, 32)


def _outlook_message(name: str, storage: "Storage", limits: FileLimits, header_bytes: int) -> Iterator[Part | Enclosed]:
    from oxmsg.domain import constants
    from oxmsg.properties import Properties

    properties = Properties(storage, header_bytes)
    text = properties.str_prop_value
    sent = message_from_bytes((text(constants.PID_TRANSPORT_MESSAGE_HEADERS) or "").encode(), policy=policy.default)
    address = text(constants.PID_SENDER_SMTP_ADDRESS) or text(constants.PID_SENDER_EMAIL_ADDRESS)
    stated = {
        "From": " ".join(filter(None, [text(constants.PID_SENDER_NAME), address and f"<{address}>"])),
        "To": text(_PID_DISPLAY_TO),
        "Cc": text(_PID_DISPLAY_CC),
        "Date": properties.date_prop_value(constants.PID_CLIENT_SUBMIT_TIME),
    }
    yield _headers(
        {key: _header(sent, key) or value for key, value in stated.items()} | {"Subject": text(constants.PID_SUBJECT)}
    )
    if html := properties.binary_prop_value(constants.PID_HTML):
        yield Part(html_text(name, decode(name, html, properties.body_encoding, is_html=True).text, limits))
    elif body := text(constants.PID_BODY):
        yield Part(tidy(body).strip())
    elif markup := text(constants.PID_BODY_HTML):
        yield Part(html_text(name, markup, limits))
    elif properties.binary_prop_value(_PID_RTF):
        yield Part(label="the body", unread="It is kept only in Outlook's packed rich text. Save the mail as EML.")
    for attached in storage.iter_attachment_storages():
        own = Properties(attached, 8)
        names = map(own.str_prop_value, (constants.PID_ATTACH_LONG_FILENAME, _PID_SHORT_NAME, _PID_DISPLAY_NAME))
        file = next(filter(None, names), "unnamed")
        mails = [inner for inner in attached.storages if any(s.name.startswith("__properties") for s in inner.streams)]
        if mails:
            yield Part(f"## Attachment: {_one_line(file)}")
            yield from _outlook_message(name, mails[0], limits, 24)
        elif (content := own.binary_prop_value(constants.PID_ATTACH_DATA_BINARY)) is None:
            yield Part(label=f"attachment {_one_line(file)}", unread="It is a link or an embedded object, not a file.")
        elif not (own.str_prop_value(_PID_CONTENT_ID) and _is_picture(file)) or may_hold_text(content):
            yield _attachment(file, content)


def _is_picture(name: str) -> bool:
    return (mimetypes.guess_type(name)[0] or "").startswith("image/")
