"""Does an agent's prompt stay flat? One `react` item takes 300 turns in an 8,000-token window, and is killed 3 times.

    python benchmarks/long_agent.py --plot docs/context.png

The agent reads one page of a ledger each turn, and then gives the sum. The model is the tests' scripted server, which
counts four characters as a token. It answers from each request alone, so the sum is right only if the context carries
it. Each kill is a SIGKILL of `perdure run` while it waits for a turn's answer.
"""

import argparse
import asyncio
import json
import os
import random
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from perdure.app.local.postgres import stop_postgres

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.outside import MODEL, Asked, Outside, call_tool, never
from support.site import Processes

WINDOW = 8000
TURNS = 300
KILLS = (77, 154, 231)


def ledger() -> list[str]:
    dice = random.Random(0)
    filler = "The clerk checked the entry against its receipt. "
    return [f"Page {n} adds {dice.randint(1, 999)}. {filler * dice.randint(5, 25)}" for n in range(1, TURNS)]


def job(pages: list[str]) -> dict[str, Any]:
    step = {"id": "add", "action": "Read each page, and give the sum.", "strategy": "react", "tools": ["read"]}
    step |= {"max_turns": TURNS, "max_attempts": 1, "fields": [{"name": "sum", "type": "integer"}]}
    return {"goal": "Add up the ledger.", "inputs": {"ledger": {"items": pages}}, "plan": {"steps": [step]}}


def progress(text: str) -> tuple[int, int]:
    """The number of pages that a request accounts for, in its notes and its turns, and their sum."""
    noted = re.search(r"Pages 1 to (\d+) add (\d+)", text)
    read, total = (int(noted[1]), int(noted[2])) if noted else (0, 0)
    amounts = {int(page): int(amount) for page, amount in re.findall(r"Page (\d+) adds (\d+)", text)}
    while read + 1 in amounts:
        read, total = read + 1, total + amounts[read + 1]
    return read, total


def turn_of(asked: Asked) -> int:
    return progress(asked.text)[0] + 1


def answer(asked: Asked) -> Any:
    read, total = progress(asked.text)
    if asked.tools:
        done = read == TURNS - 1
        return call_tool("finish", sum=total) if done else call_tool("read", source="ledger", key=str(read + 1))
    if "findings" in asked.wants:
        return {"findings": [f"Pages 1 to {read} add {total}."], "remaining": "The other pages."}
    return None  # the notes are sufficient, and the direction is right


async def drive(folder: Path, pages: list[str]) -> tuple[list[Asked], Any]:
    """Every request that the model got, and the run's result."""
    (folder / "job.json").write_text(json.dumps(job(pages)))
    kills = list(KILLS)
    async with Outside() as outside:
        model = {"openai_base_url": f"{outside.url}/v1", "openai_api_key": "none", "model": MODEL}
        own = {"home": folder / "home", "config": os.devnull, "database_url": ""}
        processes = Processes(model | own | {"context_tokens": WINDOW}, folder)

        def script(asked: Asked) -> Any:
            if asked.tools and kills and turn_of(asked) == kills[0]:
                kills.pop(0)
                processes.started[-1].signal(signal.SIGKILL)
                return never()
            return answer(asked)

        outside.script = script
        try:
            for _ in KILLS:
                await processes.command("run", "job.json", expect=-signal.SIGKILL)
            last = await processes.command("run", "job.json", "--json")
        finally:
            await processes.close()
            stop_postgres(folder / "home")
    return outside.asked, json.loads(last.stdout)["result"]


def plot(sizes: list[int], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axhline(WINDOW, color="black", linewidth=1, label="window")
    axes.plot(range(1, TURNS + 1), sizes, linewidth=1, label="prompt")
    axes.vlines(KILLS, 0, WINDOW, color="tab:red", linestyles="dotted", label="kill -9")
    axes.set(xlabel="Turn", ylabel="Tokens", xlim=(0, TURNS), ylim=(0, WINDOW * 1.05))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[1] / "docs/context.png")
    path, pages = parser.parse_args().plot, ledger()
    with tempfile.TemporaryDirectory(prefix="perdure-long-agent-") as folder:
        Path(folder).chmod(0o755)  # as root, PostgreSQL runs as another user
        requests, result = asyncio.run(drive(Path(folder), pages))

    paid = [asked for asked in requests if asked.answered]
    turns = [asked for asked in paid if asked.tools]
    repeats = len(paid) - len({json.dumps(asked.body) for asked in paid})
    sizes, largest = [asked.prompt_tokens for asked in turns], max(asked.size for asked in requests)
    expected = progress("\n".join(pages))[1]
    print(f"Turns paid for: {len(turns)}. Calls for notes and reviews: {len(paid) - len(turns)}.")
    print(f"Calls paid for twice: {repeats}. Calls cut off by a kill: {len(requests) - len(paid)}.")
    print(f"Sum: {result['sum']:,}, and the ledger's is {expected:,}.")
    for first, last in ((1, 30), (TURNS - 29, TURNS), (1, TURNS)):
        print(f"Largest prompt in turns {first}-{last}: {max(sizes[first - 1 : last]):,} tokens")
    print(f"Largest request of any kind, with the output that it allows: {largest:,} of {WINDOW:,} tokens")
    if repeats or list(map(turn_of, turns)) != list(range(1, TURNS + 1)):
        sys.exit("A call was paid for again.")
    if result["sum"] != expected or largest > WINDOW:
        sys.exit("The sum is wrong, or a request overran the window.")
    plot(sizes, path)


if __name__ == "__main__":
    main()
