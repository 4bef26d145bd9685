"""What the benchmarks on labelled contracts share: the labels, the job, and running and scoring it by the commands.

The labels have one JSON object a line, for a text file:

    {"file": "a.txt", "governing_law": "Ohio", "agreement_date": null, "parties": ["Acme"],
     "check": {"agreement_date": "absent"}, "raw": {"effective_date": "4/1/11"},
     "evidence": {"governing_law": ["the laws of Ohio"]}}

`check`, `raw` and `evidence` are optional. A value checked as `partial` is not scored. Where there is no agreement
date, the effective date (month/day/year) is a fair answer too.
"""

import itertools
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]

FIELDS = {
    "governing_law": {"type": "string", "description": "The state or country whose law governs the contract"},
    "agreement_date": {"type": "date", "description": "The date on which the contract was made"},
    "parties": {"type": "list", "description": "The full name of each party"},
    "document_name": {"type": "string", "description": "The contract's title"},
}
# "The laws of the State of New York" names New York.
_PREAMBLES = [
    "".join(parts)
    for parts in itertools.product(
        ("", "the "), ("", "law of ", "laws of "), ("", "the "), ("", "state of ", "commonwealth of ", "province of ")
    )
]


def read_lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line] if path.exists() else []


def read_labels(path: Path) -> dict[str, Row]:
    return {Path(row["file"]).name: row for row in read_lines(path)}


def fair_values(label: Row, field: str) -> Any:
    """As `perdure score` takes them."""
    value = label.get(field)
    if label.get("check", {}).get(field) == "partial":
        return "?"
    if field == "governing_law" and value:
        return [preamble + place for place in {value, value.partition(",")[0]} for preamble in _PREAMBLES]
    if field == "agreement_date" and not value:
        days = re.findall(r"(\d+/\d+/)(?:\d\d)?(\d\d)", label.get("raw", {}).get("effective_date", ""))
        return [None, *(datetime.strptime("".join(day), "%m/%d/%y").date().isoformat() for day in days)]
    return value


def write_job(folder: Path, files: Iterable[Path], action: str, names: Iterable[str], **step: Any) -> Path:
    fields = [{"name": name} | FIELDS[name] for name in names]
    extract = {"id": "extract", "action": action, "for_each": "contracts", "fields": fields, "on_failure": "continue"}
    inputs = {"contracts": {"files": [str(file.resolve()) for file in files]}}
    job = {"goal": action, "inputs": inputs, "plan": {"steps": [extract | step]}}
    (folder / "job.yaml").write_text(json.dumps(job, indent=2))  # JSON is YAML
    return folder / "job.yaml"


def perdure(*arguments: object, env: Mapping[str, str] | None = None) -> Row:
    command = [str(each) for each in (Path(sys.executable).with_name("perdure"), *arguments, "--json")]
    ended = subprocess.run(command, stdout=subprocess.PIPE, env=env)
    if ended.returncode not in (0, 3):  # 3: some items failed, which the score counts
        sys.exit(f"`perdure {arguments[0]}` exited with {ended.returncode}.")
    return json.loads(ended.stdout)


def score(
    thread: str, labels: Mapping[str, Row], names: Iterable[str], folder: Path, env: Mapping[str, str] | None = None
) -> Row:
    rows = [{"file": file} | {name: fair_values(label, name) for name in names} for file, label in labels.items()]
    (folder / "gold.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return perdure("score", thread, folder / "gold.jsonl", env=env)


def print_tallies(title: str, tallies: Mapping[str, Row]) -> None:
    verdicts = ("right", "wrong", "missed", "invented", "rightly_empty")
    print(f"\n| {title} |", " | ".join(name.replace("_", " ").capitalize() for name in verdicts), "|")
    print("|---" * (1 + len(verdicts)) + "|")
    for name, tally in tallies.items():
        print(f"| {name} |", " | ".join(str(tally.get(verdict, 0)) for verdict in verdicts), "|")
