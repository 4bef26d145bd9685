"""Spaces that YAML takes for letters, as a job file has them once it is copied from a web page or a mail."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from ...core.spec.errors import Invalid
from ...core.spec.job import read_job

_ODD = "[\u00a0\u2000-\u200b\u202f\u205f\u3000]"
# Between words, such a space is text like any other.
_AMONG_THE_MARKS = re.compile(rf"(?:^[ -]*|[:,\[{{] *)({_ODD})|({_ODD}) *\r?$", re.MULTILINE)
_IN_A_NAME = re.compile(rf"^-?{_ODD}|:{_ODD}")


def odd_space_in(content: bytes) -> str:
    """A line to add to an error, or nothing."""
    text = content.decode("utf-8-sig", "replace")
    found = _AMONG_THE_MARKS.search(text)
    if found is None:
        return ""
    at = max(found.start(1), found.start(2))
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    name = f"{unicodedata.name(text[at]).lower()} (U+{ord(text[at]):04X})"
    return f"\nLine {line} has a {name} in column {column}. Replace each with an ordinary space."


def refuse_if_misread(path: Path, document: dict[str, Any], values: list[Any], odd_space: str) -> None:
    """`values` are all those in the document. A file in which the spaces do no harm is left as it is."""
    names = (name for value in values if isinstance(value, dict) for name in value)
    if any(map(_IN_A_NAME.search, names)):
        raise Invalid(f"{path} is not read as it looks.{odd_space}")
    try:
        read_job(document)
    except Invalid as error:
        raise Invalid(f"{error}{odd_space}", error.code) from None
