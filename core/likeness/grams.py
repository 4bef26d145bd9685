"""In a child: texts as sets of their runs of three and four characters, which works in any script."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

BUCKETS = 1 << 20


class _GramFolding(dict[int, str]):
    """Drops accents and punctuation, so that PS-LX350 is PSLX350. What parts the pieces of a text becomes a space."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char in ',;:|"、。':
            self[code] = " "
        elif 0x300 <= code < 0x370 or unicodedata.category(char)[0] == "P":
            self[code] = ""
        else:
            self[code] = char
        return self[code]


_FOLDING = _GramFolding()


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold()).translate(_FOLDING)
    return unicodedata.normalize("NFC", plain)


_AS_SETS: dict[str, Any] = {"binary": True, "norm": None, "alternate_sign": False, "dtype": np.float32}
_VECTORIZER = HashingVectorizer(
    analyzer="char_wb", ngram_range=(3, 4), preprocessor=_folded, n_features=BUCKETS, **_AS_SETS
)


def grams_of(texts: Iterable[str]) -> csr_matrix:
    """A row of ones for each text."""
    return csr_matrix(_VECTORIZER.transform(texts))
