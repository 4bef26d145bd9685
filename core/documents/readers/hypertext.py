"""HTML as Markdown. Headings, lists, tables and links stay. Emphasis and escapes go, as a quote has none."""

import re
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...spec.limits import FileLimits
from ...system.parser_process import past_limit, tidy
from .notation import check_box, numeral, raised, repeated_below, table, table_in_cell

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

# HTML lets these go unclosed. After another unclosed tag, the parser nests each in the one before.
_END_TAG_OPTIONAL = frozenset({"html", "body", "p", "li", "dt", "dd", "tr", "td", "th", "option"})
# markdownify takes these for inline, and would run `12` and `4` together.
_BLOCKS = {"address", "aside", "center", "details", "fieldset", "figure", "footer", "form", "header", "legend", "main"}
_BLOCKS |= {"nav", "summary", "textarea", "title", "caption", "text"}
_LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_STRUCK = re.compile(r"text-decoration[-\w]*\s*:[^;]*line-through", re.IGNORECASE)
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_RAISED = re.compile(r"vertical-align\s*:\s*(super|top)|(?<![-\w])top\s*:\s*-", re.IGNORECASE)
_MAX_SPAN = 1000


def html_text(name: str, html: str, limits: FileLimits) -> str:
    from bs4 import BeautifulSoup, Tag, UnusualUsageWarning

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):  # XHTML, or a page of one URL
        soup = BeautifulSoup(html, "lxml", huge_tree=True)
    depths = {id(soup): 0}
    tags = [tag for tag in soup.descendants if isinstance(tag, Tag)]
    for tag in tags:
        depths[id(tag)] = depths[id(tag.parent)] + (tag.name not in _END_TAG_OPTIONAL)
        if depths[id(tag)] > limits.max_nesting:
            raise past_limit(name, limits, "max_nesting", "is nested more than {} deep")
    for tag in reversed(tags):
        shown = _shown_as(tag)
        if shown is not None:
            tag.replace_with(shown)
        elif tag.name in _BLOCKS:
            tag.name = "div"
        elif tag.name == "strike" or (tag.name in ("span", "font") and _STRUCK.search(str(tag.get("style")))):
            tag.name = "del"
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
    """Whether the next cell, row or item was nested in it, and must not vanish with it."""
    inner, lists = tag.find(tag.name) if tag.name in _END_TAG_OPTIONAL else None, ["table", "ul", "ol", "dl"]
    return inner is not None and inner.find_parent(lists) is tag.find_parent(lists)


def _markdown(soup: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def process_tag(self, node: "Tag", parent_tags: Any = None) -> str:
            if node.name != "table":
                return super().process_tag(node, parent_tags)  # pyright: ignore[reportAttributeAccessIssue]
            around, rows = set[str](parent_tags or ()), _take_cells(node)
            if _is_scaffolding(node, rows):
                blocks = [self._content(cell, around) for row in rows for cell in row]
            else:
                grid = list(
                    _grid([[(cell, self._content(cell, around | {"td", "_inline"})) for cell in row] for row in rows])
                )
                blocks = [table_in_cell(grid) if "td" in around else table(grid)]
            return "\n\n{}\n\n".format("\n\n".join(filter(None, [self._content(node, around), *blocks])))

        def _content(self, cell: "Tag", around: set[str]) -> str:
            cell.name = "div"
            return self.process_tag(cell, around).strip()

        def convert_li(self, el: "Tag", text: str, parent_tags: object) -> str:
            item = super().convert_li(el, text, parent_tags)  # pyright: ignore[reportAttributeAccessIssue]
            style = _LIST_STYLES.get(str(el.parent and el.parent.get("type")), "decimal")
            return re.sub(r"^\d+", lambda number: numeral(int(number[0]), style), item)

        def convert_hN(self, n: int, el: "Tag", text: str, parent_tags: Any) -> str:
            return f" {text} " if "_inline" in parent_tags else super().convert_hN(n, el, text, parent_tags)  # pyright: ignore[reportAttributeAccessIssue]

    options = {"heading_style": "atx", "bullets": "-", "escape_asterisks": False, "escape_underscores": False}
    return Converter(strip=["img", "b", "strong", "i", "em"], **options).convert_soup(soup)


def _take_cells(grid: "Tag") -> list[list["Tag"]]:
    """Takes the table's own cells out of it, row by row. Its caption and any text between the cells stay behind."""
    from bs4 import Tag

    rows: list[list[Tag]] = [[]]
    waiting = [child for child in reversed(grid.contents) if isinstance(child, Tag)]
    while waiting:
        tag = waiting.pop()
        if tag.name == "tr":
            rows.append([])
            tag.name = "div"
        elif tag.name in ("td", "th"):
            rows[-1].append(tag.extract())
        if tag.name != "table":
            waiting += [child for child in reversed(tag.contents) if isinstance(child, Tag)]
    return [row for row in rows if row]


def _is_scaffolding(grid: "Tag", rows: list[list["Tag"]]) -> bool:
    """Mails and old pages are laid out with tables, around the ones that hold figures."""
    filled = [[cell for cell in row if next(cell.stripped_strings, None)] for row in rows]
    if max(map(len, rows), default=0) <= 1:
        return True
    return any(cell.find("table") for row in rows for cell in row) and (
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
