"""In a child: what is compared with what. A long description can drown a name, so text columns are ranked alone too."""

from dataclasses import dataclass

from sklearn.metrics.pairwise import cosine_similarity

from .grams import grams_of
from .spooled_tables import SpooledTable

MOST_COLUMNS = 3
LEAST_VARIETY = 0.2  # a column such as the city says little about which row is meant


@dataclass(frozen=True)
class View:
    column: str | None  # None for the whole row
    other_column: str | None
    weight: float


def _text_columns(table: SpooledTable) -> dict[str, float]:
    """Each with the share of the rows in which it has a value of its own."""
    variety = {}
    for column in dict.fromkeys(name for row in table.few for name in row):
        texts = [row[column] for row in table.few if row.get(column)]
        joined = "".join(texts)
        if 3 * sum(map(str.isalpha, joined)) > len(joined):
            variety[column] = len(set(texts)) / len(table.few)
    return {column: share for column, share in variety.items() if share >= LEAST_VARIETY}


def views_of(rows: SpooledTable, among: SpooledTable) -> list[View]:
    """A column is compared with the one of its name, or else with the one whose texts are most like its own."""
    views = [View(None, None, 1)]
    ours, theirs = _text_columns(rows), _text_columns(among)
    if not (ours and theirs) or all(len(row) <= 1 for row in (*rows.few, *among.few)):
        return views
    our_grams, their_grams = (
        grams_of(" ".join(row.get(column, "") for row in table.few) for column in columns)
        for table, columns in ((rows, ours), (among, theirs))
    )
    paired = []
    for column, likenesses in zip(ours, cosine_similarity(our_grams, their_grams), strict=True):
        likeness_to = dict(zip(theirs, likenesses, strict=True))
        other = column if column in theirs else max(theirs, key=likeness_to.__getitem__)
        weight = min(ours[column], theirs[other])
        paired.append((weight * likeness_to[other], View(column, other, weight)))
    paired.sort(key=lambda pair: -pair[0])
    return views + [view for _, view in paired[:MOST_COLUMNS]]
