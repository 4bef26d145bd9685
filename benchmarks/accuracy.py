"""How often are extracted values right? Perdure with `evidence: true`, beside a plain structured-output loop.

    python benchmarks/accuracy.py CONTRACTS GOLD --shortest 30 --model local --out out/accuracy

GOLD has one JSON object a line, for a text file in CONTRACTS:

    {"file": "a.txt", "governing_law": "Ohio", "agreement_date": null,
     "check": {"governing_law": "ok", "agreement_date": "absent"}, "raw": {"effective_date": "4/1/11"}}

`check` and `raw` are optional. A value checked as `partial` is not scored. Where there is no agreement date, the
effective date (month/day/year) is a fair answer too. Answers are kept in --out, so the same command goes on after an
interruption, and the two sides can be run apart.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openai
from langchain_openai import ChatOpenAI

from perdure.app.local.home import default_home
from perdure.app.local.model import is_local, serve_local

Row = dict[str, Any]

ACTION = "Extract the contract's governing law and agreement date."
FIELDS = [
    {"name": "governing_law", "type": "string", "description": "The state or country whose law governs the contract"},
    {"name": "agreement_date", "type": "date", "description": "The date on which the contract was made"},
]
VERDICTS = ("right", "wrong", "missed", "invented", "rightly empty", "failed")
# Saying "N/A" in place of null invents nothing.
NO_ANSWER = {"", "null", "none", "n/a", "unknown", "not specified", "not stated"}
# "The laws of the State of New York" names New York.
LAW_PREAMBLE = re.compile(r"^(the )?(laws? of )?(the )?((state|commonwealth|province) of )?")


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
    if (folder / "answers.jsonl").exists():
        return
    extract = {"action": ACTION, "for_each": "contracts", "fields": FIELDS, "evidence": True, "on_failure": "continue"}
    save = {"action": "Save the table.", "strategy": "tool", "tool": "write_table"}
    job = {
        "goal": ACTION,
        "inputs": {"contracts": {"files": [str(file.resolve()) for file in files]}},
        "plan": {
            "steps": [
                {"id": "extract", **extract},
                {"id": "save", **save, "args": {"source": "extract", "name": "answers.jsonl"}},
            ]
        },
    }
    (folder / "job.yaml").write_text(json.dumps(job, indent=2))  # JSON is YAML
    command = [Path(sys.executable).with_name("perdure"), "run", folder / "job.yaml", "--model", model, "-o", folder]
    with timed(folder):
        status = subprocess.run(command, stdout=sys.stderr).returncode
    if status not in (0, 3):  # 3: some items failed, which the report counts
        sys.exit(f"`perdure run` exited with {status}. The same command goes on from there.")


def verdict(field: str, answer: Row, gold: Row) -> str:
    if answer.get("error"):
        return "failed"
    value, expected = answer[field], gold[field]
    if (value or "").strip().casefold() in NO_ANSWER:
        return "missed" if expected else "rightly empty"
    if not expected:
        return "right" if field == "agreement_date" and is_effective_date(value, gold) else "invented"
    same = jurisdiction(value) == jurisdiction(expected) if field == "governing_law" else value == expected
    return "right" if same else "wrong"


def jurisdiction(name: str) -> str:
    """The place's letters, without the country that may follow a comma: "Ontario, Canada" is Ontario."""
    place = LAW_PREAMBLE.sub("", " ".join(name.casefold().split())).partition(",")[0]
    return re.sub(r"\W", "", place)


def is_effective_date(iso_date: str, gold: Row) -> bool:
    dates = re.findall(r"(\d+)/(\d+)/(?:\d\d)?(\d\d)", gold.get("raw", {}).get("effective_date", ""))
    return any(iso_date[2:] == f"{year}-{month:0>2}-{day:0>2}" for month, day, year in dates)


def report(gold: dict[str, Row], out: Path) -> None:
    print("| Side | Contracts | Seconds | Field |", " | ".join(name.capitalize() for name in VERDICTS), "|")
    print("|---" * (4 + len(VERDICTS)) + "|")
    for side in SIDES:
        answers = read_lines(out / side / "answers.jsonl")
        seconds = sum(row["seconds"] for row in read_lines(out / side / "times.jsonl"))
        for field in (field["name"] for field in FIELDS if answers):
            scored = [row for row in answers if gold[row["key"]].get("check", {}).get(field) != "partial"]
            counts = Counter(verdict(field, row, gold[row["key"]]) for row in scored)
            cells = [side, len(answers), round(seconds), field, *(counts[name] for name in VERDICTS)]
            print("|", " | ".join(map(str, cells)), "|")


@contextmanager
def timed(folder: Path) -> Iterator[None]:
    """Adds this sitting to the side's time, start-up included, also when Ctrl-C ends it."""
    start = time.monotonic()
    try:
        yield
    finally:
        append_line(folder / "times.jsonl", {"seconds": time.monotonic() - start})


def read_lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line] if path.exists() else []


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

    gold = {Path(row["file"]).name: row for row in read_lines(arguments.gold)}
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
    report(gold, arguments.out)


if __name__ == "__main__":
    main()
