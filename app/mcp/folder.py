"""The folder that an assistant on stdio was started in. It names no file outside it."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...core.spec.errors import Invalid
from ...core.spec.job import Input
from ...core.spec.limits import CLUTTER
from ..cli.common import OUT
from ..cli.paths import KeyedFile, check_count, keyed_files


@dataclass(frozen=True)
class SharedFolder:
    root: Path  # resolved, as are the next
    private: tuple[Path, ...]  # the settings and the database, which hold secrets

    def files_of(self, name: str, source: Input) -> list[KeyedFile]:
        if self.root == self.root.parent:
            raise Invalid("This server was started in no folder. The person must add `--folder PATH` to its command.")
        for pattern in source.file_ids:  # first, so that no answer tells what exists elsewhere
            if ".." in Path(pattern).parts or pattern.startswith("~") or not self._holds(self.root / pattern):
                raise self._outside(pattern)
        found = keyed_files(source.file_ids, self.root, self.root / OUT)
        for file in found:
            if not self._holds(file.path):
                raise self._outside(file.key)
        found = [file for file in found if not self._is_private(file.path.resolve())]
        if not found:
            raise Invalid(
                f"The input '{name}' names only hidden files or Perdure's own, which an assistant cannot read."
            )
        check_count(name, source, found)
        return found

    def save(self, thread_id: str, name: str, content: bytes) -> Path:
        path = self.root / OUT / thread_id / name
        if not self._holds(path):
            raise self._outside(f"{OUT}/{thread_id}/{name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise Invalid(f"{path} cannot be written: {error.strerror}.") from None
        return path

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def _is_private(self, path: Path) -> bool:
        is_hidden = any(CLUTTER.fullmatch(part) for part in path.relative_to(self.root).parts)
        return is_hidden or any(path.is_relative_to(each) for each in self.private)

    def _outside(self, named: str) -> Invalid:
        return Invalid(
            f"'{named}' is or leads outside {self.root}, the only folder that an assistant may use. "
            "Give a path inside it, without `..`, or ask the person to copy the files there."
        )
