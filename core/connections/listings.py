"""What a folder and a bucket have in common."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class ListedFile:
    path: str
    size: int
    version: str  # changes when the content does


class Folder(Protocol):
    def walk(self, under: str) -> AsyncGenerator[ListedFile]:
        """The file at that path, or all files below it."""
        ...

    async def fetch(self, file: ListedFile) -> bytes:
        """That version. If there is another by now, the folder counts as away, and is listed again."""
        ...
