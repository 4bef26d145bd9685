"""How a value is put into a URL, SQL or Python so that it stays a value."""

import re
from urllib.parse import quote

from ..spec.expressions import Escape
from ..spec.jsons import show

# Strings and comments that have ended. A quote mark inside one opens nothing.
_CLOSED_IN_SQL = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*\n|/\*.*?\*/""", re.DOTALL)
_CLOSED_IN_PYTHON = re.compile(
    r"""
      '{3} (?:\\.|[^\\])*? '{3}  |  '(?!'') (?:\\.|[^'\\\n])* '
    | "{3} (?:\\.|[^\\])*? "{3}  |  "(?!"") (?:\\.|[^"\\\n])* "
    | \#[^\n]*\n
    """,
    re.DOTALL | re.VERBOSE,
)


def _open_quote(before: str, closed: re.Pattern[str]) -> str | None:
    """The quote mark of the string that the text ends inside, if it does."""
    rest = closed.sub("", before)
    return next((mark for mark in rest if mark in "'\""), None)


def in_url(value: object, before: str) -> str:
    text = "" if value is None else show(value)
    if not before:
        return text  # the start of a URL is a URL
    return quote(text, safe="").replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def in_sql(value: object, before: str) -> str:
    if mark := _open_quote(before, _CLOSED_IN_SQL):
        return ("" if value is None else show(value)).replace(mark, mark * 2)
    if isinstance(value, list):
        return "[" + ", ".join(in_sql(part, "") for part in value) + "]"
    if isinstance(value, str | dict):
        return "'" + show(value).replace("'", "''") + "'"
    return f" {show(value)}"  # the space keeps a negative number after a minus from starting a comment


def in_python(value: object, before: str) -> str:
    if _open_quote(before, _CLOSED_IN_PYTHON):
        return re.sub(r"""[\\'"\n\r{}]""", lambda mark: f"\\x{ord(mark[0]):02x}", show(value))
    return repr(value)


ESCAPES: dict[tuple[str, str], Escape] = {
    ("http_request", "url"): in_url,
    ("web_fetch", "url"): in_url,
    ("query", "sql"): in_sql,
    ("python", "code"): in_python,
}
