"""Exports spans over OTLP, where OpenTelemetry's standard variables ask for it."""

import os
from importlib.metadata import version

import structlog
from opentelemetry import trace

log = structlog.get_logger()


def _otlp(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def export_traces() -> None:
    """A process that cannot export still works: these variables are often set for a whole cluster."""
    if not _otlp("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    if _otlp("PROTOCOL") not in (None, "http/protobuf"):
        log.error("traces_not_exported", cause="Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf.")
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.error("traces_not_exported", cause="Install Perdure with its `otel` extra.")
        return
    ours = Resource.create({"service.name": "perdure", "service.version": version("perdure")})
    provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
