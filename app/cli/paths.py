"""The files that a job's paths and patterns stand for, each with its key."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, NoReturn

from ...core.spec.errors import Invalid
from ...core.spec.job import Input
from ...core.spec.limits import CLUTTER
from .common import OUT


@dataclass(frozen=True)
class KeyedFile:
    key: str
    path: Path
    root: Path  # the folder that its pattern names

    @cached_property
    def possible_keys(self) -> list[str]:
        return list(_possible_keys(self.path, self.root))

    @property
    def shorter_keys(self) -> list[str]:
        """Those that it would have if a folder below its root were named."""
        parts = self.path.relative_to(self.root).parts
        return ["/".join(parts[start:]) for start in range(1, len(parts))]

    def unshared_key(self, claims: Counter[str]) -> str:
        """With as many of its folders as tell it from all other files. `claims` counts their possible keys and its."""
        return next(key for key in self.possible_keys if claims[key] == 1)


def _possible_keys(file: Path, root: Path) -> Iterator[str]:
    """Its path below the root, and then with more and more of the folders above."""
    for folder in (root, *root.parents):
        yield file.relative_to(folder).as_posix()
    yield file.as_posix()


def refuse_unreadable(error: OSError) -> NoReturn:
    raise Invalid(f"{error.filename} cannot be read: {error.strerror}.", "no_such_file") from None


def open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        refuse_unreadable(error)


def read_file(path: Path, most: int) -> bytes:
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > most:
            raise Invalid(f"{path} is larger than the limit of {most:,} bytes.", "too_large")
        return file.read()


def _in_folder(folder: Path) -> list[Path]:
    """A link to another folder is followed, unless it leads into or above one that is read already."""
    found, trees = [], [folder]
    for tree in trees:
        for root, folders, names in os.walk(tree, onerror=refuse_unreadable):
            folders[:] = sorted(name for name in folders if not CLUTTER.fullmatch(name))
            found += [Path(root, name) for name in names if not CLUTTER.fullmatch(name)]
            for link in filter(Path.is_symlink, (Path(root, name) for name in folders)):
                if not any(_overlap(link.resolve(), each.resolve()) for each in trees):
                    trees.append(link)
    return found


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _expand(pattern: str, base: Path) -> list[tuple[Path, Path]]:
    """Each file, with the folder that its key is relative to."""
    path = base / os.path.expanduser(pattern)
    if os.path.isfile(path):  # Path.is_file raises for a name that is too long
        return [(path, path.parent)]
    if os.path.isdir(path):
        root, found = path, _in_folder(path)
    else:
        fixed = re.split(r"[^/]*[*?\[]", str(Path(os.path.expanduser(pattern))))[0]
        matches = [base / match for match in glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)]
        found = list({file for match in matches for file in (_in_folder(match) if match.is_dir() else [match])})
        root = base / fixed
    if not found:
        cause = "is an empty folder" if os.path.isdir(path) else "matches no file" if root != path else "does not exist"
        raise Invalid(f"{path} {cause}. A path in a job file is relative to that file.", "no_such_file")
    return [(file, root) for file in sorted(found, key=Path.as_posix)]


def keyed_files(patterns: list[str], base: Path, out: Path = OUT) -> list[KeyedFile]:
    """With the keys that they have in a new thread. For one that exists, see `held_keys`."""
    out = _absolute(out)
    found = {_absolute(file): _absolute(root) for pattern in patterns for file, root in _expand(pattern, base)}
    files = [
        KeyedFile(file.relative_to(root).as_posix(), file, root)
        for file, root in found.items()
        if not (root in out.parents and out in file.parents)  # the job's own results are no input to it
    ]
    firsts = {file.key: file for file in reversed(files)}
    shared_names = {file.path.name for file in files if firsts[file.key] is not file}
    claims = Counter(key for file in files if file.path.name in shared_names for key in file.possible_keys)
    return [file if firsts[file.key] is file else replace(file, key=file.unshared_key(claims)) for file in files]


def check_count(name: str, source: Input, found: list[KeyedFile]) -> None:
    if source.rows is not None and len(found) != 1:
        raise Invalid(f"The input '{name}' takes one file as `rows`, and {source.rows} is {len(found)}.")


def with_ids(source: Input, ids: list[str]) -> Input:
    """With the ids of its uploads in place of its paths."""
    return source.model_copy(update={"files": ids} if source.rows is None else {"rows": ids[0]})


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
