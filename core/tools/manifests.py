"""A `langgraph.json`: the graphs that it names, and the folders and the environment that they expect."""

import codecs
import io
import os
import re
import sys
import threading
from pathlib import Path

import pydantic
from dotenv import dotenv_values

from ..spec.errors import Invalid
from ..spec.job import explain
from .versions import import_root

# They would change Perdure's settings, or where the prompts and calls of every job go.
_ONLY_OF_THE_PROCESS = re.compile(r"PERDURE_.*|LANG(SMITH|CHAIN)_TRACING.*|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)

_set_by: dict[tuple[str, str], Path] = {}  # by a variable's name and value, the manifest that set it
_setting = threading.Lock()  # manifests are opened at the same time


class ListedGraph(pydantic.BaseModel):
    path: str
    description: str | None = None


class Manifest(pydantic.BaseModel):
    """Its other entries are for LangGraph's server."""

    graphs: dict[str, str | ListedGraph] = pydantic.Field(min_length=1)
    dependencies: list[str] = []
    env: str | dict[str, str] = {}


def open_manifest(path: Path) -> dict[str, ListedGraph]:
    """Prepares this process to import the graphs. The path of each is then `FILE:NAME` or `MODULE:NAME`."""
    try:
        return _prepare(Manifest.model_validate_json(_text_of(path)), path)
    except pydantic.ValidationError as error:
        raise Invalid(f"{path} is no langgraph.json: {explain(error.errors())}.") from None
    except (OSError, ValueError) as error:
        raise Invalid(f"{path} names a path or a variable that cannot be used: {error}.") from None


def _text_of(path: Path) -> str:
    try:
        content = path.read_bytes()
        return content.decode("utf-16" if content.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig")  # PowerShell's
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not in UTF-8. Save it in that encoding.") from None


def _prepare(manifest: Manifest, path: Path) -> dict[str, ListedGraph]:
    variables, folder = manifest.env, path.parent
    if isinstance(variables, str):
        file = folder / variables  # often left out of a checkout
        variables = dotenv_values(stream=io.StringIO(_text_of(file) if file.is_file() else "", newline=None))
    _set_variables({name: value for name, value in variables.items() if value is not None}, path)
    for local in (folder / each for each in manifest.dependencies if each.startswith(".")):
        for root in (local.resolve(), local.resolve() / "src"):
            if root.is_dir() and str(root) not in sys.path:
                sys.path.append(str(root))
    return {name: _located(name, listed, folder) for name, listed in manifest.graphs.items()}


def _set_variables(variables: dict[str, str], manifest: Path) -> None:
    """A process has one environment, and a graph must not run with the key or the address of another."""
    wanted = {name: value for name, value in variables.items() if not _ONLY_OF_THE_PROCESS.fullmatch(name)}
    with _setting:
        for name, value in wanted.items():
            standing = os.environ.get(name, value)
            if standing != value and (other := _set_by.get((name, standing), manifest)) != manifest:
                raise Invalid(
                    f"{other} has set {name} to another value than {manifest} gives it, and a process has only one. "
                    "Rename the variable in one of them, or set it for the process."
                )
        for name, value in wanted.items():
            if name not in os.environ:
                os.environ[name], _set_by[name, value] = value, manifest


def _located(name: str, listed: str | ListedGraph, folder: Path) -> ListedGraph:
    graph = ListedGraph(path=listed) if isinstance(listed, str) else listed
    place, _, attribute = graph.path.rpartition(":")
    if not place or ("/" in place and not place.endswith(".py")):
        raise Invalid(f"The graph '{name}' must be given as ./file.py:name or module:name, not as '{graph.path}'.")
    if place.endswith(".py"):
        place = _importable((folder / place).resolve())
    return ListedGraph(path=f"{place}:{attribute}", description=graph.description)


def _importable(file: Path) -> str:
    """A file in a package goes by its package's name, as its neighbours import it, or it would be loaded twice."""
    root = import_root(file)
    if root == file.parent or not file.is_file():
        return str(file)
    if str(root) not in sys.path:
        sys.path.append(str(root))
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
