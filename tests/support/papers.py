"""Small fictional documents, made from their parts."""

import io
import zipfile

PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
PASSWORD = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> /ID [<00> <00>]"


def lines(*texts):
    return "BT /F 12 Tf 14 TL 50 700 Td " + " ".join(f"({text}) '" for text in texts) + " ET"


def pdf(*pages, trailer="", field=""):
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    form, widgets = (f"/AcroForm << /Fields [3 0 R] /DR {font} >>", "/Annots [3 0 R]") if field else ("", "")
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Annot /Subtype /Widget /FT /Tx /T (a) /V ({field}) /DA (/F 12 Tf) /Rect [50 500 300 520] /F 4 >>",
    ]
    for n, page in enumerate(pages):
        box = "/Type /Page /Parent 2 0 R /MediaBox [0 0 600 800]"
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
