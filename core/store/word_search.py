"""Finding words in text and in JSON as a person sees them: in any letter case, and however an accent is encoded."""

import re
import unicodedata
from typing import LiteralString

from ..spec.jsons import Row, encode

_PLAIN = re.compile(r"[ !#-:<-\[\]-~]+")  # ASCII that JSON does not escape, and that does not part a list's entries
_TRUTHS = {"yes": "true", "no": "false"}


def _pattern(words: str) -> str:
    """It spells out both cases, since `lower` knows only ASCII under some databases' locales."""

    def either(char: str) -> str:
        cases = {case for case in (char, char.lower(), char.upper()) if len(case) == 1}
        spellings = sorted(cases | {unicodedata.normalize("NFD", case) for case in cases})
        if len(spellings) > len(cases):
            return f"(?:{'|'.join(map(re.escape, spellings))})"
        return f"[{''.join(spellings)}]" if len(cases) > 1 else re.escape(char)

    return "".join(map(either, words))


def params_for(words: str) -> Row:
    """What the conditions below need."""
    words = unicodedata.normalize("NFC", words)
    in_json = '(?:; |", ?")'.join(_pattern(encode(entry).decode()[1:-1]) for entry in words.split("; "))
    truth = _TRUTHS.get(words.lower())
    return {
        "plain": max(_PLAIN.findall(words), key=len, default="").strip().lower(),
        "in_text": _pattern(words),
        "in_json": in_json,
        "in_values": in_json + '(?![^"]*":)',
        "truth": truth,
        "as_truth": truth and rf'(^|":|[,\[]) ?{truth}($|[,\]}}])',
    }


def _sieve(text: LiteralString) -> LiteralString:
    """A pattern is slow, so it sees only the texts that have the words' longest plain stretch."""
    return f'strpos(lower({text} COLLATE "C"), %(plain)s) > 0'


def in_text(text: LiteralString) -> LiteralString:
    return f"({_sieve(text)} AND {text} ~ %(in_text)s)"


def in_json(text: LiteralString) -> LiteralString:
    return f"({_sieve(text)} AND {text} ~ %(in_json)s)"


def as_truth(text: LiteralString) -> LiteralString:
    """Yes finds true, and no finds false."""
    return f"(strpos({text}, %(truth)s::text) > 0 AND {text} ~ %(as_truth)s::text)"


def in_values(text: LiteralString) -> LiteralString:
    """In JSON, but not in the name of a property."""
    return f"({_sieve(text)} AND {text} ~ %(in_values)s OR {as_truth(text)})"


def in_claims(evidence: LiteralString) -> LiteralString:
    """In the values that a model could not prove."""
    claims = f"jsonb_path_query_array({evidence}::jsonb, 'strict $.**.claimed')::text"
    may_have = f"({_sieve(f'{evidence}::text')} OR %(truth)s::text IS NOT NULL)"
    has_claims = f"""strpos({evidence}::text, '"claimed":') > 0"""
    return f"CASE WHEN {has_claims} AND {may_have} THEN {in_values(claims)} END"
