"""The console's grid over a large table, in Chromium."""

import shutil
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import httpx2

from .contenders import Perdure
from .plan import Figures, Plan, new_figures
from .rig import Rig, until
from .table import FILL
from .workload import Load

if TYPE_CHECKING:
    from playwright.sync_api import Page

# Each action with a selector for what shows that it has been answered.
Actions = Iterator[tuple[str, Callable[[], object], str]]


def _actions(page: "Page", url: str, rows: int) -> Actions:
    def first(key: int) -> str:
        return f"main:not(.leaving) tbody tr:first-child [data-key='{key}']"

    def search(words: str) -> None:
        page.fill("[role=search] input", words)
        page.keyboard.press("Enter")

    def visit(query: str) -> Callable[[], object]:
        return lambda: page.goto(f"{url}/#/runs/table/results?{query}")

    page.goto("about:blank")
    yield "open", visit(""), first(1)
    yield "search", lambda: search(f"order {rows - 1} CAME"), first(rows)
    yield "broad_search", lambda: search("dented"), first(1)
    yield "sort", visit("sort=-order"), first(rows)
    yield "counts", lambda: page.click("[aria-label='Filter mood']"), "dialog h3"
    yield "filter", visit("state=unproven"), "main:not(.leaving) [data-state=unproven][aria-pressed=true]"
    yield "cell", lambda: page.keyboard.press("n"), ".panel .document"
    title = page.inner_text(".panel h2")
    page.keyboard.press("e")
    page.keyboard.type("weary")
    yield "correct", lambda: page.keyboard.press("Enter"), f".panel h2:not([title='{title}'])"


def grid(rig: Rig, plan: Plan) -> Figures:
    """From a reviewer's action until the grid shows its answer, at 100,000 rows. Needs the `dev` extra and chromium."""
    figures, load = new_figures(), Load("table", plan.scaled(100_000))
    if (chromium := shutil.which("chromium")) is None:
        return figures
    from playwright.sync_api import sync_playwright

    job = load.job({"items": [{"text": f"Order {number} came a day late, dented."} for number in load.numbers]})
    save = {"id": "save", "action": "Save it.", "strategy": "tool", "tool": "write_table"}
    job["plan"]["steps"].append(save | {"args": {"source": "read", "name": "orders.csv"}})
    with rig.trial() as trial, sync_playwright() as playwright:
        url = Perdure(trial).process.logged("listening")["url"]
        http = httpx2.Client(base_url=f"{url}/v1/runs", timeout=120, trust_env=False)

        def rests(status: str) -> None:
            until(lambda: time.sleep(0.5) or http.get("table").json()["status"] == status)

        http.post(f"{url}/v1/runs", json=job | {"pilot": 1}).raise_for_status()
        rests("waiting")
        trial.sql(FILL)
        trial.sql("VACUUM ANALYZE")
        (pilot,) = http.get("table/approvals").json()["data"]
        http.post(f"table/approvals/{pilot['id']}", json={"decision": "approve"}).raise_for_status()
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page()
        page.set_default_timeout(120_000)
        for _ in range(plan.rounds):
            rests("succeeded")  # a correction has the table saved again
            for name, act, answer in _actions(page, url, load.count):
                with trial.metered() as used:
                    act()
                    page.wait_for_function("answer => document.querySelector(answer)", arg=answer)
                figures[f"grid_{name}_ms"]["perdure"].append(1000 * used["seconds"])
                figures[f"grid_{name}_server_cpu_ms"]["perdure"].append(1000 * used["cpu"])
    return figures
