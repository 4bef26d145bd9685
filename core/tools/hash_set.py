"""A set of hashes for a worker, whose memory all runs share: 10 bytes each, where Python's own takes 100."""

from collections import defaultdict

_BUCKETS = 8192


class HashSet:
    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def __contains__(self, hashed: bytes) -> bool:
        return hashed in self._buckets[hash(hashed) % _BUCKETS]

    def add(self, hashed: bytes) -> None:
        self._buckets[hash(hashed) % _BUCKETS] += hashed
