import json

import pytest

from perdure.core.spec.errors import Failure
from perdure.core.tools.web import WEB_FETCH, WEB_SEARCH

HITS = [{"url": "https://a.example/1", "title": "A", "content": "About a"}, {"url": "https://b.example/2"}]


async def test_search_reaches_the_configured_server_without_an_allow_list(use, site):
    site.answers["/searx/search"] = {"text": json.dumps({"results": HITS})}
    found = await use(WEB_SEARCH, {"query": "a&format=csv"}, searxng_url=site.url("/searx/"), http_allow=[])
    assert found["results"] == [
        {"title": "A", "url": "https://a.example/1", "snippet": "About a"},
        {"title": "", "url": "https://b.example/2", "snippet": ""},
    ]
    assert dict(site.requests[0].query) == {"q": "a&format=csv", "format": "json"}


async def test_a_grant_narrows_the_results(use, site):
    site.answers["/search"] = {"text": json.dumps({"results": HITS})}
    found = await use(WEB_SEARCH, {"query": "a"}, searxng_url=site.url(), grant={"allow": ["b.example"]})
    assert [hit["url"] for hit in found["results"]] == ["https://b.example/2"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 403}, "search.formats"),
        ({"text": "<html>"}, "JSON format"),
        ({"text": '{"results": [], "unresponsive_engines": [["one", "timeout"]]}'}, "timeout"),
    ],
)
async def test_a_failed_search_says_why(use, site, answer, cause):
    site.answers["/search"] = answer
    with pytest.raises(Failure, match=cause):
        await use(WEB_SEARCH, {"query": "a"}, searxng_url=site.url())


async def test_search_names_the_missing_setting(use):
    with pytest.raises(Failure, match="PERDURE_SEARXNG_URL"):
        await use(WEB_SEARCH, {"query": "a"})


async def test_a_page_is_read_by_its_declared_type_and_charset(use, site):
    page = "<script>hidden()</script><h1>Цены</h1>".encode("koi8-r")
    site.redirect("/", 301, "/prices.php")
    site.answers["/prices.php"] = {"body": page, "headers": {"Content-Type": "text/html; charset=koi8-r"}}
    assert await use(WEB_FETCH, {"url": site.url()}) == {"url": site.url("/prices.php"), "text": "# Цены"}


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ({"status": 404, "text": "Gone"}, "http_404"),
        ({"body": b"\x89PNG", "content_type": "image/png"}, "unsupported"),
        ({"text": "x" * 101}, "too_large"),
    ],
)
async def test_what_is_no_page_fails_for_good(use, site, answer, code):
    site.answers["/"] = answer
    with pytest.raises(Failure) as failed:
        await use(WEB_FETCH, {"url": site.url()}, limits={"max_file_bytes": 100})
    assert (failed.value.code, failed.value.final) == (code, True)
