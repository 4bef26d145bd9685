import io
from dataclasses import replace

import docx as word
import openpyxl
import pytest
from docx.shared import Inches

from perdure.core.documents.text import read_document
from perdure.core.proof.quotes import locate
from perdure.core.spec.errors import Unreadable
from perdure.core.spec.limits import MB, FileLimits
from support.papers import PASSWORD, PICTURE, docx, lines, paragraph, pdf, picture

CAPPED = FileLimits(parse_memory_bytes=256 * MB, parse_seconds=60)


async def text_of(name, content):
    return (await read_document(name, content, CAPPED)).text


async def test_a_quote_is_found_on_its_page_of_a_pdf():
    content = pdf(
        lines("A fictional lease."), PICTURE, lines("The rent is non-", "refundable and paid quar-", "terly.")
    )
    document = await read_document("lease.PDF", content, CAPPED)
    assert len(document.page_starts) == 3
    assert "[Page 2 is a picture, and was not read.]" in document.text
    assert locate(document, "fictional lease").page == 1
    assert locate(document, "The rent is non-refundable and paid quarterly.").page == 3


async def test_what_was_typed_into_a_pdf_form_is_read():
    assert "Ada Quill" in await text_of("form.pdf", pdf(lines("Tenant:"), field="Ada Quill"))


async def test_docx_keeps_its_tables():
    table = f"<tbl><tr><tc>{paragraph('unit_price')}</tc><tc>{paragraph('2 * 3')}</tc></tr></tbl>"
    text = await text_of("a.docx", docx(paragraph("Größe &amp; more") + table))
    assert text.startswith("Größe & more\n\n| unit_price | 2 * 3 |")


async def test_html_gives_what_a_reader_sees():
    page = (
        '<style>p{}</style><script>run()</script><h1>Terms</h1><p>Pay <b>now</b>.<img src="data:image/png;base64,AA">'
    )
    assert await text_of("a.html", page.encode()) == "# Terms\n\nPay now."


async def test_unclosed_paragraphs_are_not_nesting():
    assert (await text_of("old.htm", b"<p>line" * 1500)).count("line") == 1500


async def test_every_sheet_is_read():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["a", 1.0])
    workbook.create_sheet("Blank")
    workbook.create_sheet("第二").append(["b, c", 2.5])
    workbook.save(file)
    assert (
        await text_of("a.xlsx", file.getvalue())
        == "## Sheet\n\n| a | 1 |\n| --- | --- |\n\n## 第二\n\n| b, c | 2.5 |\n| --- | --- |"
    )


@pytest.mark.parametrize("repeats", [3, 9000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
async def test_text_is_decoded(encoding, repeats):
    text = "Это вымышленный договор аренды между двумя сторонами.\r\n" * repeats
    assert await text_of("a.md", text.encode(encoding)) == text.replace("\r", "")


@pytest.mark.parametrize("text", ["Send charset=iso-8859-1 to the café.", "a;3 €\nb;4 €", "Ada 👩\u200d🔧 ✅"])
async def test_utf8_is_never_taken_for_another_encoding(text):
    assert await text_of("a.md", text.encode()) == text


async def test_a_guessed_encoding_is_named_and_a_given_one_is_used():
    content = "零件,数量\n轴承,12\n".encode("gbk")
    guessed, given = [await read_document("parts.txt", content, CAPPED, encoding) for encoding in (None, "koi8-r")]
    assert "轴承" in guessed.text
    assert "parts.txt is not UTF-8, and its encoding was guessed" in guessed.notices[0]
    assert (given.text, given.notices) == (content.decode("koi8-r"), ())


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("scan.pdf", pdf(PICTURE), "no_text_layer"),
        ("locked.pdf", pdf(lines("x"), trailer=PASSWORD), "encrypted"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("nothing.txt", b"", "empty"),
        ("blank.txt", b" \r\n", "empty"),
        ("blank.docx", docx(""), "empty"),
        ("blank.html", b"<script>app()</script>", "empty"),
        ("cut.pdf", b"%PDF-1.4", "corrupt"),
        ("cut.docx", docx(paragraph("x"))[:40], "corrupt"),
        ("cut.xlsx", b"not a workbook", "corrupt"),
        ("slides.pptx", b"PK", "corrupt"),
        ("room.7z", b"7z", "unsupported"),
        ("scan.png", picture("Rent"), "no_text_layer"),
        ("scan.txt", picture("Rent"), "no_text_layer"),
        ("cut.png", picture("Rent")[:9], "corrupt"),
        ("noise.bin", bytes(range(256)) * 9, "unsupported"),
        ("deep.html", b"<div>" * 5000 + b"x", "too_large"),
        ("deep.docx", docx("<tbl><tr><tc>" * 2000 + "</tc></tr></tbl>" * 2000), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_refusal_names_the_file_and_the_cause(name, content, code):
    with pytest.raises(Unreadable, match=name) as refusal:
        await text_of(name, content)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("setting", "limit"),
    [("max_file_bytes", 99), ("max_unpacked_bytes", MB), ("parse_memory_bytes", 128 * MB), ("parse_seconds", 0.01)],
)
async def test_a_zip_bomb_meets_each_limit(setting, limit):
    with pytest.raises(Unreadable, match=f"limits.{setting}") as refusal:
        await read_document("bomb.docx", docx("<p/>" * 2 * MB), replace(CAPPED, **{setting: limit}))
    assert refusal.value.code == "too_large"


@pytest.mark.parametrize(
    ("pixels", "inches", "gaps"), [((360, 100), 6, 1), ((900, 200), 1.5, 0)], ids=["table", "logo"]
)
async def test_a_picture_goes_by_its_size_on_the_page(pixels, inches, gaps):
    document, file = word.Document(), io.BytesIO()
    document.add_paragraph("The rents:")
    document.add_picture(io.BytesIO(picture("Rent", size=pixels)), width=Inches(inches))
    document.save(file)
    assert len((await read_document("a.docx", file.getvalue(), CAPPED)).unread) == gaps


@pytest.mark.parametrize("own", ["utf-8", "utf-16"])
async def test_an_encoding_that_is_named_for_many_files_leaves_unicode_alone(own):
    assert (await read_document("a.txt", "Łódź".encode(own), CAPPED, "cp852")).text == "Łódź"


@pytest.mark.parametrize("text", ["GIF89a is a format.", "BMW and I I"])
async def test_a_text_may_begin_as_a_picture_does(text):
    assert await text_of("a.txt", text.encode()) == text
