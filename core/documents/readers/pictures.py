"""Pages as pictures: of a PDF, or of a picture file, which may have several."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from ...spec.errors import Unreadable
from ...spec.limits import FileLimits
from ...system.parser_process import locked, past_limit, suffix_of
from ...system.signatures import signature_of
from ..drafts import Box, Enclosed, Part, Scan, Size

if TYPE_CHECKING:
    from PIL.Image import Image
    from pypdfium2 import PdfDocument

# Pillow opens more, some of them by starting other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "JPEG2000", "AVIF")
_MAX_DPI = 300
_INCH = 72  # points
_MANY_PIXELS = 250_000
_LINE_PIXELS = 20  # with fewer, it is a rule or a background, however far it is stretched
_POINTS_A_PIXEL = 0.75  # on a screen
_LARGE_UNDRAWN_BYTES = 10_000


@contextmanager
def open_pdf(name: str, content: bytes) -> Iterator["PdfDocument"]:
    import pypdfium2 as pdfium
    from pypdfium2 import raw

    try:
        pdf = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked(name) from None
        raise
    with pdf:
        if pdf.get_formtype() != raw.FORMTYPE_NONE:
            pdf.init_forms()
        yield pdf


def open_picture(name: str, content: bytes) -> "Image":
    """Only its header is read."""
    from PIL import Image, UnidentifiedImageError

    if signature_of(content) == "undrawn picture":
        raise Unreadable("unsupported", f"{name}: EMF, WMF and HEIC pictures are not read. Save it as PNG or JPEG.")
    Image.MAX_IMAGE_PIXELS = None  # `turn_to` holds each page to our own limit
    try:
        return Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        raise Unreadable("corrupt", f"{name} is damaged, or is no picture. Save it again, as PNG or JPEG.") from None


def count_pages(picture: "Image") -> int:
    """The further frames of other formats are an animation or a preview."""
    return getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1


def turn_to(name: str, picture: "Image", page: int, limits: FileLimits) -> None:
    picture.seek(page - 1)
    if picture.width * picture.height > limits.max_pixels:
        raise past_limit(name, limits, "max_pixels", "has more than {} pixels on a page")


def read_picture(name: str, content: bytes, limits: FileLimits) -> Iterator[Part]:
    picture = open_picture(name, content)
    pages = count_pages(picture)
    for page in range(1, pages + 1):
        turn_to(name, picture, page, limits)
        yield Part(label=f"page {page}" if pages > 1 else "the picture", starts_page=True, scan=Scan(page))


def is_shown_large(width: float, height: float) -> bool:
    """In points: whether a picture has room for a few lines of text, as a logo or a signature has not."""
    return (width >= 4 * _INCH and height >= _INCH / 2) or min(width, height) >= 2.5 * _INCH


def if_it_may_hold_text(picture: Enclosed, size: Size | None = None) -> Iterator[Enclosed]:
    """A picture within a document, unless it is a logo, an icon or a signature. `size` is that on the page."""
    try:
        width, height = open_picture("", picture.content).size
    except (Unreadable, OSError, ValueError):
        is_undrawn = signature_of(picture.content) == "undrawn picture"
        is_detailed = is_undrawn and len(picture.content) >= _LARGE_UNDRAWN_BYTES
        is_large = size is not None and is_shown_large(*size)
    else:
        is_detailed = width * height >= _MANY_PIXELS and min(width, height) >= 200
        is_large = is_shown_large(*size or (width * _POINTS_A_PIXEL, height * _POINTS_A_PIXEL))
        is_large = is_large and min(width, height) >= _LINE_PIXELS
    if is_detailed:
        yield picture
    elif is_large:
        yield replace(picture, is_extra=True)


def render(name: str, content: bytes, limits: FileLimits, page: int, side: int, box: Box | None = None) -> "Image":
    """Upright and on white. The whole page would have at most `side` pixels each way, or as many if it is a strip."""
    signature = signature_of(content)
    if signature == "pdf" or (signature != "picture" and suffix_of(name) == ".pdf"):
        with open_pdf(name, content) as pdf:
            _check_page(name, page, len(pdf))
            shown = pdf[page - 1]
            width, height = shown.get_size()
            image = shown.render(scale=min(_scale(width, height, side), _MAX_DPI / 72)).to_pil().convert("RGB")  # pyright: ignore[reportArgumentType]
    else:
        picture = open_picture(name, content)
        _check_page(name, page, count_pages(picture))
        turn_to(name, picture, page, limits)
        image = _as_shown(picture, side)
    if box is None:
        return image
    left, top, right, bottom = box
    return image.crop((left * image.width, top * image.height, right * image.width, bottom * image.height))


def _check_page(name: str, page: int, pages: int) -> None:
    if page > pages:
        raise Unreadable("no_such_page", f"{name} has no page {page}: its last is {pages}.")


def _scale(width: float, height: float, side: int) -> float:
    """A till receipt or a long screenshot keeps the area of a page, or its letters would vanish."""
    longer, shorter = max(width, height), min(width, height)
    return min(side / min(longer, (2 * longer * shorter) ** 0.5), 4 * side / longer)


def _as_shown(picture: "Image", side: int) -> "Image":
    from PIL import Image, ImageOps

    across, down = (float(dots) or 1 for dots in picture.info.get("dpi", (1, 1)))
    stretch = across / down if picture.format == "TIFF" and 1.5 < across / down < 2.5 else 1  # a fax's tall pixels
    image = ImageOps.exif_transpose(picture)
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if image.mode in ("1", "L", "I") else "RGB")
    scale = min(_scale(image.width, image.height * stretch, side), 1)
    size = max(round(image.width * scale), 1), max(round(image.height * stretch * scale), 1)
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2).convert("RGB")
