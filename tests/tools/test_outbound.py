import gzip

import pytest
from yarl import URL

from perdure.core.spec.errors import Failure
from perdure.core.spec.job import Grant
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import NotDone
from perdure.core.system import outbound

LOOPBACK = Settings(http_allow=["127.0.0.1"])


async def get(url, settings=LOOPBACK, grant=None, headers=None, max_bytes=1000):
    return await outbound.request("GET", url, settings, grant, headers=headers, max_bytes=max_bytes)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_public_addresses(address):
    assert outbound.is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fd00::1", "fe80::1", "fec0::1", "ff0e::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not outbound.is_public(address)


@pytest.mark.parametrize(
    ("pattern", "url", "covered"),
    [
        ("Example.com", "https://EXAMPLE.com.:8443/a", True),
        ("example.com", "https://api.example.com", False),
        ("example.com", "https://example.com.evil.test", False),
        ("example.com/v1", "https://example.com/admin", False),
        ("example.com:443", "https://example.com", True),
        ("example.com:443", "http://example.com", False),
        ("*.example.com", "https://a.b.example.com", True),
        ("*.example.com", "https://example.com", False),
        ("*.example.com", "https://badexample.com", False),
        ("*:443", "https://example.com", True),
        ("bücher.example", "https://xn--bcher-kva.example", True),
        ("::1", "http://[::1]:80", True),
        ("[::1]:81", "http://[::1]:80", False),
        ("example.com:port", "https://example.com", False),
    ],
)
def test_what_a_pattern_covers(pattern, url, covered):
    assert bool(outbound.matching(URL(url), [pattern])) == covered


@pytest.mark.parametrize(
    "url",
    ["file:///a", "ftp://127.0.0.1", "127.0.0.1/a", "http://", "http://[", "http://u:p@127.0.0.1", "http://a:99999"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(NotDone) as refused:
        outbound.check_url(url, LOOPBACK)
    assert (refused.value.code, refused.value.final) == ("bad_url", True)


@pytest.mark.parametrize(
    ("allowed", "granted", "host"),
    [
        ([], None, "127.0.0.1"),
        ([], ["127.0.0.1"], "127.0.0.1"),
        (["127.0.0.1"], [], "127.0.0.1"),
        (["127.0.0.1"], ["example.com"], "127.0.0.1"),
        (["*"], None, "127.0.0.1"),
        (["*"], None, "localhost"),
        (["*"], ["localhost"], "localhost"),
    ],
)
async def test_a_host_that_is_not_allowed_gets_no_request(site, allowed, granted, host):
    with pytest.raises(NotDone) as refused:
        await get(site.url(host=host), Settings(http_allow=allowed), Grant(allow=granted))
    assert (refused.value.code, refused.value.final, site.requests) == ("host_not_allowed", True, [])


async def test_loopback_spelled_as_a_number_is_refused(site):
    with pytest.raises(NotDone):
        await get(site.url(host="127.1"), Settings(http_allow=["*"]))
    assert site.requests == []


async def test_a_redirect_is_checked_again(site, other_site):
    site.redirect("/", 302, other_site.url(host="localhost"))
    with pytest.raises(Failure, match="private address"):
        await get(site.url(), Settings(http_allow=["127.0.0.1", "*"]))
    assert (len(site.requests), other_site.requests) == (1, [])


async def test_redirects_end(site):
    site.redirect("/", 302, "/")
    with pytest.raises(Failure) as failed:
        await get(site.url())
    assert (failed.value.code, len(site.requests)) == ("too_many_redirects", outbound.MAX_REDIRECTS + 1)


async def test_credentials_headers_and_cookies_stay_with_their_host(site, other_site):
    credentials = {"crm": {"secret": "s3cret-s3cret", "hosts": [f"localhost:{site.port}"]}}
    settings = Settings(http_allow=["localhost"], credentials=credentials)
    site.redirect("/", 302, other_site.url(host="localhost"))
    site.answers["/"]["headers"]["Set-Cookie"] = "session=1"
    await get(site.url(host="localhost"), settings, Grant(credential="crm"), {"authorization": "mine", "X-Key": "k"})
    assert site.requests[0].headers.getall("Authorization") == ["Bearer s3cret-s3cret"]
    assert not {"authorization", "x-key", "cookie"} & {name.lower() for name in other_site.requests[0].headers}


async def test_an_unknown_credential_is_named(site):
    with pytest.raises(NotDone, match="'crm'"):
        await get(site.url(), grant=Grant(credential="crm"))


@pytest.fixture
def proxy(other_site, monkeypatch):
    monkeypatch.setenv("http_proxy", other_site.url().replace("//", "//clerk:open%20sesame@"))
    monkeypatch.setenv("no_proxy", "")
    return other_site


@pytest.mark.parametrize(("exempt", "proxied"), [("", True), ("127.0.0.1", False), ("x.test, 127.0.0.0/8", False)])
async def test_the_proxy_of_the_environment_is_used_unless_the_host_is_exempt(
    site, proxy, monkeypatch, exempt, proxied
):
    monkeypatch.setenv("no_proxy", exempt)
    await get(site.url())
    assert [request.headers["Proxy-Authorization"] for request in proxy.requests] == [
        "Basic Y2xlcms6b3BlbiBzZXNhbWU="
    ] * proxied
    assert len(site.requests) == (not proxied)


@pytest.mark.parametrize("allowed", [["*"], ["127.0.0.1"]])
async def test_the_allow_list_holds_behind_a_proxy(site, proxy, allowed):
    with pytest.raises(NotDone) as refused:
        await get(site.url(host="localhost"), Settings(http_allow=allowed))
    assert (refused.value.code, proxy.requests) == ("host_not_allowed", [])


async def test_a_request_that_the_proxy_turns_away_is_not_done(site, proxy):
    proxy.answers["/"] = {"status": 407}
    with pytest.raises(NotDone, match="407") as refused:
        await get(site.url())
    assert "sesame" not in str(refused.value)


async def test_the_size_limit_counts_unpacked_bytes(site):
    site.answers["/"] = {"body": gzip.compress(bytes(500_000)), "headers": {"Content-Encoding": "gzip"}}
    assert (await get(site.url(), max_bytes=499_999)).content is None
    assert (await get(site.url(), max_bytes=500_000)).content == bytes(500_000)
