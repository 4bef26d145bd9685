"""Where a Jinja template's tags are. A tag ends as it does for the engine: outside of strings and braces."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

STRING = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')"""
_OPENING = re.compile(r"(?P<raw>\{%[-+]?\s*+raw\s*+[-+]?%\})|\{[{%#][-+]?")
_END_OF_RAW = re.compile(r"\{%[-+]?\s*+endraw\s*+[-+]?%\}")
_MARK = re.compile(rf"""{STRING}|%\}}|[{{}}"']""", re.DOTALL)


@dataclass(frozen=True)
class Tag:
    start: int
    opening: str  # with its mark for white space, as is `closing`
    inside: str
    closing: str

    @property
    def is_placeholder(self) -> bool:
        return self.opening.startswith("{{")

    @property
    def is_comment(self) -> bool:
        return self.opening.startswith("{#")

    @property
    def text(self) -> str:
        return self.opening + self.inside + self.closing

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@lru_cache(maxsize=4096)
def tags_in(template: str) -> tuple[Tag, ...]:
    """Without raw blocks. A tag that is never closed takes the rest of the text, and has no `closing`."""
    return tuple(_scan(template))


def _scan(template: str) -> Iterator[Tag]:
    at = 0
    while opening := _OPENING.search(template, at):
        if opening["raw"]:
            ending = _END_OF_RAW.search(template, opening.end())
            at = ending.end() if ending else len(template)
            continue
        stop = _closing_at(template, opening[0][1], opening.end())
        if stop < 0:
            stop = at = len(template)
        else:
            at = stop + 2
            if stop > opening.end() and template[stop - 1] in "-+":  # the mark for white space is part of the closing
                stop -= 1
        yield Tag(opening.start(), opening[0], template[opening.end() : stop], template[stop:at])


def _closing_at(template: str, kind: str, start: int) -> int:
    if kind == "#":
        return template.find("#}", start)
    closing, depth = "}}" if kind == "{" else "%}", 0
    for mark in _MARK.finditer(template, start):
        if mark[0] in ("'", '"'):
            break
        if depth <= 0 and template.startswith(closing, mark.start()):
            return mark.start()
        depth += (mark[0] == "{") - (mark[0] in ("}", "%}"))
    return -1


def with_tags_replaced(template: str, replace: Callable[[Tag], str]) -> str:
    pieces, at = [], 0
    for tag in tags_in(template):
        pieces += template[at : tag.start], replace(tag)
        at = tag.end
    return "".join(pieces) + template[at:]
