"""How the rows' own choices and people's verdicts become groups of duplicates, or matches that are one to one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Link:
    key: str
    target: str | None  # what the model or a person chose
    is_verdict: bool = False
    likeness: float = 0
    apart_from: tuple[str, ...] = ()  # the rows that the model had chosen, and a person said are not the same
    is_gone: bool = False  # the row that a person chose is no longer there


@dataclass(frozen=True, slots=True)
class SettledLink:
    value: str | None
    flag: str | None = None  # why the model's choice does not stand
    rivals: tuple[str, ...] = ()  # the rows that chose the same


def one_to_one(links: Sequence[Link]) -> dict[str, SettledLink]:
    """A person's match comes first, then the likest, then the earliest."""
    claims: dict[str | None, list[Link]] = defaultdict(list)
    for link in links:
        claims[link.target].append(link)
    standings = {link.key: SettledLink(None) for link in claims.pop(None, [])}
    for target, rivals in claims.items():
        winner = max(rivals, key=lambda link: (link.is_verdict, link.likeness))
        losers = [link.key for link in rivals if link is not winner and not link.is_verdict]
        standings |= {link.key: SettledLink(target, rivals=tuple(losers[:10])) for link in rivals}
        standings |= dict.fromkeys(losers, SettledLink(None, "taken", (winner.key,)))
    return standings


class _Groups:
    """Each row points to at most one other, so a group is a tree, and its root is the row that all are the same as."""

    def __init__(self, links: Sequence[Link]) -> None:
        self._parent: dict[str, str] = {}
        self._partings: dict[str, set[int]] = defaultdict(set)  # by root; two groups that share one stay apart
        parted = ((link.key, other) for link in links for other in link.apart_from if other != link.target)
        for number, pair in enumerate(parted):
            for key in pair:
                self._partings[key].add(number)

    def root(self, key: str) -> str:
        path = []
        while key in self._parent:
            path.append(key)
            key = self._parent[key]
        self._parent |= dict.fromkeys(path, key)
        return key

    def are_parted(self, key: str, other: str) -> bool:
        ours, theirs = (self._partings.get(self.root(each), set()) for each in (key, other))
        return not ours.isdisjoint(theirs)

    def join(self, key: str, target: str) -> None:
        root = self.root(target)
        self._parent[key] = root
        fewer, more = sorted((self._partings.pop(each, set()) for each in (key, root)), key=len)
        more |= fewer
        if more:
            self._partings[root] = more


def grouped(links: Sequence[Link]) -> dict[str, SettledLink]:
    """People's verdicts are joined first. A model's choice that would join rows which they parted does not stand."""
    groups, refused = _Groups(links), set[str]()
    for link in sorted(links, key=lambda link: not link.is_verdict):
        if link.target is None or groups.root(link.target) == link.key:
            continue
        if not link.is_verdict and groups.are_parted(link.key, link.target):
            refused.add(link.key)
        else:
            groups.join(link.key, link.target)
    roots = {link.key: groups.root(link.key) for link in links}
    return {
        key: SettledLink(None, "parted") if key in refused else SettledLink(None if root == key else root)
        for key, root in roots.items()
    }
