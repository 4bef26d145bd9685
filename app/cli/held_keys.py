"""A file keeps the key that a thread knows it by, or it would be paid for and acted on again.

A file's own key depends on which others of its name there are: see `paths.keyed_files`. A thread holds no paths, so a
file is recognised by a key that its path ends with, and where several files have such a path, by its content.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...core.documents.archives import is_archive
from ...core.spec.errors import Invalid
from ...core.store.files import upload_id
from .paths import KeyedFile, open_file

_IN_ARCHIVE = re.compile(r"(?<=\.zip)/.*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class HeldKeys:
    tiers: Iterable[Iterable[str]]  # of the keys of rows. An earlier tier gets its files first.
    has_content: Callable[[str, str], bool]  # of a file's key and a hash
    present: Iterable[str] = ()  # the keys whose rows would be paid for again under others
    is_adding: bool = False  # the rows of files that are not named stay

    def in_order(self) -> list[str]:
        """Of files, so an archive's stands for its members'. The longer of two keys says more, and comes first."""
        tiers = (sorted({_IN_ARCHIVE.sub("", key) for key in tier}, key=_longest_first) for tier in self.tiers)
        return list(dict.fromkeys(key for tier in tiers for key in tier))


def content_check(tiers: list[dict[str, str | None]], workspace: str, uploads: set[str]) -> Callable[[str, str], bool]:
    """Each tier has the hashes of rows, by key."""

    def has_content(key: str, content_hash: str) -> bool:
        if is_archive(key):  # only its members are rows
            return upload_id(workspace, key, content_hash) in uploads
        return next((blobs[key] for blobs in tiers if key in blobs), None) == content_hash

    return has_content


def _longest_first(key: str) -> tuple[int, str]:
    return -len(key), key


def with_held_keys(files: list[KeyedFile], held: HeldKeys) -> list[KeyedFile]:
    keys = held.in_order()
    if not keys:
        return files
    kept, taken = _recognised(files, keys, held.has_content), set(keys)
    _refuse_a_folder_above(files, kept, held, taken)
    claims = Counter(key for file in files for key in file.possible_keys)

    def key_of(file: KeyedFile) -> str:
        if file in kept:
            return kept[file]
        return file.unshared_key(claims) if file.key in taken else file.key

    return [replace(file, key=key_of(file)) for file in files]


def _recognised(
    files: list[KeyedFile], keys: list[str], has_content: Callable[[str, str], bool]
) -> dict[KeyedFile, str]:
    """Unchanged files get their keys first, and then those that have changed."""
    free: dict[str, list[KeyedFile]] = {key: [] for key in keys}  # each with the files that it could be of
    for file in files:
        for key in free.keys() & file.possible_keys:
            free[key].append(file)
    kept: dict[KeyedFile, str] = {}
    hash_of = cache(_hash_of)

    def free_keys(file: KeyedFile) -> int:
        return sum(key in free for key in file.possible_keys)

    def give(key: str, rivals: list[KeyedFile]) -> None:
        if rivals:
            kept[min(rivals, key=lambda file: (free_keys(file) > 1, file.key != key))] = key
            del free[key]

    for key in keys:  # most files have no namesake, and need not be read
        if len(free[key]) == 1 and free_keys(free[key][0]) == 1 and free[key][0] not in kept:
            give(key, free[key])
    for key in list(free):
        give(key, [file for file in free[key] if file not in kept and has_content(key, hash_of(file.path))])
    contests = {}
    for key in list(free):
        contests[key] = [file for file in free[key] if file not in kept]
        give(key, contests[key])
    for key, rivals in contests.items():
        if any(file not in kept for file in rivals):
            raise Invalid(
                f"The job knows a file as '{key}', and it cannot be told whether that is now {rivals[0].path} or "
                f"{rivals[1].path}. Give the one that is new another name."
            )
    return kept


def _refuse_a_folder_above(files: list[KeyedFile], kept: dict[KeyedFile, str], held: HeldKeys, known: set[str]) -> None:
    """Naming it puts a folder in front of every key. The old keys cannot simply stay, since steps group by folder."""
    lost = {_IN_ARCHIVE.sub("", key) for key in held.present} - set(kept.values())
    deeper = [(file, key) for file in files if file not in kept for key in file.shorter_keys if key in lost]

    def is_unchanged(file: KeyedFile, key: str) -> bool:
        return held.has_content(key, _hash_of(file.path))

    @cache
    def was_named(root: Path) -> bool:
        """Then a file has only been moved within it. A key that has its folder because of a namesake says nothing."""
        stayed = (file for file, key in kept.items() if file.root == root and key == file.possible_keys[0])
        return any(known.isdisjoint(file.shorter_keys) and is_unchanged(file, kept[file]) for file in stayed)

    again: set[str] = set()
    for file, key in deeper:
        if (held.is_adding or not was_named(file.root)) and is_unchanged(file, key):
            again.add(key)
            if held.is_adding and len(again) == 1 and again != lost:
                continue  # one file of several may be a deliberate copy
            raise Invalid(
                f"The job knows {file.path} as '{key}'. As '{file.key}' it would be paid for and acted on again, and "
                f"lose its corrections. To keep the keys, name {file.path.parents[key.count('/')]} too, after "
                f"{file.root}. For new keys, use `perdure run --fresh`, or first remove the old rows."
            )


def _hash_of(path: Path) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
