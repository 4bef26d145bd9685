"""The process itself, and who is calling it."""

from ...core.spec.errors import Unavailable
from ...core.spec.resources.common import Identity
from ...core.store.database import ping
from ...core.store.disk import FULL_CODE, FULL_MESSAGE
from .dependencies import App, Viewer, new_router

router = new_router("server", prefix="")


@router.get("/health")
async def health() -> dict[str, str]:
    """The process lives."""
    return {"status": "ok"}


@router.get("/ready")
async def ready(app: App) -> dict[str, str]:
    """It can take work."""
    await app.db.read(ping)
    if await app.db.read(app.db.disk.is_full):
        raise Unavailable(FULL_MESSAGE, FULL_CODE)
    return {"status": "ready"}


@router.get("/v1/me")
async def who_am_i(who: Viewer) -> Identity:
    return Identity(name=who.name, workspace=who.workspace, role=who.role)
