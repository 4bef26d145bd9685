"""The header of the column in which a value stands, in the tables that documents are read as."""

import re

_REACH = 20_000
_BAR = re.compile(r"(?<!\\)\|")  # one within a cell is escaped
_RULE = re.compile(r"\|(?:\s*:?-+:?\s*\|)+")


def header_above(text: str, at: int) -> str | None:
    line_start = text.rfind("\n", 0, at) + 1
    if not text.startswith("|", line_start):
        return None
    column = len(_BAR.findall(text, line_start, at))
    above = text[max(line_start - _REACH, 0) : line_start].splitlines()
    while above and above[-1].startswith("|"):
        if _RULE.fullmatch(above.pop().strip()) and above:
            headers = _BAR.split(above[-1])
            return (headers[column].strip() or None) if column < len(headers) else None
    return None
