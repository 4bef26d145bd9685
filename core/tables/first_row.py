"""Whether the first row of a table without numbers holds the names of its columns, or is a row like the others."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from .columns import is_typed
from .grids import GridCell

Verdict = Literal["names", "probably names", "unknown", "data"]

_USUAL_NAMES = """account action address adresse answer article artikel author bank beschreibung bezeichnung body branch
    brand campaign category channel city ciudad class client cliente code color colour column comment company complaint
    contact content continent country county course currency customer date datum day definition department description
    descripción detail device division document domain email employee employer entity event feedback field file firma
    first gender genre group heading id industry input institution issue item job kategorie key keyword kind kommentar
    kunde label land language last level link location mail manager manufacturer market material member message model
    month nachname name nationality nom nombre note number nummer office order organisation organization ort output
    owner país partner party pays person phone phrase place player position prénom priority product produit producto
    produkt project prompt province query question rating reason reference region remark reply response result review
    role school sector segment sender sentence sentiment service shop site size skill société source stadt stage state
    status store street student subject summary supplier surname tag target task team term text theme ticket tier time
    titel title topic town translation type unit url user username value vendor ville vorname website word"""
_NAMES = frozenset(_USUAL_NAMES.split())
_AS_PROGRAMS_NAME = re.compile(r"[a-z]+(_[a-z0-9]+|[A-Z][a-z]+)+")
_SENTENCE_WORDS = 5


def judge_first_row(first: Sequence[GridCell], body: Sequence[Sequence[GridCell]]) -> Verdict:
    rows = [row for row in body if row != first]  # joined exports repeat their header
    columns = [
        (str(cell), [str(row[at]) for row in rows if at < len(row) and row[at]]) for at, cell in enumerate(first)
    ]
    columns = [(top, below) for top, below in columns if top and below]
    marks = [(_mark(top), _usual_mark(below)) for top, below in columns]
    marked = [own == usual for own, usual in marks if usual]
    is_named = any(_is_usual_name(top) for top, _ in columns)
    if not columns or not all(marked):
        return "names"
    if marked:
        return "unknown" if is_named else "data"
    if is_named:
        return "names"
    if any(top in below and len(top) > 1 for top, below in columns):
        return "unknown"
    if len(rows) < 2 or any(_look(top) not in map(_look, below) or len(top) < 2 for top, below in columns):
        return "names"
    # Words in lower case are how programs name columns, and the names of other languages are not known here.
    is_english_like = all(top.isascii() for top, _ in columns) or any(" " in top for top, _ in columns)
    is_capitalised = any(_look(top) in ("Capitalised", "sentence") for top, _ in columns)
    return "unknown" if is_english_like and is_capitalised else "probably names"


def _mark(text: str) -> str | None:
    """What no column is named like: a date, an address, or the pattern of a code."""
    if is_typed(text):
        return "a date or a truth value"
    if re.fullmatch(r"\S+@\S+\.\w+", text):
        return "a mail address"
    if re.match(r"https?://|www\.", text):
        return "a link"
    if len(text) >= 4 and " " not in text and re.search(r"\d\d", text):
        return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "A", text))
    return None


def _usual_mark(cells: list[str]) -> str | None:
    ((mark, count),) = Counter(map(_mark, cells)).most_common(1)
    return mark if 5 * count >= 4 * len(cells) else None


def _is_usual_name(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.lower())
    if _mark(text) or len(words) >= _SENTENCE_WORDS:
        return False
    singulars = {*words, *(word.removesuffix("s") for word in words)}
    return bool(singulars & _NAMES or _AS_PROGRAMS_NAME.fullmatch(text))


def _look(text: str) -> str:
    if text.endswith(("?", ":")):
        return "question"
    if len(text.split()) >= _SENTENCE_WORDS:
        return "sentence"
    return "UPPER" if text.isupper() else "Capitalised" if text[0].isupper() else "lower"
