"""A slow network for one request."""

import asyncio
import contextlib
import re


@contextlib.asynccontextmanager
async def verdict_unanswered(page):
    """The server takes the page's next verdict at once, and the page hears so only when the block ends."""
    released = asyncio.Event()

    async def hold(route):
        answer = await route.fetch()
        await released.wait()
        await route.fulfill(response=answer)

    await page.route(re.compile(r"/items\?$"), hold, times=1)
    try:
        yield
    finally:
        released.set()


async def lose_next_answer(page):
    """The server takes the page's next verdict, and the page never hears so."""

    async def lose(route):
        await route.fetch()
        await route.abort()

    await page.route(re.compile(r"/items\?$"), lose, times=1)
