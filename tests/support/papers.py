"""Small fictional documents, made from their parts."""

import io
import zipfile
from email.message import EmailMessage

from perdure.core.documents.readers.formats import read_whole
from perdure.core.documents.text import document_of
from perdure.core.spec.limits import FileLimits

PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
PASSWORD = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> /ID [<00> <00>]"


def lines(*texts):
    return "BT /F 12 Tf 14 TL 50 700 Td " + " ".join(f"({text}) '" for text in texts) + " ET"


def pdf(*pages, trailer="", field="", widget="/FT /Tx /Rect [50 500 300 520]", rotate=0):
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    form, widgets = (f"/AcroForm << /Fields [3 0 R] /DR {font} >>", "/Annots [3 0 R]") if field else ("", "")
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Annot /Subtype /Widget {widget} /T (a) /V ({field}) /DA (/F 12 Tf) /F 4 >>",
    ]
    for n, page in enumerate(pages):
        box = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Rotate {rotate}"
        objects.append(f"<< {box} /Resources {font} /Contents {5 + 2 * n} 0 R {widgets} >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF".encode()


def docx(body):
    file = io.BytesIO()
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{namespace}"><body>{body}</body></document>')
    return file.getvalue()


def paragraph(text):
    return f"<p><r><t>{text}</t></r></p>"


def at(x, y, text, size=12):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


def scan(*stamps):
    return f"q 600 0 0 800 0 0 cm {PICTURE} Q " + "".join(stamps)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    """From a dict, or from pairs of a name or a `ZipInfo` and the content."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return file.getvalue()


def picture(*pages, format="PNG", size=(640, 400)):
    """One line of large letters on each page."""
    from PIL import Image, ImageDraw, ImageFont

    images = [Image.new("L", size, 255) for _ in pages]
    for image, text in zip(images, pages, strict=True):
        ImageDraw.Draw(image).text((30, 60), text, font=ImageFont.load_default(44))
    images[0].save(file := io.BytesIO(), format, **{"save_all": True, "append_images": images[1:]} if pages[1:] else {})
    return file.getvalue()


def mail(body, **attachments):
    """An attachment's name has `_` for its dot."""
    message = EmailMessage()
    message["From"], message["Subject"] = "clerk@example.com", "Grüße"
    message.set_content(body, cte="base64")
    for name, content in attachments.items():
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=name.replace("_", "."))
    return message.as_bytes()


def read(name, content, encoding=None, **limits):
    """In this process, which spares a test the child."""
    return document_of(name, read_whole(name, content, FileLimits(**limits), encoding))
