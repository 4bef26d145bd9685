"""A mail as one document: its headers, its body, and each attachment under its name."""

import base64
import codecs
import mimetypes
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import TYPE_CHECKING, cast

from ...spec.errors import Unreadable
from ...spec.limits import FileLimits
from ...system.parser_process import locked, tidy
from ...system.signatures import signature_of
from ..drafts import Enclosed, Part
from .hypertext import html_text
from .mail_charsets import decode_labelled
from .mail_headers import file_name, header_text
from .pictures import if_it_may_hold_text

if TYPE_CHECKING:
    from oxmsg.storage import Storage

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_HEAD = re.compile(rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)+\r?\n")
_MAILBOX_DIVIDER = re.compile(rb"(?m)^From \S+ .*\d:\d\d.*\n(?=[\w-]+:|>From )")
_EVENT_LINE = re.compile(r"(?m)^(?:SUMMARY|DTSTART|DTEND|RRULE|LOCATION)\b.*")
_SIGNATURES = ("pkcs7-signature", "pgp-signature")
_MAX_NAME = 200
_PID_DISPLAY_TO, _PID_DISPLAY_CC, _PID_DISPLAY_NAME, _PID_RTF, _PID_SHORT_NAME = 0xE04, 0xE03, 0x3001, 0x1009, 0x3704
_PID_CONTENT_ID = 0x3712


def is_mail(content: bytes, *, must_be_encoded: bool) -> bool:
    """With `must_be_encoded`, only a mail with base64 in it counts: any other reads well as plain text."""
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
    for number, mail in enumerate(filter(bytes.strip, _MAILBOX_DIVIDER.split(content)), 1):
        yield Enclosed("mail.eml", mail, f"mail {number}", f"# Mail {number}")


def read_mail(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    message = message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip(), policy=policy.default)
    return _message(name, message, limits)


def _message(name: str, message: EmailMessage, limits: FileLimits) -> Iterator[Part | Enclosed]:
    yield _headers({header: header_text(message, header) for header in _HEADERS})
    yield from _body(name, message, limits)


def _body(name: str, part: EmailMessage, limits: FileLimits) -> Iterator[Part | Enclosed]:
    kind, subtype, file = part.get_content_maintype(), part.get_content_subtype(), file_name(part)
    inner = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if subtype == "encrypted" or (subtype.endswith("pkcs7-mime") and part.get_param("smime-type") != "signed-data"):
        yield Part(label="the body", fault=str(locked("It")))
    elif subtype == "alternative" and inner:
        yield from _alternatives(name, inner, limits)
    elif kind == "message" and subtype.endswith(("-status", "-notification", "-report")):  # a bounce or a receipt
        yield from (_headers(dict(each.raw_items())) for each in inner)
    elif kind == "message" and inner and str(part["Content-Transfer-Encoding"]).lower() == "base64":
        # The standard forbids this encoding here, so the parser has not undone it.
        content = base64.b64decode(str(inner[0].get_payload()) + "==")
        yield _attachment(f"{(file or 'mail').removesuffix('.eml')}.eml", content)
    elif kind == "message" and inner:
        yield Part(f"## Attachment: {_one_line(file)}" if file else "## Enclosed mail")
        for each in inner:
            yield from _message(name, each, limits)
    elif inner:
        for each in inner:
            yield from _body(name, each, limits)
    elif not subtype.endswith(_SIGNATURES) and (part.is_attachment() or subtype not in ("css", "javascript")):
        yield from _leaf(name, part, limits)


def _alternatives(name: str, parts: list[EmailMessage], limits: FileLimits) -> Iterator[Part | Enclosed]:
    """The last version that has content, as a mail program shows. Files and invitations among them are no versions."""
    extras = [part for part in parts if file_name(part) or part.get_content_type() == "text/calendar"]
    for version in (list(_body(name, part, limits)) for part in reversed(parts) if part not in extras):
        if any(found != Part() for found in version):
            yield from version
            break
    for part in extras:
        yield from _body(name, part, limits)


