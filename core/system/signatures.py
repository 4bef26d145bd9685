"""What a file is by its first bytes, whatever it is called."""

from typing import Literal

Signature = Literal["pdf", "rtf", "ole", "zip", "gzip", "winmail", "picture", "undrawn picture"]

_HEAD_BYTES = 1024
_PADDING = b"\xef\xbb\xbf\0\t\r\n "  # which mail programs and web servers put before a PDF
_WINMAIL = bytes.fromhex("789f3e22")  # which the library does not know
_BY_TYPE: dict[str, Signature] = {
    "application/rtf": "rtf",
    "application/x-ole-storage": "ole",
    "application/zip": "zip",
    "application/x-gzip": "gzip",
    **dict.fromkeys(("image/png", "image/jpeg", "image/tiff", "image/gif", "image/webp", "image/avif"), "picture"),
    # Office pastes tables and charts as EMF or WMF, and phones save HEIC. Pillow draws none of them.
    **dict.fromkeys(("image/emf", "windows/metafile", "image/heif", "image/heic"), "undrawn picture"),
}


def signature_of(content: bytes) -> Signature | None:
    import puremagic

    head = content[:_HEAD_BYTES]
    if head.lstrip(_PADDING).startswith(b"%PDF-"):
        return "pdf"
    if head.startswith(_WINMAIL):
        return "winmail"
    try:
        matches = puremagic.magic_string(head)
    except (puremagic.PureError, ValueError):
        return None
    found = _BY_TYPE.get(next((match.mime_type for match in matches if match.mime_type in _BY_TYPE), ""))
    is_text = b"\0" not in head  # which may well begin with `GIF89a`
    return None if found == "picture" and is_text else found
