"""Values with quotes: how they are asked for, and where in the document each stands."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...core.documents.text import DocumentText
from ...core.proof.joined_quotes import pieces_of, span_of
from ...core.proof.quotes import Location, places, without_end_marks
from ...core.proof.relevance import is_about
from ...core.proof.statements import confirms, where_stated
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, show
from ...core.spec.shapes import Shape, describe, field_schema, listing, nullable, record, text, value_schema

OCCURRENCES_TRIED = 20

_HOW = (
    'Answer in JSON with these fields. Give each as {"value": the value, "quote": the shortest passage that states it, '
    "copied exactly from the material}, and a list as a list of those. Use null for what the material does not say.\n"
)
_AND_PLAIN = "\nGive these further fields as plain values, without a quote:\n"


class Quoted(Shape):
    """The value comes first. After its quote, a weak model just copies that, and the check would prove nothing."""

    def __init__(self, fields: list[OutputField], quoted: Iterable[OutputField]) -> None:
        self.quoted = list(quoted)
        self.plain = [field for field in fields if field not in self.quoted]
        super().__init__(record({f.name: field_schema(f) if f in self.plain else _pairs(f) for f in fields}), fields)
        optional = [field.model_copy(update={"required": False}) for field in self.quoted]
        self.in_words = _HOW + describe(optional) + (_AND_PLAIN + describe(self.plain) if self.plain else "")

    def accept(self, value: object) -> Any:
        """A bare null also means not found."""
        if isinstance(value, dict) and value.keys() & self.schema["properties"].keys():
            blank = {"value": None, "quote": None}
            value = value | {f.name: blank for f in self.quoted if f.type != "list" and not value.get(f.name)}
        return super().accept(value)


def _pairs(field: OutputField) -> Row:
    """A weak model that may give null for the whole pair does so for nearly all, and an empty cell has no mark."""
    pair = record({"value": nullable(value_schema(field)), "quote": nullable(text())})
    return nullable(listing(pair)) if field.type == "list" else pair


@dataclass(frozen=True)
class Claim:
    value: Any
    place: Location | None
    is_plain: bool = False  # the model's own quote, and code confirms that it states the value
    is_quoted: bool = True  # if not, the model's quote was false, and its place was searched for

    @property
    def said(self) -> str:
        return " ".join(show(self.value).casefold().split())


class _Taken:
    """The places at which one value has been found. No two overlap."""

    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []
        self._is_listed = False

    def add(self, place: Location | None) -> None:
        self._is_listed = True
        if place:
            insort(self._spans, (place.start, place.end))

    def has(self, place: Location | None) -> bool:
        if place is None:
            return self._is_listed
        before = bisect_left(self._spans, (place.end, 0))
        return before > 0 and self._spans[before - 1][1] > place.start


class Claims:
    """A field's claims, from one answer or from those for each part. Entries are the same only at the same place."""

    def __init__(self, document: DocumentText, field: OutputField) -> None:
        self.all: list[Claim] = []
        self.is_answered = False  # if only with an empty list
        self.recurs = False  # parts have found an entry at different places
        self._document, self._field = document, field
        self._taken: dict[str, _Taken] = defaultdict(_Taken)

    def add(self, answer: Row, start: int = 0, end: int | None = None) -> None:
        """Take in the answer for the text between two positions."""
        given = answer[self._field.name]
        self.is_answered = self.is_answered or given is not None
        here: dict[str, _Taken] = defaultdict(_Taken)
        searches: dict[tuple[str, str | None], Iterator[Claim]] = {}
        earlier = set(self._taken)
        for pair in given if isinstance(given, list) else [given]:
            if not pair or pair["value"] in (None, "", "null"):
                continue
            said = Claim(pair["value"], None).said
            search = searches.setdefault((said, pair["quote"]), self._candidates(pair, start, end))
            claim = next((each for each in search if not here[said].has(each.place)), None)
            if claim is None:
                continue  # listed more often than the document has it
            here[said].add(claim.place)
            if not self._taken[said].has(claim.place):
                self._taken[said].add(claim.place)
                self.recurs = self.recurs or said in earlier
                self.all.append(claim)

    def _best_first(self, claims: Iterator[Claim]) -> list[Claim]:
        """The next few. The entries of a list otherwise keep the document's order."""
        found = list(islice(claims, OCCURRENCES_TRIED))
        has_choice = len(found) > 1 and self._field.type != "list"

        def rank(claim: Claim) -> tuple[bool, bool]:
            fits = has_choice and claim.place and is_about(self._document, claim.place, claim.value, self._field)
            return not claim.is_plain, not fits

        return sorted(found, key=rank)

    def _candidates(self, pair: Row, start: int, end: int | None) -> Iterator[Claim]:
        document, field, value = self._document, self._field, pair["value"]
        quote = pair["quote"] or ""
        is_exact = quote == without_end_marks(quote) or any(islice(places(document, quote, start, end), 1))
        quoted = places(document, quote if is_exact else without_end_marks(quote), start, end)
        claims = (Claim(value, place, confirms(document, place, value, field)) for place in quoted)
        first = self._best_first(claims)
        end = len(document.text) if end is None else end
        if not first and len(pieces := pieces_of(quote)) > 1:
            quoted = (place for piece in pieces for place in places(document, piece, start, end))
            claims = (Claim(value, place, True) for place in quoted if confirms(document, place, value, field))
            first = self._best_first(claims)
            if not first and (span := span_of(document, pieces, start, end)):
                first = [Claim(value, span)]
        if not first:  # a value can stand in many roles, so one that is found here gets a second reading
            claims = (
                Claim(value, place, is_quoted=False) for place in where_stated(document, value, field, start, end)
            )
            first = self._best_first(claims) or [Claim(value, None)]
        yield from first
        yield from claims
