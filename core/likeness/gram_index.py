"""In a child: for each row, the rows that share the most of its rare grams, by the cosine of their TF-IDF vectors.

A sparse matrix is the inverted index. A row looks up only its rarest grams, until they have led to `POSTINGS` rows. So
a row's cost does not grow with the table, and the whole is linear.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack
from sklearn.preprocessing import normalize

from .grams import BUCKETS, grams_of
from .spooled_tables import SpooledTable
from .views import View, views_of

POSTINGS = 5000
POSTINGS_IN_ALL = 100_000_000  # about a second; a small table has time for its commoner grams too
GRAMS_KEPT = 256  # of a row in the index, the rarest; this bounds its memory
LEAST_POOL = 30  # rows that each view puts forward
DAMPING = 5  # of a rank, where the views' rankings are merged

Ranking = tuple[NDArray[np.int32], NDArray[np.float32]]  # for each row: others, or -1, and their likeness


def rank(rows: SpooledTable, among: SpooledTable, count: int, *, earlier_only: bool) -> Ranking:
    views = views_of(rows, among)
    pool = count if len(views) == 1 else max(count, LEAST_POOL)
    rankings = [_ranking(rows, among, view, pool, earlier_only=earlier_only) for view in views]
    return rankings[0] if len(views) == 1 else _merged(views, rankings, count)


def _empty(size: int, count: int) -> Ranking:
    return np.full((size, count), -1, np.int32), np.zeros((size, count), np.float32)


def _each_row(matrix: csr_matrix) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Its columns and its values, which may be changed in place."""
    for start, end in pairwise(matrix.indptr):
        yield matrix.indices[start:end], matrix.data[start:end]


def _rarity(sides: list[tuple[SpooledTable, str | None]]) -> NDArray[np.float32]:
    """The inverse document frequency of each gram."""
    seen, size = np.zeros(BUCKETS, np.int32), 0
    for table, column in sides:
        for texts in table.chunks(column, sampled=True):
            np.add.at(seen, grams_of(texts).indices, np.int32(1))
            size += len(texts)
    return np.log((size + 2) / (seen + 1)).astype(np.float32)


def _vectors(texts: list[str], rarity: NDArray[np.float32]) -> csr_matrix:
    grams = grams_of(texts)
    grams.data = rarity[grams.indices]
    return csr_matrix(normalize(grams, copy=False))


def _index(among: SpooledTable, column: str | None, rarity: NDArray[np.float32]) -> csr_matrix:
    """For each gram, the rows that have it."""
    parts = []
    for texts in among.chunks(column):
        vectors = _vectors(texts, rarity)
        for _, weights in _each_row(vectors):
            if len(weights) > GRAMS_KEPT:
                weights[np.argsort(-weights, kind="stable")[GRAMS_KEPT:]] = 0
        vectors.eliminate_zeros()
        parts.append(vectors.copy())  # without the room that the others took
    stacked = vstack(parts, format="csr")
    parts.clear()
    return csr_matrix(stacked.T)


def _ranking(rows: SpooledTable, among: SpooledTable, view: View, count: int, *, earlier_only: bool) -> Ranking:
    rarity = _rarity(list(dict.fromkeys([(rows, view.column), (among, view.other_column)])))
    index = _index(among, view.other_column, rarity)
    postings, most = np.diff(index.indptr), max(POSTINGS, POSTINGS_IN_ALL // max(rows.size, among.size))
    best, likenesses = _empty(rows.size, count)
    row = 0
    for texts in rows.chunks(view.column):
        vectors = _vectors(texts, rarity)
        for grams, weights in _each_row(vectors):
            rarest_first = np.argsort(postings[grams], kind="stable")
            weights[rarest_first[np.cumsum(postings[grams][rarest_first]) > most]] = 0
        vectors.eliminate_zeros()
        for others, scores in _each_row(vectors @ index):
            if rows is among:
                allowed = others < row if earlier_only else others != row
                others, scores = others[allowed], scores[allowed]
            if len(scores) > count:
                good = scores >= np.partition(scores, -count)[-count]
                others, scores = others[good], scores[good]
            order = np.lexsort((others, -scores))[:count]  # of equals, the earliest
            best[row, : len(order)], likenesses[row, : len(order)] = others[order], scores[order]
            row += 1
    return best, likenesses


def _merged(views: list[View], rankings: list[Ranking], count: int) -> Ranking:
    """By reciprocal rank, so that the best few of each view get in. The likeness is the views' weighted mean."""
    size, total = len(rankings[0][0]), sum(view.weight for view in views)
    best, likenesses = _empty(size, count)
    for row in range(size):
        votes, summed = defaultdict[int, float](float), defaultdict[int, float](float)
        for view, (others, scores) in zip(views, rankings, strict=True):
            for place, (other, score) in enumerate(zip(others[row].tolist(), scores[row].tolist(), strict=True)):
                if other < 0:
                    break
                votes[other] += view.weight * score / (DAMPING + place)
                summed[other] += view.weight * score
        chosen = sorted(votes, key=votes.__getitem__, reverse=True)[:count]
        best[row, : len(chosen)] = chosen
        likenesses[row, : len(chosen)] = [summed[other] / total for other in chosen]
    return best, likenesses
