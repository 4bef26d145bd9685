"""RTF: deleted and hidden text, raised marks, form fields, text boxes, comments, and page headers and footers."""

import re
from dataclasses import dataclass, replace

from ..notation import TICKED, UNTICKED, check_box, raised
from .package import Spelled

_TOKEN = re.compile(r"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'[0-9a-fA-F]{2}|\\.|[{}]|[^\\{}]+", re.DOTALL)
_SHOWN_APART = re.compile(r"(header|footer)[lrf]?|shptxt|annotation")
_FORMATTING = re.compile(r"\\(?!u-?\d)[a-z]+-?\d* ?|\\\*|[\s{}]")  # `\u1234` is a letter
_AUTHOR = re.compile(r"\\atnauthor ([^{}]{1,200})\}")
_BOXES = {0xF0FE: TICKED, 0xF0FD: TICKED, 0xF0A8: UNTICKED, 0xF06F: UNTICKED}
_FIELD = re.compile(
    r"\{\\field\b(?:(?!\\field\b).){0,2000}?\\fftype([12])((?:(?!\\fldrslt|\\field\b).){0,4000})", re.DOTALL
)


@dataclass(frozen=True)
class _Look:
    is_deleted: bool = False
    is_hidden: bool = False
    is_raised: bool = False


def spell_out(content: bytes) -> Spelled:
    if re.search(rb"\\bin[1-9]", content):  # raw bytes follow, among which a brace means nothing
        return Spelled(content)
    body: list[str] = []
    apart: dict[str, list[str]] = {"header": [], "footer": [], "shptxt": [], "annotation": []}
    by = ""
    look, groups = _Look(), list[tuple[_Look, int, str | None]]()
    for token in _TOKEN.finditer(_FIELD.sub(_with_value, content.decode("latin-1"))):
        text, word, number = token[0], token[1], token[2]
        if text == "{":
            groups.append((look, len(body), None))
        elif text == "}" and len(groups) > 1:
            look, start, place = groups.pop()
            if place:
                apart[place].append(_as_paragraph(body[start:], place, by))
                del body[start:]
                continue
        elif word == "atnauthor":
            author = _AUTHOR.match(token.string, token.start())
            by = f" by {author[1]}" if author else ""
        elif word and groups and (shown := _SHOWN_APART.fullmatch(word)):
            groups[-1] = (*groups[-1][:2], shown[1] or word)
            continue
        elif word and word not in ("u", "tab"):
            look = _after(look, word, number != "0")
        elif (look.is_deleted or look.is_hidden) and text not in ("}", "\\*"):
            continue
        elif word == "u" and (box := _BOXES.get(int(number or 0) % 0x10000)):
            text = rf"\u{ord(box)} "
        elif look.is_raised and text[0] not in "\\}":
            text = _escaped(raised(text)) if text.isascii() else text
        body.append(text)
    whole = "".join(body).rstrip("\0\r\n ").removesuffix("}")
    # Each text once, and after the body, since before it they would precede the table of fonts.
    shown = {_FORMATTING.sub("", group): group for groups in apart.values() for group in groups}
    return Spelled((whole + r"\par\pard\plain " + "".join(shown.values()) + "}").encode("latin-1"))


def _as_paragraph(group: list[str], place: str, by: str) -> str:
    if place != "annotation":
        return "".join(group) + r"\par}"
    line = "".join(" " if token.strip() == r"\par" else token for token in group)
    shown = re.sub(r"^\{\s*\\\*", "{", line)  # the star tells a parser to pass over the group
    return rf"{{[Comment{by}: {shown}}}]\par}}"


def _after(look: _Look, word: str, is_on: bool) -> _Look:
    match word:
        case "plain":
            return _Look()
        case "deleted":
            return replace(look, is_deleted=is_on)
        case "v":
            return replace(look, is_hidden=is_on)
        case "super" | "up":
            return replace(look, is_raised=is_on)
        case "nosupersub" | "sub":
            return replace(look, is_raised=False)
    return look


def _escaped(text: str) -> str:
    return "".join(char if char.isascii() else rf"{{\uc1\u{ord(char)}?}}" for char in text)


def _with_value(field: re.Match[str]) -> str:
    result, default = (re.search(rf"\\{word}(\d{{1,4}})", field[0]) for word in ("ffres", "ffdefres"))
    chosen = int(result[1]) if result and result[1] != "25" else int(default[1]) if default else 0
    if field[1] == "1":
        return f"{{ {_escaped(check_box(chosen == 1))} }}{field[0]}"
    entries = re.findall(r"\\ffl ?([^{}]*)\}", field[2])
    return f"{{ {entries[chosen]}}}{field[0]}" if chosen < len(entries) else field[0]
