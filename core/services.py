"""What a process shares between its runs and requests."""

from dataclasses import dataclass

from .models.catalog import Catalog
from .settings import Settings
from .store.database import Database
from .tools.base import Toolbox


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    toolbox: Toolbox
    models: Catalog
