"""Writing an artifact. Another writer's version is replaced only knowingly."""

import os
import re
from typing import IO

from ...runs.snapshot import Snapshot
from ...spec.errors import Failure
from ...spec.jsons import Row, clip
from ...store import events, files
from ...store.database import Connection
from ...store.records import OpenItem, StepRecord
from ..active import ActiveRun

_ARTIFACT_NAME = re.compile(r"(?!.*(?:^|/)\.{1,2}(?:/|$))[^/\\:\x00-\x1f]{1,120}(?:/[^/\\:\x00-\x1f]{1,120}){0,5}")


async def add_version(
    run: ActiveRun, step: StepRecord | None, item: OpenItem, name: str, file: IO[bytes] | None, replaces: int | None
) -> Row:
    """Without a file, the artifact is deleted."""
    if not _ARTIFACT_NAME.fullmatch(name):
        message = f"'{clip(name, 200)}' is no file name: use a relative one, such as report.md."
        raise Failure("tool", "bad_name", message, final=True)
    size = file.seek(0, os.SEEK_END) if file else 0
    if size > 10 * run.services.settings.limits.max_file_bytes:
        raise Failure("tool", "too_large", f"'{name}' would be over ten times the limit for one file.", final=True)
    blob = await files.file_hash(file) if file else None

    async def add(conn: Connection) -> int:
        newest = await files.artifact(conn, run.record.id, name)
        version = newest["version"] if newest else 0
        if newest is None or newest["blob"] != blob:
            if newest and newest["blob"] and replaces != version and not _comes_after(run.snapshot, step, item, newest):
                message = (
                    f"'{name}' has a version {version} from another writer, the step '{newest['step']}'. Use "
                    f"another name, or read it, merge, and write again with replaces={version}."
                )
                raise Failure("tool", "conflict", message, final=True)
            version += 1
            await events.add(conn, run.record.id, "artifact.written", {"name": name, "version": version})
        if file and blob:
            await files.put_file(conn, blob, file, size)
        await files.add_artifact(conn, run.record.id, name, version, blob, size, item)
        return version

    return {"name": name, "version": await run.lease.write("artifact", add), "size": size}


def _comes_after(snapshot: Snapshot, step: StepRecord | None, item: OpenItem, artifact: files.StoredArtifact) -> bool:
    """Whether the plan itself puts this item after that version's writer."""
    if step is None or artifact["step"] not in snapshot.steps or artifact["outdated"]:
        return True
    if artifact["step"] == step.id:
        return artifact["position"] == item.position
    if snapshot.steps[artifact["step"]].state == "pending":
        return True  # it has been started over, and will write again after this
    return step.spec.tool is not None and artifact["step"] in snapshot.ancestors(step)
