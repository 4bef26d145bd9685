import base64
import struct
from email.message import EmailMessage

import pytest

from perdure.core.documents.readers.formats import descend, read_whole
from perdure.core.spec.errors import Unreadable
from perdure.core.spec.limits import FileLimits
from support.papers import PASSWORD, lines, mail, pdf, picture, read, zipped


def test_a_mail_is_its_headers_its_body_and_its_attachments():
    locked = pdf(lines("x"), trailer=PASSWORD)
    inner = zipped({"annex.pdf": pdf(lines("Rent 450")), "cut.docx": b"PK\3\4"})
    document = read("a.eml", mail("See below.", locked_pdf=locked, more_zip=inner, tool_exe=bytes(range(256))))
    assert document.text.startswith(
        "From: clerk@example.com\nSubject: Grüße\n\nSee below.\n\n## Attachment: locked.pdf"
    )
    assert "## File: annex.pdf\n\nRent 450" in document.text
    assert "[Attachment locked.pdf was not read.]" in document.text
    unread = {gap["part"]: gap["reason"] for gap in document.unread}
    assert list(unread) == ["attachment locked.pdf", "file cut.docx of attachment more.zip", "attachment tool.exe"]
    assert "password" in unread["attachment locked.pdf"]


@pytest.mark.parametrize("name", ["a.txt", "1042", "a.msg", "a.mbox"])
def test_base64_never_passes_for_text_whatever_the_mail_is_called(name):
    content = mail("The rent is 450.")
    text = read(name, b"From a@example.com Mon Jan  1 00:00:00 2024\n" * (name == "a.mbox") + content).text
    assert "The rent is 450." in text
    assert base64.b64encode(b"The rent is ").decode() not in text


def test_a_text_file_that_looks_like_a_plain_mail_stays_as_written():
    content = "Message-ID: <1@example.com>\nX-Folder: rent\n\nThe rent is 450."
    assert read("a.txt", content.encode()).text == content


def test_the_shown_body_is_read_and_a_logo_is_no_gap():
    message = EmailMessage()
    message.set_content("Open this in a browser.")
    message.add_alternative("<p>Gebühr <b>450</b></p>", subtype="html", charset="iso-8859-1")
    message.get_payload()[1].add_related(b"GIF89a\1\0\1\0\0\0\0;", maintype="image", subtype="gif", cid="<logo>")
    document = read("a.eml", message.as_bytes())
    assert (document.text, document.unread) == ("Gebühr 450", ())


def test_a_scan_is_found_again_inside_its_attachments():
    fax = picture("One", "Two", format="TIFF")
    content = mail("Hello", a_txt=b"x", fwd_eml=mail("Forwarded", fax_tif=fax))
    draft = read_whole("a.eml", content, FileLimits(), None)
    assert [part.label for part in draft.parts if part.scan][1] == "page 2 of attachment fax.tif of attachment fwd.eml"
    assert descend("a.eml", content, FileLimits(), draft.scans[1].path) == ("fax.tif", fax)


