"""How often are extracted values right? Perdure with `evidence: true`, beside a plain structured-output loop.

    python benchmarks/accuracy.py CONTRACTS GOLD --shortest 30 --model local --out out/accuracy

`contracts.py` describes GOLD. Answers are kept, so the same command goes on after an interruption, and the two sides
can be run apart. Perdure's are scored by `perdure score`, and the loop's by the same rule.
"""

import argparse
import itertools
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import contracts
import openai
from contracts import Row, read_lines
from langchain_openai import ChatOpenAI

from perdure.app.local.home import default_home
from perdure.app.local.model import is_local, serve_local
from perdure.core.cells.verdicts import NOT_SCORED, verdict_on
from perdure.core.spec.job import OutputField

ACTION = "Extract the contract's governing law and agreement date."
NAMES = ("governing_law", "agreement_date")
FIELDS = [{"name": name} | contracts.FIELDS[name] for name in NAMES]
# Saying "N/A" in place of null invents nothing. The loop is let off for it.
NO_ANSWER = {"", "null", "none", "n/a", "unknown", "not specified", "not stated"}


def run_loop(files: list[Path], model: str, folder: Path) -> None:
    answered = {row["key"] for row in read_lines(folder / "answers.jsonl")}
    remaining = [file for file in files if file.name not in answered]
    if not remaining:
        return
    with timed(folder), chat_model(model) as chat:
        extractor = chat.with_structured_output(loop_schema(), method="json_schema", strict=True)
        for file in remaining:
            prompt = [("system", loop_instructions()), ("user", file.read_text(encoding="utf-8"))]
            try:
                answer = dict(extractor.invoke(prompt))
            except (openai.BadRequestError, openai.LengthFinishReasonError) as error:
                answer = {"error": str(error)}
            append_line(folder / "answers.jsonl", {"key": file.name, **answer})
            print(file.name, answer, file=sys.stderr)


def loop_schema() -> Row:
    types = {"string": {"type": "string"}, "date": {"type": "string", "format": "date"}}
    properties = {
        field["name"]: {"anyOf": [types[field["type"]], {"type": "null"}], "description": field["description"]}
        for field in FIELDS
    }
    return {"title": "Contract", "type": "object", "properties": properties, "required": list(properties)}


def loop_instructions() -> str:
    """llama.cpp enforces a schema without showing it to the model, so the prompt repeats the descriptions."""
    fields = "\n".join(f"- {field['name']}: {field['description']}" for field in FIELDS)
    return (
        f"{ACTION} Answer in JSON, with dates as YYYY-MM-DD, and null for what the contract does not state.\n{fields}"
    )


@contextmanager
def chat_model(model: str) -> Iterator[ChatOpenAI]:
    options: Row = {"model": model, "temperature": 0}
    if not is_local(model):
        yield ChatOpenAI(**options)
        return
    with serve_local(model, Path(os.environ.get("PERDURE_HOME") or default_home())) as server:
        # A small model can repeat itself until its window is full.
        options |= {"base_url": server.base_url, "api_key": server.api_key, "max_completion_tokens": 256}
        yield ChatOpenAI(**options)


def run_perdure(files: list[Path], model: str, folder: Path) -> None:
    if not (folder / "runs.jsonl").exists():
        job = contracts.write_job(folder, files, ACTION, NAMES, evidence=True)
        with timed(folder):
            append_line(folder / "runs.jsonl", contracts.perdure("run", job, "--model", model, "-o", folder))


def score_loop(labels: dict[str, Row], answers: list[Row]) -> dict[str, Row]:
    tallies: dict[str, Row] = {name: Counter() for name in NAMES}
    for answer, field in itertools.product(answers, FIELDS):
        name = field["name"]
        fair = contracts.fair_values(labels[answer["key"]], name)
        if fair != NOT_SCORED and not answer.get("error"):
            value = None if (answer[name] or "").strip().casefold() in NO_ANSWER else answer[name]
            tallies[name][verdict_on(value, fair, OutputField(**field))] += 1
    return tallies


def report(labels: dict[str, Row], out: Path) -> None:
    if answers := read_lines(out / "loop/answers.jsonl"):
        contracts.print_tallies("Loop", score_loop(labels, answers))
        print(f"\n{sum('error' in answer for answer in answers)} of {len(answers)} contracts failed.")
    for run in read_lines(out / "perdure/runs.jsonl"):
        scored = contracts.score(run["thread_id"], labels, NAMES, out / "perdure")
        contracts.print_tallies("Perdure", scored["by_field"])
        contracts.print_tallies("Perdure, by state", scored["by_state"])
        print(
            f"\n{scored['without_result']} contracts failed. {scored['right_but_unproven']} unproven claims were right."
        )
    for side in SIDES:
        print(f"{side}: {sum(row['seconds'] for row in read_lines(out / side / 'times.jsonl')):.0f} s")


@contextmanager
def timed(folder: Path) -> Iterator[None]:
    """Adds this sitting to the side's time, start-up included, also when Ctrl-C ends it."""
    start = time.monotonic()
    try:
        yield
    finally:
        append_line(folder / "times.jsonl", {"seconds": time.monotonic() - start})


def append_line(path: Path, row: Row) -> None:
    with path.open("a") as file:
        print(json.dumps(row), file=file)


SIDES = {"loop": run_loop, "perdure": run_perdure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", type=Path, help="a folder of UTF-8 text files")
    parser.add_argument("gold", type=Path, help="the right answers, as JSON Lines")
    parser.add_argument("--shortest", type=int, metavar="N", help="only the N shortest contracts")
    parser.add_argument("--model", default="local")
    parser.add_argument("--side", choices=[*SIDES, "both"], default="both")
    parser.add_argument("--out", type=Path, default=Path("out/accuracy"))
    arguments = parser.parse_args()

    gold = contracts.read_labels(arguments.gold)
    files = [file for file in arguments.contracts.rglob("*") if file.name in gold]
    if not files:
        parser.error(f"{arguments.gold} is missing, or names no file in {arguments.contracts}")
    files = sorted(files, key=lambda file: (len(file.read_text(encoding="utf-8")), file.name))[: arguments.shortest]

    setup = {"model": arguments.model, "files": [file.name for file in files]}
    if any(earlier != setup for earlier in read_lines(arguments.out / "setup.jsonl")):
        parser.error(f"{arguments.out} holds answers for another model or other contracts: choose another --out")
    arguments.out.mkdir(parents=True, exist_ok=True)
    append_line(arguments.out / "setup.jsonl", setup)

    for side, run in SIDES.items():
        if arguments.side in (side, "both"):
            (arguments.out / side).mkdir(exist_ok=True)
            run(files, arguments.model, arguments.out / side)
    report({file.name: gold[file.name] for file in files}, arguments.out)


if __name__ == "__main__":
    main()
