"""The folder that holds the private database and the local models."""

import os
from pathlib import Path

from ...core.spec.errors import Unavailable


def default_home() -> Path:
    # Root's database runs under another account, which cannot enter /root.
    return Path("/var/lib/perdure") if os.geteuid() == 0 else Path.home() / ".perdure"


def make_home(home: Path) -> Path:
    """Return the home as an absolute path, creating it if need be. An existing folder keeps its permissions."""
    home = home.expanduser().resolve()
    try:
        if not home.is_dir():
            home.mkdir(parents=True, exist_ok=True)
            home.chmod(0o711 if os.geteuid() == 0 else 0o700)
    except OSError as error:
        raise Unavailable(f"Cannot create {home}: {error.strerror}. Set PERDURE_HOME to a writable folder.") from error
    return home
