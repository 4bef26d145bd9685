"""A PostgreSQL of one's own, for a test that stops it and for the commands that run outside pytest."""

import contextlib
import os
import tempfile
from pathlib import Path

from perdure.app.local.postgres import ensure_postgres, stop_postgres


def forget_settings():
    """The developer's own key and database would outrank those of the test."""
    for name in [name for name in os.environ if name.startswith(("PERDURE_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_"))]:
        del os.environ[name]
    os.environ["PERDURE_CONFIG"] = os.devnull


@contextlib.contextmanager
def scratch_postgres():
    """Its home and its URL."""
    with tempfile.TemporaryDirectory(prefix="perdure-tests-") as folder:
        os.chmod(folder, 0o755)  # as root, PostgreSQL runs as nobody
        home = Path(folder, "home")
        try:
            yield home, ensure_postgres(home)
        finally:
            stop_postgres(home)