def _leaf(name: str, part: EmailMessage, limits: FileLimits) -> Iterator[Part | Enclosed]:
    kind, subtype, file = part.get_content_maintype(), part.get_content_subtype(), file_name(part)
    content, charset = cast(bytes, part.get_payload(decode=True) or b""), part.get_content_charset()
    if kind in ("text", "multipart") and subtype not in ("rtf", "richtext") and not file:
        text = decode_labelled(name, content, charset, is_html=subtype == "html")
        if subtype == "calendar":  # the rest repeats the body, or defines time zones
            text = "\n".join(_EVENT_LINE.findall(re.sub(r"(?s)\n[ \t]|BEGIN:VTIMEZONE.*END:VTIMEZONE", "", text)))
        yield Part(html_text(name, text, limits) if subtype == "html" else text.strip())
        return
    if kind == "text" and charset and signature_of(content) is None:
        with suppress(Unreadable):  # then only this attachment is unread
            content = decode_labelled(file or name, content, charset).encode()
    attached = _attachment(file or f"unnamed{mimetypes.guess_extension(part.get_content_type()) or ''}", content)
    if kind == "image" and (part["Content-ID"] or not part.is_attachment()):
        yield from if_it_may_hold_text(attached)
    else:
        yield attached


def read_winmail(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    """`winmail.dat`, into which Outlook packs a mail's files and its rich text."""
    from tnefparse import TNEF

    packed = TNEF(content)
    if body := packed.htmlbody or packed.body:
        text = tidy(body) if isinstance(body, str) else decode_labelled(name, body.rstrip(b"\0"), packed.codepage)
        yield Part(html_text(name, text, limits) if packed.htmlbody else text.strip())
    elif rich_text := packed.rtfbody:
        yield Enclosed("body.rtf", rich_text, "the body")
    for attached in packed.attachments:
        try:
            file = attached.long_filename()
        except UnicodeDecodeError:  # the library takes a short name for UTF-8
            file = "unnamed"
        yield _attachment(file or "unnamed", attached.data)


def read_outlook(name: str, content: bytes, limits: FileLimits) -> Iterator[Part | Enclosed]:
    from olefile import OleFileIO
    from oxmsg.storage import Storage

    with OleFileIO(content) as file:
        storage = Storage.from_ole(file)
    return _outlook_message(name, storage, limits, 32)


def _outlook_message(name: str, storage: "Storage", limits: FileLimits, header_bytes: int) -> Iterator[Part | Enclosed]:
    from compressed_rtf import decompress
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
        {key: header_text(sent, key) or value for key, value in stated.items()}
        | {"Subject": text(constants.PID_SUBJECT)}
    )
    if html := properties.binary_prop_value(constants.PID_HTML):
        yield Part(html_text(name, decode_labelled(name, html, properties.body_encoding, is_html=True), limits))
    elif body := text(constants.PID_BODY):
        yield Part(tidy(body).strip())
    elif markup := text(constants.PID_BODY_HTML):
        yield Part(html_text(name, markup, limits))
    elif rich_text := properties.binary_prop_value(_PID_RTF):
        yield Enclosed("body.rtf", decompress(rich_text), "the body", is_extra=True)
    for attached in storage.iter_attachment_storages():
        own = Properties(attached, 8)
        names = map(own.str_prop_value, (constants.PID_ATTACH_LONG_FILENAME, _PID_SHORT_NAME, _PID_DISPLAY_NAME))
        file = next(filter(None, names), "unnamed")
        mails = [inner for inner in attached.storages if any(s.name.startswith("__properties") for s in inner.streams)]
        if mails:
            yield Part(f"## Attachment: {_one_line(file)}")
            yield from _outlook_message(name, mails[0], limits, 24)
        elif (content := own.binary_prop_value(constants.PID_ATTACH_DATA_BINARY)) is None:
            yield Part(label=f"attachment {_one_line(file)}", fault="It is a link or an embedded object, not a file.")
        elif own.str_prop_value(_PID_CONTENT_ID) and _is_picture(file):
            yield from if_it_may_hold_text(_attachment(file, content))
        else:
            yield _attachment(file, content)


def _is_picture(name: str) -> bool:
    return (mimetypes.guess_type(name)[0] or "").startswith("image/")
