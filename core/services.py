"""What a process shares between its runs and requests."""

from dataclasses import dataclass
from functools import cached_property

from .models.catalog import Catalog
from .spec.settings import Settings
from .spec.strategies import Strategies
from .spec.tools import Toolbox
from .store.database import Database
from .store.pulses import Pulses
from .system.slots import FairSlots


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    toolbox: Toolbox
    strategies: Strategies
    models: Catalog

    @cached_property
    def pulses(self) -> Pulses:
        return Pulses(self.db, self.settings.poll_seconds)

    @cached_property
    def intake_slots(self) -> FairSlots:
        """Half of the pool at most. The rest is for the worker and for all other requests."""
        half = self.settings.pool_size // 2
        return FairSlots(half - half // 2, spare=half // 2)
