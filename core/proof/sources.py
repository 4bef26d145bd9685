"""The text that quotes are taken from: an item's row or file, then what tools have made of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

from ..documents.text import DocumentText

COVER = "░"  # stands for each character that the model was not shown, so that all positions stay
_BREAK = "\n\n"
_WORD = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class _Continued(DocumentText):
    own_length: int = 0

    def page_at(self, offset: int) -> int | None:
        return super().page_at(offset) if offset < self.own_length else None


def continued(document: DocumentText, texts: list[str]) -> DocumentText:
    if not texts:
        return document
    own = {each.name: getattr(document, each.name) for each in fields(DocumentText)}
    return replace(_Continued(**own, own_length=len(document.text)), text=_BREAK.join([document.text, *texts]))


def covered(text: str) -> str:
    return COVER * len(text)


def uncovered_in(document: DocumentText, shown: Iterable[tuple[str, str]]) -> DocumentText:
    """Only what the model was shown of it, each piece given with the name that it may stand under."""
    text, spans, reworded = document.text, list[tuple[int, int]](), set[str]()
    for name, piece in shown:
        found = next((each for each in (f"{name}: {piece}", piece) if each in text), None)
        if found is None:  # an expression has changed it, and left these words
            reworded |= set(_WORD.findall(piece.casefold()))
        else:
            start = text.index(found)
            spans.append((start, start + len(found)))
    if reworded:
        spans += [word.span() for word in _WORD.finditer(text) if word[0].casefold() in reworded]
    parts, done = [], 0
    for start, end in [*sorted(spans), (len(text), len(text))]:
        between = text[done:start]
        parts += [between if between.isspace() else _cover_inside(between), text[max(start, done) : end]]
        done = max(done, end)
    return replace(document, text="".join(parts))


def _cover_inside(text: str) -> str:
    """The spaces at its ends stay, since they set off the words beside it."""
    inside = text.strip()
    return text.replace(inside, covered(inside), 1)


def without_covers(text: str) -> str:
    return re.sub(f"{COVER}+", "[…]", text)
