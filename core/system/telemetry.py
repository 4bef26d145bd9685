"""Prometheus metrics, and OpenTelemetry spans named by the GenAI conventions. Neither carries any content."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace
from prometheus_client import Counter, Histogram

MODEL_SECONDS = Histogram(
    "perdure_model_call_seconds", "Answered model calls.", ["model"], buckets=(0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
)
MODEL_TOKENS = Counter("perdure_model_tokens", "Tokens paid for.", ["model", "direction"])
MODEL_COST = Counter("perdure_model_cost_usd", "Dollars paid, where the price is known.", ["model"])
MODEL_FAULTS = Counter("perdure_model_faults", "Model calls that failed.", ["model", "kind"])
ITEMS = Counter("perdure_items", "Items that reached an outcome.", ["status"])
ACTIONS = Counter("perdure_actions", "Actions sent to the outside world.", ["tool", "outcome"])
TAKEOVERS = Counter("perdure_takeovers", "Runs taken from a dead worker.")
WEBHOOKS = Counter("perdure_webhooks", "Tries to deliver a webhook.", ["outcome"])

_tracer = trace.get_tracer("perdure")
Span = AbstractContextManager[trace.Span]


def _span(operation: str, target: str, thread_id: str, kind: trace.SpanKind, attributes: dict[str, str]) -> Span:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):  # nobody has asked for traces
        return nullcontext(trace.INVALID_SPAN)
    return _recorded_span(operation, target, thread_id, kind, attributes)


@contextmanager
def _recorded_span(
    operation: str, target: str, thread_id: str, kind: trace.SpanKind, attributes: dict[str, str]
) -> Iterator[trace.Span]:
    named = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": thread_id} | attributes
    # An exception's text may quote a document or a server, so spans record only its type.
    with _tracer.start_as_current_span(
        f"{operation} {target}", kind=kind, attributes=named, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", type(error).__name__)
            raise


def run_span(thread_id: str) -> Span:
    return _span("invoke_agent", "perdure", thread_id, trace.SpanKind.INTERNAL, {"gen_ai.agent.name": "perdure"})


def model_span(model: str, purpose: str, thread_id: str) -> Span:
    attributes = {"gen_ai.provider.name": "openai", "gen_ai.request.model": model, "perdure.purpose": purpose}
    return _span("chat", model, thread_id, trace.SpanKind.CLIENT, attributes)


def tool_span(tool: str, thread_id: str) -> Span:
    return _span("execute_tool", tool, thread_id, trace.SpanKind.INTERNAL, {"gen_ai.tool.name": tool})


def record_call(span: trace.Span, model: str, read: int, written: int, cost: float | None, seconds: float) -> None:
    span.set_attributes({"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": written})
    MODEL_SECONDS.labels(model).observe(seconds)
    count_usage(model, read, written, cost)


def count_usage(model: str, read: int, written: int, cost: float | None) -> None:
    MODEL_TOKENS.labels(model, "input").inc(read)
    MODEL_TOKENS.labels(model, "output").inc(written)
    if cost:
        MODEL_COST.labels(model).inc(cost)