def test_attachments_meet_the_limits():
    content = mail("Deepest")
    for _ in range(3):
        content = mail("Forwarded", fwd_eml=content)
    assert "max_archive_depth" in read("a.eml", content, max_archive_depth=2).unread[0]["reason"]
    assert "max_pixels" in read("a.eml", mail("Hello", a_png=picture("x")), max_pixels=1000).unread[0]["reason"]
    with pytest.raises(Unreadable, match="max_unpacked_bytes"):
        read("a.eml", content, max_unpacked_bytes=len(content) // 2)


def multipart(subtype, *parts):
    body = "".join(f"--b\nContent-Type: {part}\n" for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary=b\n\n{body}--b--\n".encode("latin-1")


BODY = "text/plain\n\nRent 450"
INVITATION = "BEGIN:VTIMEZONE\nDTSTART:1601\nEND:VTIMEZONE\nBEGIN:VEVENT\nUID:1\nDTSTART:20240131T0900"
FORWARDED = base64.b64encode(b"Subject: Old\n\nRent 400").decode()


@pytest.mark.parametrize(
    ("subtype", "part", "shown"),
    [
        ("alternative", "text/html\n\n<html></html>", ""),
        ("alternative", "text/plain; name=a.txt\n\nAnnex", "## Attachment: a.txt\n\nAnnex"),
        ("alternative", f"text/calendar\n\n{INVITATION}", "DTSTART:20240131T0900"),
        ("report", "message/delivery-status\n\nStatus: 5.1.1", "Status: 5.1.1"),
        ("mixed", "text/plain; charset=iso-8859-1\n\n\x80 9", "€ 9"),
        (
            "mixed",
            f"message/rfc822\nContent-Transfer-Encoding: base64\n\n{FORWARDED}",
            "## Attachment: mail.eml\n\nSubject: Old\n\nRent 400",
        ),
    ],
    ids=["empty version", "file among versions", "invitation", "bounce", "latin-1", "encoded mail"],
)
def test_no_part_of_a_mail_is_lost(subtype, part, shown):
    assert read("a.eml", multipart(subtype, BODY, part)).text == f"Rent 450\n\n{shown}".strip()


def test_an_attachment_that_is_no_text_or_cannot_be_drawn_is_named():
    noise = "text/plain; charset=us-ascii; name=a.log\n\n" + "\1" * 99
    photo = "image/heic; name=a.heic\n\n\0\0\0\0ftypheic" + "x" * 20_000
    unread = read("a.eml", multipart("mixed", BODY, noise, photo)).unread
    assert [gap["part"] for gap in unread] == ["attachment a.log", "attachment a.heic"]


def test_a_sentence_does_not_divide_a_mailbox():
    one = "From - Mon Jan  1 00:00:00 2024\nSubject: Rent\n\nFrom January 2025 it is 950.\n"
    text = read("a.mbox", (2 * one).encode()).text
    assert (text.count("# Mail"), text.count("From January 2025 it is 950.")) == (2, 2)


def encoded_word(text, label, codec):
    return f"=?{label}?B?{base64.b64encode(text.encode(codec)).decode()}?="


@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [
        ("ค่าเช่า", "windows-874", "cp874"),
        ("堃的租金", "gb2312", "gbk"),
        ("똠방 임대료", "ks_c_5601-1987", "cp949"),
        ("③ 家賃", "shift_jis", "cp932"),
        ("Miete 5 €", "iso-8859-1", "cp1252"),
        ("Miete 5 €", "us-ascii", "utf-8"),
    ],
)
def test_a_label_means_what_it_does_in_a_browser(text, label, codec):
    word = encoded_word(text, label, codec)
    parts = f"text/plain; charset={label}\n\n", f'text/plain; name="{word}.txt"\n\nx'
    body = multipart("mixed", *parts).replace(b"\n\n\n--b", b"\n\n" + text.encode(codec) + b"\n--b", 1)
    head = f"From: {word} <a@example.com>\nSubject: ".encode() + text.encode(codec) + b"\n"
    found = read("a.eml", head + body).text
    assert found == f"From: {text} <a@example.com>\nSubject: {text}\n\n{text}\n\n## Attachment: {text}.txt\n\nx"


def test_japanese_mail_from_windows_keeps_its_own_signs():
    body = "家賃".encode("iso2022_jp") + b"\x1b$B-#-j|b\x1b(I1\x1b(B"
    assert read("a.eml", b"Content-Type: text/plain; charset=ISO-2022-JP\n\n" + body).text == "家賃③㈱髙ｱ"


def test_the_files_in_winmail_dat_are_attachments():
    def attribute(name, kind, value):
        return struct.pack("<BHHI", 2, name, kind, len(value)) + value + struct.pack("<H", sum(value) & 0xFFFF)

    packed = struct.pack("<IH", 0x223E9F78, 1) + attribute(0x9002, 6, bytes(14))
    packed += attribute(0x8010, 1, b"lease.pdf\0") + attribute(0x800F, 6, pdf(lines("Rent 450")))
    document = read("a.eml", mail("See the file.", winmail_dat=packed))
    assert document.text.endswith("## Attachment: lease.pdf\n\nRent 450")
    assert not document.unread


def test_a_wide_picture_in_the_body_is_named_and_leaves_the_others_their_numbers():
    wide, fax = picture("Rent", size=(800, 120)), picture("One")
    message = EmailMessage()
    message.set_content("See below.")
    message.add_attachment(wide, maintype="image", subtype="png", cid="<rents>")
    message.add_attachment(fax, maintype="image", subtype="png", filename="fax.png")
    scans = read_whole("a.eml", message.as_bytes(), FileLimits(), None).scans
    assert [scan.path for scan in scans] == [(-1,), (0,)]
    assert [descend("a.eml", message.as_bytes(), FileLimits(), scan.path)[1] for scan in scans] == [wide, fax]
