"""What single providers and office networks do, each as a kind."""

import asyncio
import ssl
import subprocess

import pytest
from aiohttp import web
from langchain_core.tracers.context import collect_runs

from perdure.core.models import chat
from perdure.core.models.profiles import PROFILES
from perdure.core.spec.settings import ModelSettings
from support.jobs import EXTRACT, job
from support.outside import MODEL, Outside, Reply, http_error

ONE_ATTEMPT = EXTRACT | {"max_attempts": 1}
LONG = {"notes": {"items": ["Note #0#. " + "The goods came in at the north gate.\n" * 1500, "Note #1#."]}}


@pytest.mark.parametrize("status", [400, 403])
async def test_a_refusal_in_unknown_words_pauses_the_run_if_a_minimal_request_meets_it_too(api, outside, status):
    outside.script = lambda _: web.json_response([{"error": {"message": "Konto gesperrt"}}], status=status)
    run = await api.finish(job(20, ONE_ATTEMPT), "paused")
    assert (run["reason"]["code"], run["steps"][0]["failed"]) == ("provider", 0)
    assert "Konto gesperrt" in run["reason"]["message"]

    outside.script = lambda asked: http_error(status, "Konto gesperrt") if asked.number == 7 else None
    await api.control("resume")
    await api.rests("partial")
    assert [item["key"] for item in await api.list("items", status="failed")] == ["n7"]


@pytest.mark.parametrize(
    "refusal",
    [
        lambda: http_error(429, "Exceeded the token rate limit.", {"Retry-After": "86400"}),
        lambda: http_error(429, "Slow down.", {"x-ratelimit-limit-tokens": "10000"}),
        lambda: http_error(400, "Zu viel Text."),
    ],
    ids=["a wait of a day", "a stated quota", "unknown words"],
)
async def test_a_request_that_is_never_let_in_is_split_if_a_small_one_passes(api, outside, refusal):
    outside.script = lambda asked: refusal() if asked.size > 10_000 else None
    await api.finish(job(0, ONE_ATTEMPT, inputs=LONG))
    assert (await api.services.models.get(MODEL)).window == 128_000


async def test_a_large_cap_that_is_above_the_quota_is_lowered(launch, outside):
    outside.script = lambda a: http_error(429, "Too many", {"Retry-After": "86400"}) if a.size > 10_000 else None
    await (await launch(model="gpt-6-luna")).finish(job(3, ONE_ATTEMPT, concurrency=1))
    assert sum(not asked.answered for asked in outside.asked) == 2


async def test_an_azure_deployment_keeps_its_query_and_gets_its_key_header(launch):
    class Azure(Outside):
        def model_routes(self):
            return [web.post("/openai/deployments/mini/chat/completions", self._versioned)]

        async def _versioned(self, request):
            return (
                await self._complete(request) if request.query == {"api-version": "2026-10-01"} else http_error(404, "")
            )

    async with Azure() as azure:
        own = {"base_url": f"{azure.url}/openai/deployments/mini?api-version=2026-10-01", "api_key": "azure-key"}
        await (await launch(models={MODEL: own})).finish(job(1))
    assert azure.asked[0].headers["api-key"] == "azure-key"


async def test_thinking_is_turned_off_for_a_server_that_asks_for_that(api, outside):
    complaint = "parameter.enable_thinking must be set to false for non-streaming calls"
    outside.script = lambda asked: None if asked.body.get("enable_thinking") is False else http_error(400, complaint)
    await api.finish(job(3, ONE_ATTEMPT, concurrency=1))
    assert len(outside.asked) == 4


async def test_a_generation_that_the_server_finds_broken_is_asked_for_again_in_the_same_way(api, outside):
    refusal = {"code": "json_validate_failed", "failed_generation": "{"}
    outside.script = lambda _: (
        http_error(400, "Failed to generate JSON.", **refusal) if len(outside.asked) < 3 else None
    )
    await api.finish(job(1, ONE_ATTEMPT))
    assert [asked.body for asked in outside.asked] == [outside.asked[0].body] * 3


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_that_wants_a_password_pauses_the_run(launch, outside, monkeypatch, scheme):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv(f"{scheme}_proxy", f"http://clerk:sesame@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        api = await launch(openai_base_url=outside.url.replace("http", scheme))
        message = (await api.finish(job(2), "paused"))["reason"]["message"]
    assert "407" in message and "HTTPS_PROXY" in message and "sesame" not in message


async def test_a_private_authority_pauses_the_run_until_it_is_trusted(launch, outside, monkeypatch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=office -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    await web.TCPSite(outside._runner, "127.0.0.1", 0, ssl_context=tls).start()
    address = f"https://127.0.0.1:{outside._runner.addresses[1][1]}/v1"
    api = await launch(openai_base_url=address)

    assert "SSL_CERT_FILE" in (await api.finish(job(2), "paused"))["reason"]["message"]

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    await api.finish(job(2, thread_id="trusting", model="opened-later"))


async def test_a_call_goes_through_langchain_and_keeps_the_providers_own_fields_both_ways(outside, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    outside.script = lambda _: Reply("Hello.", extra={"reasoning_content": "Hm."})
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "[1,"}}
    turns = [
        {"role": "user", "content": "Grüß mich."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "Broken.", "tool_call_id": "c"},
    ]
    signed = turns[1] | {"reasoning_content": "So.", "tool_calls": [call | {"extra_content": {"signature": "s"}}]}
    options = {"max_tokens": 9, "top_k": 3, "response_format": {"type": "json_object"}}
    options["tools"] = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    bodies = [options | {"messages": messages} for messages in (turns, [turns[0], signed, turns[2]])]
    client = chat.Chat("mine", ModelSettings(base_url=f"{outside.url}/v1", api_key="sk-1"), PROFILES["other"])

    with collect_runs() as seen:
        received = [await client.complete("chat", body) for body in bodies]
    unsent = [await client.payload("chat", body) for body in bodies]
    await client.close()

    expected = [{"model": "mine", "stream": False} | body for body in bodies]
    assert [asked.body for asked in outside.asked] == unsent == expected
    assert [each.message["reasoning_content"] for each in received] == ["Hm."] * 2
    headers = {name.lower(): value for name, value in outside.asked[0].headers.items()}
    assert (headers["authorization"], headers["openai-organization"]) == ("Bearer sk-1", "org-1")
    assert [(run.name, "Grüß mich." in str(run.inputs)) for run in seen.traced_runs] == [("ChatOpenAI", True)] * 2
