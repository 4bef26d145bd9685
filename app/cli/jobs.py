"""A job as the command line gives it: a file or a goal, with paths where the API has file ids."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from ...core.spec.errors import Invalid
from ...core.spec.job import Job, read_job
from ...core.spec.jsons import digest, show
from .common import OUT
from .odd_spaces import odd_space_in, refuse_if_misread
from .paths import KeyedFile, check_count, keyed_files, read_file

JOB_SUFFIXES = (".yaml", ".yml", ".json")
_PACKED_TABLES = (".csv.gz", ".tsv.gz", ".jsonl.gz", ".ndjson.gz", ".json.gz")
ROWS_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson", ".parquet", *_PACKED_TABLES)
MAX_JOB_BYTES = 100_000_000
MAX_ALIASED_VALUES = 1_000_000


@dataclass(frozen=True)
class LocalJob:
    job: Job  # its inputs still name paths
    name: str  # finds the job's earlier runs when the command is repeated
    stem: str  # the start of a new run's thread id
    files: dict[str, list[KeyedFile]]  # by input
    was_revision: int | None = None  # of the thread, when `perdure job` printed this
    overwrites: bool = False  # it replaces what others have edited


class _JsonShaped(SafeConstructor):
    """YAML 1.2's core schema has no dates, so one stays the text that it was written as."""


_JsonShaped.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _load_yaml(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _JsonShaped
    content = read_file(path, MAX_JOB_BYTES)
    try:
        document = yaml.load(content)
    except Exception as error:  # a tag or an escape that does not fit its value raises all sorts
        raise Invalid(f"{path} is not valid YAML: {error}{odd_space_in(content)}") from None
    if not isinstance(document, dict):
        raise Invalid(f"{path} must be a mapping with at least a `goal`.{odd_space_in(content)}")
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
    if odd_space := odd_space_in(content):
        refuse_if_misread(path, _without_revision(document), values, odd_space)
    return document


def _without_revision(document: dict[str, Any]) -> dict[str, Any]:
    """`perdure job` prints `was_revision` with the job, which has no such field."""
    return {key: part for key, part in document.items() if key != "was_revision"}


def _goal_inputs(paths: list[str], *, rows: bool) -> dict[str, Any]:
    suffixes = (*ROWS_SUFFIXES, ".txt", ".json") if rows else ROWS_SUFFIXES
    tables = [path for path in paths if path.lower().endswith(suffixes) and os.path.isfile(path)]
    documents = [path for path in paths if path not in tables]
    inputs: dict[str, Any] = {"files": {"files": documents}} if documents else {}
    for path in tables:
        inputs[_input_name(path, inputs)] = {"rows": path}
    return inputs


def _input_name(table: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", Path(table.removesuffix(".gz")).stem).strip("_")[:50]
    plain = stem if re.match(r"[A-Za-z]", stem) else f"table_{stem}".rstrip("_")
    name, number = plain, len(taken)
    while name in taken:
        number += 1
        name = f"{plain}_{number}"
    return name


def from_arguments(
    target: str,
    paths: list[str],
    *,
    rows: bool,
    model: str | None,
    thread_id: str | None,
    out: Path = OUT,
    tier: str | None = None,
) -> LocalJob:
    """Those of `perdure run`, whose target is a job file or a goal."""
    path = Path(target)
    overrides = {key: value for key, value in (("model", model), ("tier", tier), ("thread_id", thread_id)) if value}
    begins_with_words = " " in target.split("/")[0]  # as does the goal "Summarise data/a.json"
    if path.suffix.lower() in JOB_SUFFIXES and (os.path.exists(path) or not begins_with_words):
        if paths or rows:
            raise Invalid("A job file names its own inputs. Paths and --rows go with a goal.")
        return from_job_file(path, overrides, out)
    if " " not in target and os.path.exists(path):
        raise Invalid(f'{target} is no job file (.yaml). To work on it, put a goal first: perdure run "GOAL" {target}')
    document = {"goal": target, "inputs": _goal_inputs(paths, rows=rows)} | overrides
    name = "goal " + digest(target, [os.path.abspath(each) for each in paths])
    return from_document(document, Path(), name, target, out)


def from_job_file(path: Path, overrides: dict[str, str] | None = None, out: Path = OUT) -> LocalJob:
    if path.suffix.lower() not in JOB_SUFFIXES:
        raise Invalid(f"{path} is no job file (.yaml).")
    stem = path.resolve().parent.name if path.stem in ("job", "goal") else path.stem
    return from_document(_load_yaml(path) | (overrides or {}), path.parent, str(path.resolve()), stem, out)


def from_document(document: dict[str, Any], base: Path, name: str, stem: str, out: Path = OUT) -> LocalJob:
    """Its paths are relative to `base`."""
    job = read_job(_without_revision(document))
    files = {
        key: keyed_files(source.file_ids, base, out)
        for key, source in job.inputs.items()
        if source.items is None and not source.connection and not source.thread
    }
    for key, found in files.items():
        check_count(key, job.inputs[key], found)
    stem = re.sub(r"[^a-z0-9]+", "-", stem.lower())[:30].strip("-") or "run"
    name = f"thread {job.thread_id}" if job.thread_id else name
    return LocalJob(job, name, stem, files, document.get("was_revision"))
