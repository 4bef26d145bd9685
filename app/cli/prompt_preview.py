"""`perdure prompt`."""

import json
from dataclasses import replace

from ...core.control import submissions
from ...core.control.access import LOCAL
from ...core.models.requests import Request
from ...core.models.tokens import message_text
from ...core.runs.snapshot import load_snapshot
from ...core.services import Services
from ...core.spec.errors import Invalid
from ...core.spec.settings import Settings
from ...core.store.database import Connection
from ...nodes.execute.rehearsal import first_request
from ..startup import open_services
from .common import say
from .job_thread import keyed_for, known_thread, uploaded
from .jobs import LocalJob, from_arguments
from .output import print_json, print_lines
from .paths import KeyedFile

FILES_READ = 200  # enough to find the first item that passes `where`, and to fill its batch


async def print_prompt(
    settings: Settings, target: str, step: str | None, key: str | None, model: str | None, *, as_json: bool
) -> None:
    local = from_arguments(target, [], rows=False, model=model, thread_id=None)
    async with (
        open_services(settings) as services,
        services.db.connection() as conn,
        conn.transaction(force_rollback=True),
    ):
        shown = await first_request(conn, services, await _trial_run(conn, services, local, key), step, key)
    request = shown.request
    characters = sum(len(message_text(message)) for message in request.messages)
    if as_json:
        parts = {"messages": request.messages, "schema": request.schema, "tools": request.tools}
        print_json({"step": shown.step, "key": shown.key, "characters": characters, "tokens": request.weight} | parts)
        return
    print_lines(_parts(request))
    print_lines([f"\n{shown.step} {shown.key}: {characters:,} characters, about {request.weight:,} tokens in all."])
    if shown.stand_ins:
        say(f"Text in ‹ › stands for results of {', '.join(shown.stand_ins)}, which a run would have by then.")


def _parts(request: Request) -> list[str]:
    parts = [(message["role"], message_text(message)) for message in request.messages]
    forms = {"tools": request.tools, "answer schema": request.schema}
    parts += [(title, json.dumps(form, ensure_ascii=False)) for title, form in forms.items() if form]
    return [f"--- {title} ---\n{text}" for title, text in parts]


def _files_needed(files: list[KeyedFile], key: str | None) -> list[KeyedFile]:
    """From the file of the item with that key on. If the key names none of them, any might give the item."""
    if not key:
        return files[:FILES_READ]
    for at, file in enumerate(files):
        if key.startswith(file.key):
            return files[at : at + FILES_READ]
    return files


async def _trial_run(conn: Connection, services: Services, local: LocalJob, key: str | None) -> int:
    earlier = await known_thread(conn, local)
    local = await keyed_for(conn, earlier, local)
    needed = {name: _files_needed(files, key) for name, files in local.files.items()}
    job = await uploaded(conn, services, replace(local, files=needed))
    changes: dict[str, object] = {"thread_id": None}
    if job.plan is None:
        if earlier is None or earlier.plan is None:
            raise Invalid("The job has no plan yet. Write one, or run it with `approve_plan: true` to get one.")
        changes |= {**dict(earlier.brief or {}), "plan": (await load_snapshot(conn, earlier.id)).plan}
    return (await submissions.start(conn, services, LOCAL, job.model_copy(update=changes)))[0].id
