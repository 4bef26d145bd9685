import pytest

from support.browser import chromium, served, tab


@pytest.fixture
async def page(api):
    async with chromium() as browser, served(api.app) as url, tab(browser, url) as opened:
        yield opened
