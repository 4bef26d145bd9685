import json
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from perdure.core.spec.errors import Failure
from perdure.core.spec.tools import NotDone
from perdure.core.tools.http import HTTP_REQUEST


@pytest.fixture
def post(use, site):
    return lambda **settings: use(HTTP_REQUEST, {"method": "POST", "url": site.url(), "json": {"n": 1}}, **settings)


async def assert_in_doubt(call):
    with pytest.raises(Failure) as failed:
        await call
    assert not isinstance(failed.value, NotDone)


async def test_an_action_carries_its_key_body_and_parameters(use, site):
    site.answers["/"] = {"status": 201, "text": '{"id": 123456789012345678901}', "content_type": "application/json"}
    args = {"method": "POST", "url": site.url("/?a=1"), "json": {"é": [1]}, "params": {"q": "x&y=%20", "on": [True, 2]}}
    assert await use(HTTP_REQUEST, args) == {"status": 201, "body": {"id": 123456789012345678901}}
    assert site.requests[0].headers["Idempotency-Key"] == "key-1"
    assert list(site.requests[0].query.items()) == [("a", "1"), ("q", "x&y=%20"), ("on", "true"), ("on", "2")]
    assert json.loads(site.bodies[0]) == {"é": [1]}
    assert HTTP_REQUEST.destination(args) == "127.0.0.1"


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("text/plain; charset=latin-1", b"caf\xe9", "café"),
        ("text/plain; charset=iso-8859-1", b"5 \x80", "5 €"),
        ("text/plain; charset=unheard-of", b"12", "12"),
        ("text/plain; charset=base64", b"12", "12"),
        ("application/json", b"{broken", "{broken"),
        ("application/problem+json", b"[1]", [1]),
    ],
)
async def test_a_read_returns_a_404_with_its_body(use, site, content_type, body, expected):
    site.answers["/"] = {"status": 404, "body": body, "headers": {"Content-Type": content_type}}
    assert await use(HTTP_REQUEST, {"url": site.url()}) == {"status": 404, "body": expected}
    assert "Idempotency-Key" not in site.requests[0].headers


@pytest.mark.parametrize("status", [408, 429, 503])
async def test_a_read_that_may_work_later_fails(use, site, status):
    site.answers["/"] = {"status": status, "headers": {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}}
    with pytest.raises(Failure) as failed:
        await use(HTTP_REQUEST, {"url": site.url()})
    assert not failed.value.final
    assert failed.value.retry_after == pytest.approx(3600, abs=180)


@pytest.mark.parametrize(("status", "final"), [(400, True), (404, True), (408, False), (429, False)])
async def test_a_4xx_was_not_done(post, site, status, final):
    site.answers["/"] = {"status": status, "text": "the reason", "headers": {"Retry-After": "7"}}
    with pytest.raises(NotDone, match="the reason") as refused:
        await post()
    assert (refused.value.final, refused.value.retry_after) == (final, 7)


async def test_a_refused_connection_or_handshake_was_not_done(use, site, closed_port):
    for url in (f"http://127.0.0.1:{closed_port}", f"https://127.0.0.1:{site.port}"):
        with pytest.raises(NotDone) as refused:
            await use(HTTP_REQUEST, {"method": "POST", "url": url})
        assert (refused.value.code, refused.value.final) == ("unreachable", False)


@pytest.mark.parametrize("status", [301, 302, 500, 503])
async def test_a_5xx_or_an_ambiguous_redirect_is_in_doubt(post, site, status):
    site.redirect("/", status, "/next")
    await assert_in_doubt(post())
    assert len(site.requests) == 1


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_break_after_sending_is_in_doubt_and_not_sent_again(use, site, method):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    site.answers["/"] = hang_up
    await assert_in_doubt(use(HTTP_REQUEST, {"method": method, "url": site.url()}))
    assert len(site.requests) == 1


async def test_a_303_means_done_wherever_it_points(post, site, other_site):
    elsewhere = other_site.url(host="localhost")
    site.redirect("/", 303, elsewhere)
    assert await post() == {"status": 303, "body": "", "location": elsewhere}
    assert other_site.requests == []


async def test_a_307_is_followed_with_the_same_key_and_body(post, site):
    site.redirect("/", 307, "/next")
    assert (await post())["status"] == 200
    assert [request.headers["Idempotency-Key"] for request in site.requests] == ["key-1", "key-1"]
    assert site.bodies == [b'{"n": 1}'] * 2


async def test_no_refusal_after_a_redirect_counts_as_not_done(post, site, closed_port):
    site.answers["/thanks"] = {"status": 405}
    for target in ("/thanks", site.url(host="localhost"), f"http://127.0.0.1:{closed_port}", "http://["):
        site.redirect("/", 307, target)
        await assert_in_doubt(post())
    assert [request.path for request in site.requests] == ["/", "/thanks", "/", "/", "/"]


async def test_a_huge_answer_fails_a_read_but_not_an_action(use, post, site):
    site.answers["/"] = {"text": "x" * 2000}
    result = await post(max_tool_result_bytes=1000)
    assert (result["status"], result["body"]) == (200, None)
    with pytest.raises(Failure, match="1,000 bytes"):
        await use(HTTP_REQUEST, {"url": site.url()}, max_tool_result_bytes=1000)


@pytest.mark.parametrize(
    "headers",
    [{"X-A": "1\r\nX-B: 2"}, {"X A": "1"}, {"Host": "a"}, {"X-HTTP-Method-Override": "DELETE"}, {"Idempotency-Key": 1}],
)
async def test_bad_headers_are_refused(use, site, headers):
    with pytest.raises(NotDone) as refused:
        await use(HTTP_REQUEST, {"url": site.url(), "headers": headers})
    assert (refused.value.code, site.requests) == ("bad_header", [])


async def test_a_long_refusal_is_not_cut_inside_a_secret(post, site):
    site.answers["/"] = {"status": 401, "text": "no " * 163 + "s3cret-s3cret-s3cret"}
    with pytest.raises(NotDone, match=r"no no …$"):
        await post()
