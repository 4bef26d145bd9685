"""Pictures of text: read on this machine, or drawn for a vision model. One page at a time, in a child process."""

import base64
import io
import math
import os
import re
import statistics
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Any

from ..spec.errors import Unreadable
from ..spec.extras import is_installed
from ..spec.jsons import clean
from ..spec.limits import FileLimits
from ..spec.settings import Settings
from ..system.parser_process import parse_in_child, tidy
from .drafts import Recognised, Scan
from .readers.formats import descend
from .readers.page_layout import scanned_text
from .readers.pictures import render
from .readers.pieces import PlacedText

if TYPE_CHECKING:
    from PIL.Image import Image

ILLEGIBLE = "[illegible]"
_SIDE = 2000  # pixels; about 170 dpi for a page
_FEW_LINES, _BORDER = 10, 200
_SURE, _LEGIBLE = 0.9, 0.7  # the engine's confidence
_UNKNOWN_LETTERS = "\ufffd"
_GREEK_WORD = re.compile("[\u0370-\u03ff]{3}")  # the engine has only the letters that formulas use
_OTHER_SCRIPTS = "It reads Latin, Chinese and Japanese letters. For other scripts, set PERDURE_OCR_MODEL."

Line = tuple[list[list[float]], str, float]  # its four corners, its text and the confidence


def engine_name(reader_version: int) -> str:
    """What the results of this machine's OCR are kept under."""
    return f"rapidocr {reader_version}"


def runs_here(settings: Settings) -> bool:
    return settings.ocr_slots > 0 and is_installed("ocr")


def is_offered(settings: Settings) -> bool:
    return settings.ocr_model is not None or runs_here(settings)


async def recognise(name: str, content: bytes, limits: FileLimits, scan: Scan) -> Recognised:
    try:
        return Recognised(*clean(await parse_in_child(_recognise, name, content, limits, scan, lane="scanning")))
    except Unreadable as error:
        cause = str(error).replace(name, "The file")  # all workspaces that hold the file share the result
        return Recognised("", f"OCR failed on it: {cause}", lasting=False)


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
    picture = _picture(name, content, limits, scan)
    if picture is None:
        return None
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()


@cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it when it is loaded
    import cv2  # pyright: ignore[reportMissingImports]
    from rapidocr import RapidOCR  # pyright: ignore[reportMissingImports]

    class Engine(RapidOCR):
        def recognize_txt(self, img: Any) -> Any:
            """A line of which no letter is known would be dropped without a trace."""
            found: Any = super().recognize_txt(img)
            found.txts = tuple(text if text.strip() else _UNKNOWN_LETTERS for text in found.txts or ())
            return found

    os.nice(10)  # runs come first
    cv2.setNumThreads(0)
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    own = {"use_cls": False, "text_score": 0.0, "max_side_len": 4 * _SIDE, "log_level": "critical"}
    return Engine(params=threads | {f"Global.{name}": value for name, value in own.items()})


def lines_on(picture: "Image") -> list[Line]:
    """The engine overlooks small print on a nearly empty page, so there the remaining ink gets a closer look."""
    from PIL import ImageDraw, ImageOps

    lines = _found(picture)
    if len(lines) >= _FEW_LINES:
        return lines
    rest = picture.copy()
    draw = ImageDraw.Draw(rest)
    for corners, _, _ in lines:
        draw.polygon([(x, y) for x, y in corners], fill="white", outline="white", width=4)
    ink = rest.convert("L").point([255] * 160 + [0] * 96).getbbox()
    if ink is None:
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
    best = lines_on(picture)
    is_sideways = 2 * sum(_runs_down(corners) for corners, _, _ in best) > len(best)
    for degrees in (90, 270) if is_sideways else (180,):
        if _confidence(best) < _SURE:
            best = max(best, lines_on(picture.rotate(degrees, expand=True)), key=_confidence)
    return best


def _recognise(name: str, content: bytes, limits: FileLimits, scan: Scan) -> tuple[str, str | None]:
    picture = _picture(name, content, limits, scan)
    if picture is None:
        return "", None
    lines = [line for line in _upright_lines(picture) if not _is_speck(line)]
    slopes = [math.atan2(c[1][1] - c[0][1], c[1][0] - c[0][0]) for c, text, _ in lines if len(text) > 10]
    skew = statistics.median(slopes) if slopes else 0
    pieces = [_piece(line[1] if _is_legible(line) else ILLEGIBLE, line[0], skew) for line in lines]
    result = judged(tidy(scanned_text(pieces)))
    return result.text, result.fault and f"{result.fault} {_OTHER_SCRIPTS}"


def _length(corners: list[list[float]]) -> float:
    """Of a line, in its own heights."""
    return math.dist(corners[0], corners[1]) / (math.dist(corners[0], corners[3]) or 1)


def _is_speck(line: Line) -> bool:
    """A short mark that cannot be read, such as a signature's stroke."""
    corners, text, _ = line
    return not _is_legible(line) and len(text) <= 3 and _length(corners) < 2.5


def _is_legible(line: Line) -> bool:
    """The engine passes over letters that it lacks, and is sure of the rest: too little text for the line's length."""
    corners, text, score = line
    if score < _LEGIBLE or text == _UNKNOWN_LETTERS or _GREEK_WORD.search(text):
        return False
    letters = "".join(text.split())
    filled = sum(1 if unicodedata.east_asian_width(letter) in "WF" else 0.5 for letter in letters)
    has_lost_words = "  " in text or text != text.strip()
    return _length(corners) < 2.5 or filled / _length(corners) > (0.7 if has_lost_words else 0.33)


def _piece(text: str, corners: list[list[float]], skew: float) -> PlacedText:
    across = [x * math.cos(skew) + y * math.sin(skew) for x, y in corners]
    down = [y * math.cos(skew) - x * math.sin(skew) for x, y in corners]
    margin = 0.15 * min(max(down) - min(down), max(across) - min(across))  # the engine pads its boxes
    return PlacedText(text.strip(), min(across) + margin, min(down) + margin, max(across) - margin, max(down) - margin)
