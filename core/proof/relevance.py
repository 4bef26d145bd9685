"""Whether a passage is about a field, told by the words of its name and description. Code only ever confirms."""

import re
from functools import lru_cache
from itertools import islice

import snowballstemmer

from ..documents.text import DocumentText
from ..spec.job import OutputField
from ..tables.spellings import DATE_FORMS, matched_date
from .quotes import WORD, Location
from .sources import COVER
from .statements import where_stated
from .table_headers import header_above

REACH = 250  # characters on each side of a value, within its sentence
LIST_REACH = 400  # above the first entry of a list
_DATES_COMPARED = 500  # of each form
_LONGEST_HEADING = 6  # words

_GRAMMAR = """a an and any are as at be been by did do does each for from has have how if in is it its no not of on or s
that the their this to under was were what when where whether which who whose will with""".split()  # noqa: SIM905
# These say what kind of value it is, and a document seldom spells that out.
_KINDS = ("date", "name", "amount", "number", "value", "type", "text", "list", "id")
_RELATIVE = re.compile(r"(?is)^.*?\b(?:which|whose|that|who)\b")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
SENTENCE_END = re.compile(
    r"(?<=[.!?])[\"”)]?\s+(?=[^\sa-z(&\d]|\d+\.)|[。！？]|\n\s*\n"  # a full stop, or an empty line
    rf"|\n(?=[^\n:]{{1,40}}:|\s*(?:[-*•|#]|\d+[.)]\s))|{COVER}+"  # or a line with a label, a bullet or cells
)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return snowballstemmer.stemmer("english").stemWord(word)  # a stemmer cannot be shared between threads


def _stems(text: str) -> set[str]:
    words = WORD.findall(_HUMP.sub(" ", text).casefold())
    return {_stem(word) for word in words if word not in _GRAMMAR}


def _names(field: OutputField, near: set[str]) -> bool:
    """One word alone is weak, so a second is needed wherever the field has one."""
    name = _stems(field.name)
    # In "the state whose law governs", the state is the kind of value, and would stand beside any address.
    description = _stems(_RELATIVE.sub("", field.description or ""))
    if len(description) > 1 and description <= near:
        return True
    needed, known = name - set(map(_stem, _KINDS)), name | description
    if not needed:
        needed = description or name
    return bool(needed) and needed <= near and len(known & near) >= min(len(known), 2)


def _sentence(text: str, place: Location) -> str:
    """With its heading."""
    *earlier, before = SENTENCE_END.split(text[max(place.start - REACH, 0) : place.start + 1])
    after = SENTENCE_END.split(text[max(place.end - 1, 0) : place.end + REACH])[0]
    heading = next((part for part in reversed(earlier) if part.strip()), "")
    is_heading = len(heading.split()) <= _LONGEST_HEADING and not re.search(r":\s*\S|\||\b(?:is|are|was)\b", heading)
    return f"{heading if is_heading else ''} {before[:-1]}{text[place.start : place.end]}{after[1:]}"


def is_about(document: DocumentText, place: Location, value: object, field: OutputField) -> bool:
    """`place` is that of the quote, which states the value."""
    if isinstance(value, str) and len(value.split()) > _LONGEST_HEADING and _names(field, _stems(value)):
        return False  # a sentence on the subject may be the answer, or only hold it
    text = document.text
    stated = next(where_stated(document, value, field, place.start, place.end), place)
    return _names(field, _stems(f"{header_above(text, stated.start) or ''} {_sentence(text, stated)}"))


def has_rival(document: DocumentText, value: object, field: OutputField) -> bool:
    """Whether the field's words stand with another date too, as where an amendment names the agreement before it."""
    text = document.text
    for form in DATE_FORMS if field.type == "date" else ():
        for match in islice(form.finditer(text), _DATES_COMPARED):
            moments = filter(None, (matched_date(match, "dmy"), matched_date(match, "mdy")))
            days = {moment.date().isoformat() for moment in moments}
            if days and value not in days and _names(field, _stems(_sentence(text, Location(*match.span(), None)))):
                return True
    return False


def list_is_about(document: DocumentText, first: Location, field: OutputField) -> bool:
    """By what stands above its first entry: a heading with the list's name, or a header with most of its fields."""
    lines = document.text[max(first.start - LIST_REACH, 0) : first.end].split("\n")
    if field.fields:
        near = _stems(" ".join(lines))
        named = [inner for inner in field.fields if _stems(inner.name) <= near]
        return _names(field, near) or 2 * len(named) > len(field.fields)
    above = [line for line in lines[: -1 - document.text.count("\n", first.start, first.end)] if WORD.search(line)]
    is_heading = bool(above) and len(WORD.findall(above[-1])) <= _LONGEST_HEADING
    return is_heading and _names(field, _stems(above[-1]))


def is_mentioned(text: str, field: OutputField) -> bool:
    """Whether any sentence has the field's words."""
    return _names(field, _stems(text)) and any(_names(field, _stems(each)) for each in SENTENCE_END.split(text))
