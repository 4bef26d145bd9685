"""A job as the command line gives it: a file or a goal, with paths where the API has file ids."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from ...core.spec.errors import Invalid
from ...core.spec.job import Job, read_job
from ...core.spec.jsons import digest, show
from ...core.spec.limits import CLUTTER

JOB_SUFFIXES = (".yaml", ".yml", ".json")
_PACKED_TABLES = (".csv.gz", ".tsv.gz", ".jsonl.gz", ".ndjson.gz", ".json.gz")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson", ".parquet", *_PACKED_TABLES)
MAX_JOB_BYTES = 100_000_000
MAX_ALIASED_VALUES = 1_000_000


@dataclass(frozen=True)
class LocalJob:
    job: Job  # its inputs still name paths
    name: str  # what the same command is known by
    stem: str
    files: dict[str, list[tuple[str, Path]]]  # by input: each file's key and path


def open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.", "no_such_file") from None


def read_file(path: Path, most: int) -> bytes:
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > most:
            raise Invalid(f"{path} is larger than the limit of {most:,} bytes.", "too_large")
        return file.read()


class _JsonShaped(SafeConstructor):
    """YAML 1.2's core schema has no dates, so one stays the text that it was written as."""


_JsonShaped.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _load(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _JsonShaped
    content = read_file(path, MAX_JOB_BYTES)
    try:
        document = yaml.load(content)
    except Exception as error:  # a tag or an escape that does not fit its value raises all sorts
        raise Invalid(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise Invalid(f"{path} must be a mapping with at least a `goal`.")
    values = [document]
    for value in values:  # aliases can make a small file stand for an endless document
        if isinstance(value, dict):  # JSON has only text as names
            named = {show(name): part for name, part in value.items()}
            value.clear()
            value.update(named)
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > len(content) + MAX_ALIASED_VALUES:
            raise Invalid(f"The aliases in {path} expand to more than {MAX_ALIASED_VALUES:,} values.")
        if isinstance(value, bytes | set):
            raise Invalid(f"{path} holds a YAML value that JSON does not have: binary or a set.")
    return document


def _in_folder(folder: Path) -> list[Path]:
    found = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not CLUTTER.fullmatch(name)]
        found += [Path(root, name) for name in names if not CLUTTER.fullmatch(name)]
    return found


def _expand(pattern: str, base: Path) -> list[tuple[Path, Path]]:
    """Each file, with the folder that its key is relative to."""
    path = base / os.path.expanduser(pattern)
    if os.path.isfile(path):  # which, unlike Path's, takes a name that is too long for a missing one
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


def _keyed(patterns: list[str], base: Path, out: Path | None) -> list[tuple[str, Path]]:
    """A file keeps its key when more are added after it, or it would be paid for and acted on again."""
    found = {_plain(file): _plain(root) for pattern in patterns for file, root in _expand(pattern, base)}
    keyed: dict[str, Path] = {}
    for file, root in found.items():
        if out and root in out.parents and out in file.parents:
            continue  # the job's own results are no input to it
        # Of 2025/a.pdf and 2026/a.pdf, the second takes its folder's name along.
        keys = (file.relative_to(folder).as_posix() for folder in (root, *root.parents))
        keyed[next((key for key in keys if key not in keyed), file.as_posix())] = file
    return list(keyed.items())


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _goal_inputs(paths: list[str], *, rows: bool) -> dict[str, Any]:
    suffixes = (*TABLE_SUFFIXES, ".txt", ".json") if rows else TABLE_SUFFIXES
    tables = [path for path in paths if path.lower().endswith(suffixes) and os.path.isfile(path)]
    inputs: dict[str, Any] = (
        {"files": {"files": rest}} if (rest := [path for path in paths if path not in tables]) else {}
    )
    for path in tables:
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", Path(path.removesuffix(".gz")).stem).strip("_")[:50]
        name = stem if re.match(r"[A-Za-z]", stem) else f"table_{stem}".rstrip("_")
        inputs[name if name not in inputs else f"{name}_{len(inputs) + 1}"] = {"rows": path}
    return inputs


def from_arguments(
    target: str,
    paths: list[str],
    *,
    rows: bool,
    model: str | None,
    thread_id: str | None,
    out: Path | None = None,
    tier: str | None = None,
) -> LocalJob:
    path = Path(target)
    if path.suffix.lower() in JOB_SUFFIXES and (" " not in target.split("/")[0] or os.path.exists(path)):
        if paths or rows:
            raise Invalid("A job file names its own inputs. Paths and --rows go with a goal.")
        document, base, name, stem = _load(path), path.parent, str(path.resolve()), path.resolve().parent.name
        stem = stem if path.stem in ("job", "goal") else path.stem
    elif " " not in target and os.path.exists(path):
        raise Invalid(f'{target} is no job file (.yaml). To work on it, put a goal first: perdure run "GOAL" {target}')
    else:
        document, base, stem = {"goal": target, "inputs": _goal_inputs(paths, rows=rows)}, Path(), target
        name = "goal " + digest(target, [os.path.abspath(each) for each in paths])
    given = {key: value for key, value in (("model", model), ("tier", tier), ("thread_id", thread_id)) if value}
    return from_document(document | given, base, name, stem, out)


def from_document(document: dict[str, Any], base: Path, name: str, stem: str, out: Path | None = None) -> LocalJob:
    """Its paths are relative to `base`."""
    job = read_job(document)
    out = out and _plain(out)
    files = {
        key: _keyed(source.file_ids, base, out)
        for key, source in job.inputs.items()
        if source.items is None and not source.connection
    }
    for key, source in job.inputs.items():
        if key in files and source.rows is not None and len(files[key]) != 1:
            raise Invalid(f"The input '{key}' takes one file as `rows`, and {source.rows} is {len(files[key])}.")
    stem = re.sub(r"[^a-z0-9]+", "-", stem.lower())[:30].strip("-") or "run"
    return LocalJob(job, f"thread {job.thread_id}" if job.thread_id else name, stem, files)
