import json
import signal

import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from prometheus_client.parser import text_string_to_metric_families

from perdure.core.control.access import Principal, create_key
from support.jobs import EXTRACT, granted, job, post
from support.outside import MODEL, http_error
from support.site import API_KEY


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_the_gauges_are_of_the_callers_workspace(api, outside):
    await api.finish(job(3, EXTRACT, post(outside), tools=granted("always")), "waiting")
    await api.finish(job(1, thread_id="done"))
    own, other = [
        {"x-api-key": await api.services.db.write(create_key, Principal("prometheus", workspace, "viewer"))}
        for workspace in ("default", "sales")
    ]
    assert (await api.http.get("/metrics")).status_code == 401

    seen = samples((await api.http.get("/metrics", headers=own)).text)
    assert [seen["perdure_runs", status, "default"] for status in ("waiting", "succeeded", "failed")] == [1, 1, 0]
    assert (seen["perdure_pending_approvals", "default"], seen[("perdure_workers",)]) == (3, 1)
    assert seen["perdure_model_call_seconds_count", MODEL] >= 4

    text = (await api.http.get("/metrics", headers=other)).text
    assert "default" not in text and MODEL not in text
    assert samples(text)["perdure_pending_approvals", "sales"] == samples(text)["perdure_runs", "waiting", "sales"] == 0


async def test_a_worker_gives_metrics_traces_and_json_logs_without_secrets(launch, processes, outside, monkeypatch):
    otlp = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    exported = []

    async def collect(request):
        exported.extend(otlp.ExportTraceServiceRequest.FromString(await request.read()).resource_spans)
        return web.Response()

    outside.script = lambda _: http_error(500, f"Bad luck, {API_KEY}.") if len(outside.asked) == 1 else None
    async with RawTestServer(collect) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", str(collector.make_url("")))
        worker = processes.spawn("worker", "--metrics-port", 0, log_level="debug", lease_seconds=30)
        await worker.logs("worker_started")
        api = await launch(worker=False)
        run = await api.finish(job(1, EXTRACT, post(outside), tools=granted()))
        async with httpx2.AsyncClient(trust_env=False) as http:
            counted = samples((await http.get(json.loads(worker.stderr.splitlines()[0])["url"])).text)
        worker.signal(signal.SIGTERM)
        assert await worker.exit_code() == 0

    assert counted["perdure_model_tokens_total", "input", MODEL] == run["usage"]["input_tokens"]
    assert counted["perdure_actions_total", "done", "http_request"] == 1

    lines = {line["event"]: line for line in map(json.loads, worker.stderr.splitlines())}
    assert lines["model_fault"]["thread_id"] == lines["run_released"]["thread_id"] == "job"
    assert "Bad luck" in worker.stderr and API_KEY not in worker.stderr

    spans = [span for batch in exported for scope in batch.scope_spans for span in scope.spans]
    failed, chat, tool, agent = spans
    assert [span.name for span in spans[1:]] == [f"chat {MODEL}", "execute_tool http_request", "invoke_agent perdure"]
    assert chat.parent_span_id == tool.parent_span_id == agent.span_id
    assert (failed.status.code, chat.status.code) == (failed.status.STATUS_CODE_ERROR, chat.status.STATUS_CODE_UNSET)
    attributes = {each.key: each.value.string_value or each.value.int_value for each in chat.attributes}
    assert attributes.items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.conversation.id", "job"),
        ("gen_ai.request.model", MODEL),
        ("gen_ai.usage.input_tokens", run["usage"]["input_tokens"]),
        ("gen_ai.usage.output_tokens", run["usage"]["output_tokens"]),
    }
    assert not any(text in str(exported) for text in ("Delivery note", "Bad luck", API_KEY))


async def test_a_server_with_a_malformed_webhook_secret_does_not_start(processes):
    server = await processes.command("serve", "--no-worker", "--port", 0, webhook_secret="hunter2hunter2", expect=2)
    assert "PERDURE_WEBHOOK_SECRET" in server.stderr and "hunter2" not in server.stderr
