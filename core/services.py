"""What a process shares between its runs and requests."""

from dataclasses import dataclass

from .models.catalog import Catalog
from .spec.settings import Settings
from .spec.tools import Toolbox
from .store.database import Database


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    toolbox: Toolbox
    models: Catalog
