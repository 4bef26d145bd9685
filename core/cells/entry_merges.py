"""Merging what people have said of one list's entries in two runs, such as a job and its fork."""

from datetime import datetime

from ..spec.cells import EntryVerdict
from ..store.corrections import LoggedWord


class ListHistory:
    """One run's verdicts on the entries of a list, from its log. A fork's log begins with a copy of its parent's."""

    def __init__(self, words: list[LoggedWord]) -> None:
        self.standing: dict[str, EntryVerdict] = {}
        self.changed_at: dict[str, datetime] = {}  # also where the change was to take a verdict back
        self._known: set[tuple[str, float]] = set()
        for word in words:
            now = {verdict["id"]: verdict for verdict in word.entries or []}
            changed = [each for each in self.standing | now if self.standing.get(each) != now.get(each)]
            self.changed_at |= dict.fromkeys(changed, word.made_at)
            self._known |= {(each, verdict["at"]) for each, verdict in now.items()}
            self.standing = now

    def knows(self, verdict: EntryVerdict) -> bool:
        """Whether it has ever stood in this run."""
        return (verdict["id"], verdict["at"]) in self._known


def merged_verdicts(ours: ListHistory, theirs: ListHistory) -> list[EntryVerdict]:
    chosen = (_later(each, ours, theirs) for each in ours.standing | theirs.standing)
    return [verdict for verdict in chosen if verdict]


def _later(entry: str, ours: ListHistory, theirs: ListHistory) -> EntryVerdict | None:
    """Taking a verdict back undoes that verdict, and never one that the run has not seen."""
    own, other = ours.standing.get(entry), theirs.standing.get(entry)
    unseen = [verdict for verdict, reader in ((own, theirs), (other, ours)) if verdict and not reader.knows(verdict)]
    if unseen:
        return max(unseen, key=lambda verdict: verdict["at"])
    return other if theirs.changed_at[entry] > ours.changed_at[entry] else own
