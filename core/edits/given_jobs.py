"""A job file or a schedule gives its job whole each time. Only what it has changed since the last time is an edit.

A thread remembers what each of them last gave, and under '' what it was started with: the `job` without its inputs,
a hash of each of its `inputs`, and the `hash` of it all.
"""

from typing import Any

from ..spec.errors import Conflict
from ..spec.job import Job
from ..spec.jsons import Row, clip, digest, encode, show
from ..spec.secret_headers import hide_secrets

_ABSENT: Any = object()
_NAMED_BY = {"steps": "id", "fields": "name"}  # lists whose entries are merged one by one


def request_hash(job: Job) -> str:
    return digest(job.model_dump(exclude_defaults=True, exclude={"thread_id"}))


def record_of(job: Job) -> Row:
    hashes = {name: digest(encode(source.written()).decode()) for name, source in job.inputs.items()}
    return {"job": job.model_copy(update={"inputs": {}}).written(), "hash": request_hash(job), "inputs": hashes}


def merged(base: Row, mine: Row, theirs: Row) -> Row:
    """The thread's job, `theirs`, with what has changed from `base` to `mine`. A part that both changed is refused."""
    collisions: list[str] = []
    result = _merge("", base, mine, theirs, collisions)
    if collisions:
        raise Conflict(f"Someone has edited the job since this one last ran. {' '.join(collisions[:5])}", "collision")
    return result


def _merge(path: str, base: Any, mine: Any, theirs: Any, collisions: list[str]) -> Any:
    if mine in (base, theirs):
        return theirs
    if theirs == base:
        return mine
    sides = [{} if base is _ABSENT else base, mine, theirs]
    if all(isinstance(side, dict) for side in sides):
        return _merge_parts(path, *sides, collisions=collisions)
    name = _NAMED_BY.get(path.rpartition(".")[2])
    if name and all(isinstance(side, list) for side in sides) and ".args." not in path:
        by_name = [{entry[name]: entry for entry in side} for side in sides]
        return list(_merge_parts(path, *by_name, collisions=collisions).values())
    collisions.append(f"`{path}` is {_in_words(path, mine)} here, and {_in_words(path, theirs)} there.")
    return theirs


def _merge_parts(path: str, base: Row, mine: Row, theirs: Row, *, collisions: list[str]) -> Row:
    names, at = list(mine), -1
    for name in theirs:  # what only they have stays behind what it came after
        if name in mine:
            at = max(at, names.index(name))
        else:
            at += 1
            names.insert(at, name)
    parts = {
        name: _merge(
            f"{path}.{name}".lstrip("."),
            base.get(name, _ABSENT),
            mine.get(name, _ABSENT),
            theirs.get(name, _ABSENT),
            collisions,
        )
        for name in names
    }
    return {name: part for name, part in parts.items() if part is not _ABSENT}


def _in_words(path: str, value: object) -> str:
    if value is _ABSENT:
        return "left out"
    return "another" if ".headers" in path else clip(show([hide_secrets(value)])[1:-1], 300)
