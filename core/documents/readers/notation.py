"""How every reader writes what plain text has no form for: tables, list numbers, raised marks, boxes and comments."""

import re
from collections.abc import Sequence

TICKED, UNTICKED = "☒", "☐"
# Symbol fonts keep their signs at the places of letters, or of private characters from U+F000 on.
_WINGDINGS = dict.fromkeys("\xfe\xfdx", TICKED) | dict.fromkeys("\xa8opqr", UNTICKED) | {"\xfc": "✓", "\xfb": "✗"}
_WINGDINGS_2 = dict.fromkeys("QRST", TICKED) | {"\xa3": UNTICKED, "*": UNTICKED, "P": "✓", "O": "✗"}
_SYMBOL = dict(zip("\xa3\xb3\xb1\xb4\xb0\xb9-mD\xb7", "≤≥±×°≠−μΔ•", strict=True))
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_RAISED = str.maketrans("0123456789+-−()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")


def raised(text: str) -> str:
    """`$4,500²`. Letters stay as they are, as in `15th`: they make no other figure."""
    return text.translate(_RAISED) if any(map(str.isdigit, text)) else text


def numeral(number: int, style: str) -> str:
    """`style` is `decimal`, or `lower_` or `upper_` with `alpha` or `roman`."""
    if style == "decimal" or not 0 < number < 4000:
        return str(number)
    text = ""
    if style.endswith("alpha"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for value, letters in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text


def check_box(is_ticked: bool) -> str:
    return TICKED if is_ticked else UNTICKED


def symbol(font: str, char: str) -> str | None:
    """What a character of a symbol font shows, if it is one that carries meaning."""
    font = re.sub(r"[^a-z0-9]", "", font.lower())
    signs = _WINGDINGS_2 if "wingdings2" in font else _WINGDINGS if "wingdings" in font else {}
    return (_SYMBOL if font.endswith(("symbol", "symbolmt")) else signs).get(chr(ord(char) & 0xFF))


def comment(text: str, author: str | None = None, place: str | None = None) -> str:
    """It follows the text, since within it a reviewer's figure would pass for the document's."""
    by, on = f" by {author}" if author else "", f" on {place}" if place else ""
    return " ".join(f"[Comment{by}{on}: {text.strip()}]".split()) if text.strip() else ""


def opening(paragraph: str) -> str | None:
    """The first words of a paragraph, to say where a comment stands."""
    words = paragraph.split()
    more = "…" if len(words) > 10 else ""
    return f"“{' '.join(words[:10])[:100]}{more}”" if words else None


def repeated_below(text: str) -> str:
    """What the further rows of a cell that is merged down show. An amount must not be counted twice."""
    return text if re.search(r"[^\W\d_]", text) else ""


def table(rows: Sequence[Sequence[str]]) -> str:
    width = max(map(len, rows), default=0)
    return table_rows([*rows[:1], ["---"] * width, *rows[1:]]) if width else ""


def table_rows(rows: Sequence[Sequence[str]]) -> str:
    """Without a header, for a table that goes on after a line of text."""
    width = max(map(len, rows))
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in row] + [""] * (width - len(row)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def table_in_cell(rows: Sequence[Sequence[str]]) -> str:
    return "; ".join(" / ".join(" ".join(cell.split()) for cell in row) for row in rows)
