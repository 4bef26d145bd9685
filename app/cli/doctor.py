"""`perdure doctor`."""

from ...core.connections.overview import describe
from ...core.services import Services
from ...core.spec.errors import Failure, Refusal
from ...core.spec.settings import Settings
from ...core.store.database import ping
from ...core.store.disk import FULL_MESSAGE, has_room
from ...core.store.origin import restore_noticed_at
from ..startup import home_of, open_services
from .common import FAILED, printable
from .model_check import describe_working


def _tell(holds: bool, what: str) -> bool:
    print(printable(f"{'ok ' if holds else 'FIX'}  {what}"), flush=True)
    return holds


async def examine(settings: Settings) -> int:
    try:
        async with open_services(settings) as services:
            findings = [await _database(services), await _model(services, settings.model)]
            if settings.fallback_model:
                findings.append(await _model(services, settings.fallback_model))
            findings += [await _connection(settings, name) for name in settings.connections]
            findings += [_tell(False, f"tools: {source}: {why}") for source, why in services.toolbox.broken.items()]
    except Refusal as error:
        findings = [_tell(False, f"database: {error}")]
    return 0 if all(findings) else FAILED


async def _database(services: Services) -> bool:
    db = services.db
    if await db.read(db.disk.is_full) or not await db.read(has_room):
        return _tell(False, f"database: {FULL_MESSAGE}")
    if await db.read(restore_noticed_at):
        return _tell(False, "database: it is a restored one, so each action asks. See `perdure db accept-restore`.")
    found = await db.read(ping)
    where = "at PERDURE_DATABASE_URL" if services.settings.database_url else f"private, in {home_of(services.settings)}"
    if found["fsync"] != "on":
        return _tell(False, f"database: fsync is off ({where}), so a power cut can lose what was paid for. Turn it on.")
    return _tell(True, f"database: PostgreSQL {found['version']}, {where}")


async def _model(services: Services, name: str | None) -> bool:
    if name is None:
        return _tell(False, "model: none is set. Set PERDURE_MODEL and OPENAI_API_KEY, or PERDURE_MODEL=local.")
    try:
        return _tell(True, f"model: {await describe_working(services, name)}")
    except Refusal as error:
        return _tell(False, f"model: {error}")


async def _connection(settings: Settings, name: str) -> bool:
    connection = settings.connections[name]
    try:
        holds = await describe(connection, settings, 0)
    except Failure as error:
        return _tell(False, f"connection {name}: {settings.redact(str(error))}")
    return _tell(True, f"connection {name}: {holds}; for {', '.join(connection.workspaces) or 'no workspace'}")
