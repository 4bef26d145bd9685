"""Who is asking, and what their role lets them do."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import get_args

from ..spec.errors import Conflict, Invalid
from ..spec.roles import Role
from ..store import keys
from ..store.database import Connection
from ..store.records import DEFAULT_WORKSPACE

ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Principal:
    name: str
    workspace: str = DEFAULT_WORKSPACE
    role: Role = "operator"

    def may(self, role: Role) -> bool:
        return role in ("viewer", self.role) or self.role == "operator"


LOCAL = Principal("local")


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()  # keys are random, so need no slow hash


async def create_key(conn: Connection, holder: Principal) -> str:
    for name in (holder.name, holder.workspace):
        if not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise Invalid(f"'{name}' is no valid name: use up to 64 letters, digits and . _ @ -")
    key = "pd_" + secrets.token_urlsafe(32)
    if not await keys.add(conn, holder.name, holder.workspace, holder.role, _hashed(key)):
        raise Conflict(f"The workspace '{holder.workspace}' already has a key named '{holder.name}'. Revoke it first.")
    return key


async def holder_of(conn: Connection, key: str) -> Principal | None:
    row = await keys.holder(conn, _hashed(key))
    return None if row is None else Principal(**row)
