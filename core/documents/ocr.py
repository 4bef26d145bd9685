"""Pictures of text: read on this machine, or drawn for a vision model. One page at a time, in a child process."""

import base64
import importlib.util
import io
import math
import os
import statistics
from functools import cache
from typing import TYPE_CHECKING, Any

from ..spec.errors import Unreadable
from ..spec.jsons import clean
from ..spec.limits import FileLimits
from ..spec.settings import Settings
from ..system.parser_process import parse_in_child, tidy
from .drafts import Recognised, Scan
from .readers.formats import descend
from .readers.page_layout import Piece, in_reading_order, page_text
from .readers.pictures import render

if TYPE_CHECKING:
    from PIL.Image import Image

ENGINE = "rapidocr 1"  # raise the number when it gives other text
ILLEGIBLE = "[illegible]"
_SIDE = 2000  # pixels; about 170 dpi for a page
_FEW_LINES, _BORDER = 10, 200
_SURE, _LEGIBLE = 0.9, 0.7  # the engine's confidence

Line = tuple[list[list[float]], str, float]  # its four corners, its text and the confidence


@cache
def _is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("rapidocr", "onnxruntime"))


def runs_here(settings: Settings) -> bool:
    return settings.ocr_slots > 0 and _is_installed()


def is_offered(settings: Settings) -> bool:
    return settings.ocr_model is not None or runs_here(settings)


async def recognise(name: str, content: bytes, limits: FileLimits, scan: Scan) -> Recognised:
    try:
        return Recognised(*clean(await parse_in_child(_recognise, name, content, limits, scan, lane="scanning")))
    except Unreadable as error:
        return Recognised("", f"OCR failed on it: {error}", lasting=False)


async def as_jpeg(name: str, content: bytes, limits: FileLimits, scan: Scan) -> bytes | None:
    """None for a blank page."""
    encoded = await parse_in_child(_encoded, name, content, limits, scan)
    return encoded and base64.b64decode(encoded)


def judged(text: str) -> Recognised:
    """Of a page that is not blank."""
    if not text.replace(ILLEGIBLE, "").strip():
        return Recognised("", "OCR found no legible text in it.")
    gaps = text.count(ILLEGIBLE)
    return Recognised(text, f"OCR could not make out {gaps} of its passages." if gaps else None)


def _picture(name: str, content: bytes, limits: FileLimits, scan: Scan) -> "Image | None":
    side = _SIDE if scan.box is None else _SIDE * 3 // 2
    picture = render(*descend(name, content, limits, scan.path), limits, scan.page, side, scan.box)
    shades = picture.convert("L").histogram()
    paper = shades.index(max(shades))
    ink = sum(count for shade, count in enumerate(shades) if abs(shade - paper) > 40)
    return picture if ink > 30 else None


def _encoded(name: str, content: bytes, limits: FileLimits, scan: Scan) -> str | None:
    if (picture := _picture(name, content, limits, scan)) is None:
        return None
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()


@cache
def _engine() -> Any:
    import cv2  # pyright: ignore[reportMissingImports]
    from rapidocr import RapidOCR  # pyright: ignore[reportMissingImports]

    os.nice(10)  # runs come first
    cv2.setNumThreads(0)
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    own = {"use_cls": False, "text_score": 0.0, "max_side_len": 4 * _SIDE, "log_level": "critical"}
    return RapidOCR(params=threads | {f"Global.{name}": value for name, value in own.items()})


def _lines(picture: "Image") -> list[Line]:
    """The engine overlooks small print on a nearly empty page, so there the remaining ink gets a closer look."""
    from PIL import ImageDraw, ImageOps

    lines = _found(picture)
    if len(lines) >= _FEW_LINES:
        return lines
    draw = ImageDraw.Draw(rest := picture.copy())
    for corners, _, _ in lines:
        draw.polygon([(x, y) for x, y in corners], fill="white", outline="white", width=4)
    if (ink := rest.convert("L").point([255] * 160 + [0] * 96).getbbox()) is None:
        return lines
    left, top = ink[0] - _BORDER, ink[1] - _BORDER
    more = _found(ImageOps.expand(rest.crop(ink), _BORDER, "white"))
    return lines + [([[x + left, y + top] for x, y in corners], text, score) for corners, text, score in more]


def _found(picture: "Image") -> list[Line]:
    found = _engine()(picture)
    texts = getattr(found, "txts", None)
    return list(zip(found.boxes.tolist(), texts, found.scores, strict=True)) if texts else []


def _confidence(lines: list[Line]) -> float:
    """Weighted by length. Lines that run down the page count less, since their order is not known."""
    weights = [math.dist(corners[0], corners[2]) for corners, _, _ in lines]
    scores = [score * (0.5 if _runs_down(corners) else 1) for corners, _, score in lines]
    return statistics.fmean(scores, weights) if lines else 1


def _runs_down(corners: list[list[float]]) -> bool:
    return math.dist(corners[0], corners[3]) > 2 * math.dist(corners[0], corners[1])


def _upright_lines(picture: "Image") -> list[Line]:
    """A page that reads badly may have been fed sideways or upside down."""
    best = _lines(picture)
    is_sideways = 2 * sum(_runs_down(corners) for corners, _, _ in best) > len(best)
    for degrees in (90, 270) if is_sideways else (180,):
        if _confidence(best) < _SURE:
            best = max(best, _lines(picture.rotate(degrees, expand=True)), key=_confidence)
    return best


def _recognise(name: str, content: bytes, limits: FileLimits, scan: Scan) -> tuple[str, str | None]:
    if (picture := _picture(name, content, limits, scan)) is None:
        return "", None
    # A short mark that cannot be read is a speck or a signature's stroke.
    lines = [line for line in _upright_lines(picture) if line[1].strip() and (line[2] >= _LEGIBLE or len(line[1]) > 3)]
    slopes = [math.atan2(c[1][1] - c[0][1], c[1][0] - c[0][0]) for c, text, _ in lines if len(text) > 10]
    skew = statistics.median(slopes) if slopes else 0
    pieces = [_piece(text if score >= _LEGIBLE else ILLEGIBLE, corners, skew) for corners, text, score in lines]
    result = judged(tidy(page_text(in_reading_order(pieces), may_wrap=False)))
    return result.text, result.fault


def _piece(text: str, corners: list[list[float]], skew: float) -> Piece:
    across = [x * math.cos(skew) + y * math.sin(skew) for x, y in corners]
    down = [y * math.cos(skew) - x * math.sin(skew) for x, y in corners]
    margin = 0.15 * min(max(down) - min(down), max(across) - min(across))  # the engine pads its boxes
    return Piece(text.strip(), min(across) + margin, min(down) + margin, max(across) - margin, max(down) - margin)
