"""Where a passage of a document's text stands on its original page: of a PDF or a scan, also inside another file."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..spec.limits import FileLimits
from ..spec.resources.items import PageBoxes
from ..system.parser_process import parse_in_child
from . import ocr
from .drafts import Box, Part
from .readers.formats import enclosed_in, format_of
from .readers.pictures import count_pages, open_pdf, open_picture, render

_SIDE = 2000  # pixels, for OCR
_PAGE = re.compile(r"\bpage (\d+)")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class SoughtPassage:
    label: str  # of the part that has the passage, such as `page 2 of attachment bill.pdf`
    passage: str
    earlier: int  # how often that part has the same words before
    values: list[str]
    by_ocr: bool


@dataclass(frozen=True)
class _Letter:
    letter: str
    box: Box
    starts_word: bool


def _plain(text: str) -> str:
    return "".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


async def boxes_of(
    name: str,
    content: bytes,
    limits: FileLimits,
    part: Part,
    span: tuple[int, int],
    values: list[str],
    *,
    can_ocr: bool,
) -> PageBoxes | None:
    """`span` is in the part's text. None if that is not on a page, as a mail's body is not."""
    passage = part.text[span[0] : span[1]]
    earlier = _plain(part.text[: span[0]]).count(_plain(passage)) if _plain(passage) else 0
    sought = SoughtPassage(part.label, passage, earlier, values, part.by_ocr and can_ocr)
    found = await parse_in_child(_find, name, content, limits, sought, lane="scanning" if sought.by_ocr else "reading")
    return found and PageBoxes.model_validate(found)


def _files(
    name: str, content: bytes, limits: FileLimits, label: str, path: tuple[int, ...] = ()
) -> Iterator[tuple[str, bytes, tuple[int, ...], int]]:
    """Each file that the label may mean, with its path and the page. Two attachments can have one name."""
    if format_of(name, content) in ("pdf", "picture"):
        page = _PAGE.search(label)
        yield name, content, path, int(page[1]) if page else 1
        return
    for number, file in enclosed_in(name, content, limits):
        if label.endswith(file.label):
            yield from _files(
                file.name, file.content, limits, label.removesuffix(file.label).removesuffix(" of "), (*path, number)
            )


def _find(name: str, content: bytes, limits: FileLimits, sought: SoughtPassage) -> dict[str, Any] | None:
    best: PageBoxes | None = None
    for inner_name, inner, path, page in _files(name, content, limits, sought.label):
        if format_of(inner_name, inner) == "pdf":
            with open_pdf(inner_name, inner) as pdf:
                pages = len(pdf)
                letters = _printed(pdf[page - 1]) if page <= pages else []
        else:
            pages, letters = count_pages(open_picture(inner_name, inner)), []
        if page > pages:
            continue
        if sought.by_ocr:
            letters = _recognised(render(inner_name, inner, limits, page, _SIDE))
        passage = _passage(_in_lines(letters), sought)
        boxes = [_around(line) for line in _in_lines(passage)]
        values = [box for value in sought.values if (box := _value(passage, value))]
        if best is None or (boxes and not best.passage):
            best = PageBoxes(name=inner_name, enclosed=list(path), page=page, pages=pages, passage=boxes, values=values)
    return best and best.model_dump()


def _printed(page: Any) -> list[_Letter]:
    text, bitmap = page.get_textpage(), page.render(scale=min(2, _SIDE / max(page.get_size())))
    on_bitmap = bitmap.get_posconv(page).to_bitmap  # it knows how the page is turned and cropped
    letters, starts_word = [], True
    for at in range(text.count_chars()):
        plain = _plain(text.get_text_range(at, 1))
        left, bottom, right, top = text.get_charbox(at, loose=True)
        (x0, y0), (x1, y1) = on_bitmap(left, top), on_bitmap(right, bottom)
        across, down = sorted([x0 / bitmap.width, x1 / bitmap.width]), sorted([y0 / bitmap.height, y1 / bitmap.height])
        letters += [_Letter(each, (across[0], down[0], across[1], down[1]), starts_word) for each in plain]
        starts_word = not plain
    return letters


def _recognised(picture: Any) -> list[_Letter]:
    """OCR places whole lines, so their letters are spread evenly."""
    letters = []
    for corners, text, _ in ocr.lines_on(picture):
        across, down = [x / picture.width for x, _ in corners], [y / picture.height for _, y in corners]
        step = (max(across) - min(across)) / max(len(text), 1)
        for at, char in enumerate(text):
            box = (min(across) + at * step, min(down), min(across) + (at + 1) * step, max(down))
            letters += [_Letter(each, box, not text[at - 1 : at].isalnum()) for each in _plain(char)]
    return letters


def _in_lines(letters: list[_Letter]) -> list[list[_Letter]]:
    """As a person sees them, whatever the order in which the file draws them."""
    lines: list[list[_Letter]] = []
    for letter in sorted(letters, key=lambda each: each.box[1] + each.box[3]):
        if lines and (letter.box[1] + letter.box[3]) / 2 <= lines[-1][0].box[3]:
            lines[-1].append(letter)
        else:
            lines.append([letter])
    return [sorted(line, key=lambda each: each.box[0]) for line in lines]


def _spelled(letters: list[_Letter]) -> str:
    return "".join(each.letter for each in letters)


def _passage(lines: list[list[_Letter]], sought: SoughtPassage) -> list[_Letter]:
    """Its very letters or else, as where a cell wraps, the line with most of its words."""
    letters, needle = [letter for line in lines for letter in line], _plain(sought.passage)
    starts = [found.start() for found in re.finditer(re.escape(needle), _spelled(letters))] if needle else []
    if starts:
        start = starts[min(sought.earlier, len(starts) - 1)]
        return letters[start : start + len(needle)]
    words = set(filter(None, map(_plain, sought.passage.split())))

    def shared(line: list[_Letter]) -> int:
        spelled = _spelled(line)
        return sum(len(word) for word in words if word in spelled)

    best = max(lines, key=shared, default=[])
    return best if 2 * shared(best) > sum(map(len, words)) else []


def _value(passage: list[_Letter], value: str) -> Box | None:
    """A figure's box takes in its trailing zeros."""
    needle, spelled = _plain(value), _spelled(passage)
    pattern = re.compile(re.escape(needle) + ("0*" if re.fullmatch(r"-?[\d.]+", value) else ""))
    for start in (at for at, letter in enumerate(passage) if letter.starts_word and needle):
        found = pattern.match(spelled, start)
        ends = range(found.end(), start + len(needle) - 1, -1) if found else ()
        end = next((at for at in ends if at == len(passage) or passage[at].starts_word), None)
        if end is not None:
            return _around(passage[start:end])
    return None


def _around(letters: list[_Letter]) -> Box:
    left, top, right, bottom = zip(*(letter.box for letter in letters), strict=True)
    return min(left), min(top), max(right), max(bottom)
