"""Turns a hub repository or a path into a GGUF file on this machine, fetching and converting at most once."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import httpx2  # the hub's client lets its errors through
import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.errors import HfHubHTTPError

from ...core.spec.errors import Unavailable
from .convert import convert
from .home import make_home

PREFERRED_PRECISIONS = ("q4_k_m", "q4_0", "q8_0")


def find_weights(source: str, home: Path) -> Path:
    try:
        return _find(source, home)
    except (OSError, ValueError, KeyError, httpx2.HTTPError) as error:
        cause = f"its description lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise Unavailable(
            f"Cannot get the local model {source}: {cause.rstrip('.')}. Check the name and the network, "
            "or name a GGUF file or a hub repository that has one, as in `--model local:./model.gguf`."
        ) from error


def choose_gguf(names: Iterable[str]) -> str | None:
    """The usual trade between size and quality, among the files that hold a whole language model."""
    whole = sorted(name for name in names if name.endswith(".gguf") and "-of-" not in name and "mmproj" not in name)
    preferred = [name for precision in PREFERRED_PRECISIONS for name in whole if precision in name.lower()]
    return next(iter(preferred or whole), None)


def _find(source: str, home: Path) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path.resolve()
    if path.is_dir():
        if name := choose_gguf(os.listdir(path)):
            return path.resolve() / name
        label = _fingerprint(path.resolve())
    elif source.startswith((".", "/", "~")) or source.endswith(".gguf"):
        raise FileNotFoundError("there is no such file or folder")
    else:
        label = source.replace("/", "--")

    target = make_home(home) / "models" / f"{label}.gguf"
    target.parent.mkdir(exist_ok=True)
    with FileLock(target.with_suffix(".lock"), mode=0o600):
        if not target.exists():
            _keep(path if path.is_dir() else _download(source), target)
    return target


def _fingerprint(folder: Path) -> str:
    """Changes with the folder's files, so that a model that was trained further is converted again."""
    files = sorted((str(file), file.stat().st_mtime_ns) for file in folder.iterdir())
    return f"{folder.name}-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"


def _download(repository: str) -> Path:
    """The publisher's GGUF file, else the folder of the repository's safetensors, in the hub's own cache."""
    print(f"Fetching {repository} from the Hugging Face hub into {HF_HUB_CACHE} (once).", file=sys.stderr)
    if name := choose_gguf(hub.list_repo_files(repository)):
        return Path(hub.hf_hub_download(repository, name))
    # Publishers keep it in a repository of its own, which a mirror of the hub may lack. It is a third of the size.
    with contextlib.suppress(HfHubHTTPError):
        if name := choose_gguf(hub.list_repo_files(f"{repository}-GGUF")):
            return Path(hub.hf_hub_download(f"{repository}-GGUF", name))
    patterns = ["*.safetensors", "*.json", "*.jinja"]
    return Path(hub.snapshot_download(repository, allow_patterns=patterns, ignore_patterns="*/*"))


def _keep(original: Path, target: Path) -> None:
    """Made aside and renamed, so that a kill never leaves half a model."""
    draft = target.with_suffix(".partial")
    draft.unlink(missing_ok=True)
    if original.is_file():
        draft.symlink_to(original)
    else:
        print(f"Converting the model for llama.cpp into {target} (once).", file=sys.stderr)
        convert(original, draft)
    draft.replace(target)
