"""A few thousand texts, held in this process, for rows that come one at a time. Importing this takes a second."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

from .grams import grams_of
from .neighbours import LONGEST_TEXT, Neighbour


class HeldIndex:
    def __init__(self, texts: list[str]) -> None:
        grams = grams_of(text[:LONGEST_TEXT] for text in texts)
        self._weights = TfidfTransformer().fit(grams)
        self._rows_by_gram = csr_matrix(csr_matrix(self._weights.transform(grams)).T)

    def nearest(self, text: str, count: int) -> list[Neighbour]:
        """The likest first, and of equals the earliest."""
        vector = self._weights.transform(grams_of([text[:LONGEST_TEXT]]))
        likenesses = csr_matrix(csr_matrix(vector) @ self._rows_by_gram).toarray()[0]
        best = np.argsort(-likenesses, kind="stable")[:count]
        return [Neighbour(int(at), float(likenesses[at])) for at in best if likenesses[at] > 0]
