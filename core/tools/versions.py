"""The version of a user's module: a hash of its source, and of the user's other files that it imports."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType


def version_of(modules: Iterable[ModuleType | None]) -> str:
    """The same on any machine, wherever the files lie."""
    sources: dict[Path, bytes] = {}
    for module in modules:
        if module is not None and (file := getattr(module, "__file__", None)):
            _gather(Path(file), import_root(Path(file)), sources)
    hashes = sorted(hashlib.sha256(source).digest() for source in sources.values())
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]


def import_root(file: Path) -> Path:
    """The folder from which its absolute imports are found."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _gather(file: Path, root: Path, sources: dict[Path, bytes]) -> None:
    # Among installed packages, only its own counts.
    within = root / file.relative_to(root).parts[0] if root.name in ("site-packages", "dist-packages") else root
    files = [file]
    for each in files:
        if each not in sources and each.is_relative_to(within) and each.is_file():
            sources[each] = each.read_bytes()
            files += _imported(each, sources[each], root)


def _imported(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            bases, names = (root, file.parent), [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            bases = file.parents[node.level - 1 : node.level] if node.level else (root, file.parent)
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for base in bases:
            for name in names:
                place = base
                for part in filter(None, name.split(".")):
                    place = place / part
                    yield from (place.with_suffix(".py"), place / "__init__.py")
