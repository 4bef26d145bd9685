"""Structured logs on stderr: JSON lines, or readable ones at a terminal."""

import logging
import sys
from typing import Any

import structlog

from ..core.settings import Settings


def configure_logs(settings: Settings, level: str | None = None) -> None:
    def redact(_logger: Any, _method: str, event: Any) -> Any:
        return settings.redact(dict(event))

    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        redact,
    ]
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    threshold = logging.getLevelNamesMapping()[(level or settings.log_level).upper()]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # Libraries speak only of trouble: below that, their lines hold URLs and request bodies.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
