"""How often are extracted values right? Perdure with `evidence: true`, beside a plain structured-output loop.

    python benchmarks/accuracy.py CONTRACTS GOLD --shortest 20 --model local --out out/accuracy

`contracts.py` describes GOLD. Both sides answer for one contract before the next is begun, and answers are kept. So
the same command goes on after an interruption, and `--report` scores the contracts that both have done. Perdure's
answers are scored by `perdure score`, and the loop's by the same rule.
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


def run_loop(files: list[Path], model: str, folder: Path) -> Row:
    """For the last of the files."""
    with chat_model(model) as chat:
        extractor = chat.with_structured_output(loop_schema(), method="json_schema", strict=True)
        try:
            return dict(extractor.invoke([("system", loop_instructions()), ("user", files[-1].read_text("utf-8"))]))
        except (openai.BadRequestError, openai.LengthFinishReasonError) as error:
            return {"error": str(error)}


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
    options: Row = {"model": model, "temperature": 0, "timeout": 3600}
    if not is_local(model):
        yield ChatOpenAI(**options)
        return
    with serve_local(model, Path(os.environ.get("PERDURE_HOME") or default_home())) as server:
        # A small model can repeat itself until its window is full.
        options |= {"base_url": server.base_url, "api_key": server.api_key, "max_completion_tokens": 256}
        yield ChatOpenAI(**options)


def run_perdure(files: list[Path], model: str, folder: Path) -> Row:
    """The job gains a file, and pays for that one alone."""
    job = contracts.write_job(folder, files, ACTION, NAMES, evidence=True)
    return {"thread_id": contracts.perdure("run", job, "--model", model, "-o", folder)["thread_id"]}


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
    kept = {side: {row["key"]: row for row in read_lines(out / side / "answers.jsonl")} for side in SIDES}
    done = [name for name in labels if all(name in answers for answers in kept.values())]
    print(f"Both sides have done {len(done)} of {len(labels)} contracts.")
    if not done:
        return
    answers = [kept["loop"][name] for name in done]
    contracts.print_tallies("Loop", score_loop(labels, answers))
    print(f"\n{sum('error' in answer for answer in answers)} contracts failed.")
    thread = kept["perdure"][done[-1]]["thread_id"]
    scored = contracts.score(thread, {name: labels[name] for name in done}, NAMES, out / "perdure")
    contracts.print_tallies("Perdure", scored["by_field"])
    contracts.print_tallies("Perdure, by state", scored["by_state"])
    print(f"\n{scored['without_result']} contracts failed. {scored['right_but_unproven']} unproven claims were right.")
    for side in SIDES:
        print(f"{side}: {sum(kept[side][name]['seconds'] for name in done):.0f} s, start-up included")


def answer_last(files: list[Path], side: str, model: str, out: Path) -> None:
    folder, key = out / side, files[-1].name
    folder.mkdir(exist_ok=True)
    if all(row["key"] != key for row in read_lines(folder / "answers.jsonl")):
        start = time.monotonic()
        answer = SIDES[side](files, model, folder)
        append_line(folder / "answers.jsonl", {"key": key, "seconds": time.monotonic() - start} | answer)
        print(f"{side} has done {len(files)}: {key}", file=sys.stderr)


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
    parser.add_argument("--report", action="store_true", help="ask nothing, and score what there is")
    parser.add_argument("--out", type=Path, default=Path("out/accuracy"))
    arguments = parser.parse_args()

    gold = contracts.read_labels(arguments.gold)
    files = [file for file in arguments.contracts.rglob("*") if file.name in gold]
    if not files:
        parser.error(f"{arguments.gold} is missing, or names no file in {arguments.contracts}")
    files = sorted(files, key=lambda file: (len(file.read_text(encoding="utf-8")), file.name))[: arguments.shortest]

    setup = {"model": arguments.model, "contracts": str(arguments.contracts.resolve())}
    if any(earlier != setup for earlier in read_lines(arguments.out / "setup.jsonl")):
        parser.error(f"{arguments.out} holds answers for another model or other contracts: choose another --out")
    arguments.out.mkdir(parents=True, exist_ok=True)
    append_line(arguments.out / "setup.jsonl", setup)

    if not arguments.report:
        for count, side in itertools.product(range(1, len(files) + 1), SIDES):
            answer_last(files[:count], side, arguments.model, arguments.out)
    report({file.name: gold[file.name] for file in files}, arguments.out)


if __name__ == "__main__":
    main()
