"""Structured logs on stderr: JSON lines, or readable ones at a terminal."""

import logging
import sys
from typing import Any

import structlog

from ..core.spec.settings import Settings

_PLAIN = str | int | float | None


def configure_logs(settings: Settings, level: str | None = None, *, of_libraries: bool = True) -> None:
    def redact(_logger: object, _method: str, event: Any) -> Any:
        # Objects become text here, since the renderer would print them after the secrets are blanked.
        return settings.redact(
            {name: value if isinstance(value, _PLAIN) else str(value) for name, value in event.items()}
        )

    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    threshold = logging.getLevelNamesMapping()[(level or settings.log_level).upper()]
    structlog.configure(
        processors=[*shared, redact, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    if not of_libraries:
        return
    # Libraries speak only of trouble: below that, their lines hold URLs and request bodies.
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter
    foreign = [*shared, structlog.stdlib.add_logger_name, formatter.remove_processors_meta, redact, renderer]
    handler.setFormatter(formatter(processors=foreign))
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)
    logging.captureWarnings(True)
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
