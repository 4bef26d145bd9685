"""HTML as Markdown. Headings, lists, tables and links stay. Emphasis and escapes go, as a quote has none."""

import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...spec.limits import FileLimits
from ..parsing import past_limit, tidy
from .notation import check_box, raised, repeated_below, table, table_in_cell

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

# HTML lets these go unclosed, and the parser then nests each in the one before.
_END_TAG_OPTIONAL = frozenset({"p", "li", "dt", "dd", "tr", "td", "th", "option"})
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_RAISED = re.compile(r"vertical-align\s*:\s*(super|top)|(?<![-\w])top\s*:\s*-", re.IGNORECASE)
_MAX_SPAN = 1000


def html_text(name: str, html: str, limits: FileLimits) -> str:
    from bs4 import BeautifulSoup, Tag

    soup = BeautifulSoup(html, "html.parser")
    depths = {id(soup): 0}
    tags = [tag for tag in soup.descendants if isinstance(tag, Tag)]
    for tag in tags:
        depths[id(tag)] = depths[id(tag.parent)] + (tag.name not in _END_TAG_OPTIONAL)
        if depths[id(tag)] > limits.max_nesting:
            raise past_limit(name, limits, "max_nesting", "is nested more than {} deep")
    for tag in reversed(tags):
        if (shown := _shown_as(tag)) is not None:
            tag.replace_with(shown)
    usual_depth = sys.getrecursionlimit()
    sys.setrecursionlimit(usual_depth + 6 * len(depths))
    try:
        return tidy(_markdown(soup)).strip()
    finally:
        sys.setrecursionlimit(usual_depth)


def _shown_as(tag: "Tag") -> str | None:
    """The text that stands for an element whose content is not what a person sees."""
    style = str(tag.get("style", ""))
    if _HIDDEN.search(style) and tag.name not in ("html", "body") and not _is_unclosed(tag):
        return ""
    if tag.name == "sup" or (tag.name in ("span", "font") and _RAISED.search(style) and len(tag.get_text()) <= 4):
        return raised(tag.get_text())
    if tag.name == "select":
        chosen = tag.find("option", selected=True) or tag.find("option")
        return f" {next(chosen.stripped_strings, '')} " if chosen else ""
    if tag.name == "input":
        kind = str(tag.get("type", "text")).lower()
        if kind in ("checkbox", "radio"):
            return f" {check_box(tag.has_attr('checked'))} "
        is_typed = kind not in ("hidden", "password", "submit", "button", "image", "reset")
        return f" {tag['value']} " if is_typed and tag.get("value") else None
    return None


def _is_unclosed(tag: "Tag") -> bool:
    return tag.name in _END_TAG_OPTIONAL and tag.find(tag.name, recursive=False) is not None


def _markdown(soup: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def process_tag(self, node: "Tag", parent_tags: Any = None) -> str:
            if node.name != "table":
                return super().process_tag(node, parent_tags)  # pyright: ignore[reportAttributeAccessIssue]
            around, rows = set[str](parent_tags or ()), _rows(node)
            captions = [caption.get_text().strip() for caption in node.find_all("caption", recursive=False)]
            if _is_scaffolding(node, rows):
                blocks = [self._content(cell, around) for row in rows for cell in row]
            else:
                grid = list(
                    _grid([[(cell, self._content(cell, around | {"td", "_inline"})) for cell in row] for row in rows])
                )
                blocks = [table_in_cell(grid) if "td" in around else table(grid)]
            return "\n\n{}\n\n".format("\n\n".join(filter(None, captions + blocks)))

        def _content(self, cell: "Tag", around: set[str]) -> str:
            cell.name = "div"
            return self.process_tag(cell, around).strip()

        def convert_s(self, el: "Tag", text: str, parent_tags: Any) -> str:
            return self.convert_del(el, text, parent_tags)  # pyright: ignore[reportAttributeAccessIssue]

        convert_strike = convert_s

    options = {"heading_style": "atx", "bullets": "-", "escape_asterisks": False, "escape_underscores": False}
    return Converter(strip=["img", "b", "strong", "i", "em"], **options).convert_soup(soup)


def _rows(grid: "Tag") -> list[list["Tag"]]:
    """The table's own cells, taken out of each other where they were left unclosed."""
    from bs4 import Tag

    rows: list[list[Tag]] = [[]]
    waiting = [child for child in reversed(grid.contents) if isinstance(child, Tag)]
    while waiting:
        tag = waiting.pop()
        if tag.name == "tr":
            rows.append([])
        elif tag.name in ("td", "th"):
            rows[-1].append(tag)
        if tag.name != "table":
            waiting += [child for child in reversed(tag.contents) if isinstance(child, Tag)]
        if tag.name in ("tr", "td", "th") and tag.parent and tag.parent.name in ("td", "th", "p"):
            tag.extract()
    return [row for row in rows if row]


def _is_scaffolding(grid: "Tag", rows: list[list["Tag"]]) -> bool:
    """Mails and old pages are laid out with tables, around the ones that hold figures."""
    filled = [[cell for cell in row if next(cell.stripped_strings, None)] for row in rows]
    if max(map(len, rows), default=0) <= 1:
        return True
    return grid.find("table") is not None and (
        grid.get("role") == "presentation" or sum(len(row) > 1 for row in filled) < 2
    )


def _span(cell: "Tag", name: str) -> int:
    given = str(cell.get(name, "")).strip()
    return min(max(int(given[:9]), 1), _MAX_SPAN) if given.isdecimal() else 1


def _grid(rows: list[list[tuple["Tag", str]]]) -> Iterator[list[str]]:
    covered: dict[int, tuple[int, str]] = {}  # by column: until which row, and with what
    for index, cells in enumerate(rows):
        row = {column: text for column, (until, text) in covered.items() if index < until}
        column = 0
        for cell, text in cells:
            while column in row:
                column += 1
            for shown in [text] + [""] * (_span(cell, "colspan") - 1):
                row[column], covered[column] = shown, (index + _span(cell, "rowspan"), repeated_below(shown))
                column += 1
        yield [row.get(at, "") for at in range(max(row) + 1)]
