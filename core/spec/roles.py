"""The roles of API keys, from the one that may least to the one that may most."""

from typing import Literal

Role = Literal["viewer", "reviewer", "approver", "operator"]
