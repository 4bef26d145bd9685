"""A program, `python -m ... MAJOR PREFIX`, that installs conda-forge's PostgreSQL whole or not at all."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock


async def install(major: str, prefix: Path, scratch: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {major}.*"],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        scratch / "prefix",
        alternative_target_prefix=prefix,
        cache_dir=scratch / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )
    (scratch / "prefix").rename(prefix)


def main(major: str, prefix: Path) -> None:
    scratch = prefix.with_suffix(".partial")
    with FileLock(prefix.with_suffix(".lock")):
        if not prefix.exists():
            shutil.rmtree(scratch, ignore_errors=True)
            asyncio.run(install(major, prefix, scratch))
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
