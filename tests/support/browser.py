"""The console in a real Chromium, against the API and a worker in this process."""

import asyncio
import contextlib
import shutil
import socket

import pytest
import uvicorn
from playwright.async_api import async_playwright, expect

from perdure.core.control.access import Principal, create_key

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
WAIT_MS = 60_000


class _Server(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()  # Ctrl-C is pytest's


@contextlib.asynccontextmanager
async def served(app):
    """The app's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


@contextlib.asynccontextmanager
async def chromium():
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("The console's tests need `chromium` on PATH.")
    expect.set_options(timeout=WAIT_MS)
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=QUIET) as it,
    ):
        yield it


@contextlib.asynccontextmanager
async def tab(browser, url, **options):
    """A page that fails its test on a script error, a breach of the policy, or a request to another host."""
    async with await browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(WAIT_MS)
        page, faults = await context.new_page(), []

        def on_message(message):
            if message.type == "error" and "Failed to load resource" not in message.text:  # tests do cause refusals
                faults.append(message.text)

        page.on("console", on_message)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: url in request.url or faults.append(request.url))
        yield page
        assert not faults, faults


async def sign_in_as_ana_beside_bo(page, api):
    """The page is Ana's, and `api` is Bo's."""
    ana, bo = [await api.services.db.write(create_key, Principal(name, role="operator")) for name in ("ana", "bo")]
    api.http.headers["x-api-key"] = bo
    await page.add_init_script(f"sessionStorage.setItem('perdure.key', '{ana}')")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def text_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


async def saved_by(page, pressed):
    async with page.expect_download() as download:
        await pressed.click()
    return (await (await download.value).path()).read_text("utf-8-sig").splitlines()


async def downloaded(page, name):
    return await saved_by(page, button(page, f"Download {name}"))


async def drop(page, target, path):
    box, devtools = await target.bounding_box(), await page.context.new_cdp_session(page)
    held = {"x": box["x"], "y": box["y"], "data": {"items": [], "files": [str(path)], "dragOperationsMask": 1}}
    for stage in ("dragEnter", "dragOver", "drop"):
        await devtools.send("Input.dispatchDragEvent", held | {"type": stage})
