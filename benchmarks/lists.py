"""Are the records that a model drops from a long list recovered, or named as gaps? And what does that cost?

    python benchmarks/lists.py FOLDER [--evidence] [--growth]

The folder has documents, each beside a `.json` file of the same name with its records, in order. Each is read three
times by `perdure run`, against the scripted model of `list_server.py`:

    dropping   the model drops rows, pages and ends, and a reply has 4,096 tokens
    complete   it drops nothing, and one reply can hold the whole list
    in parts   it drops nothing, and a reply has 4,096 tokens

The tokens of the last two are set against those of one call that gives the whole list. `--growth` measures the CPU for
made-up statements of 3,000 and 30,000 records, less that for one of 10.
"""

import argparse
import json
import random
import resource
from bisect import bisect_right
from collections import Counter
from pathlib import Path

from contracts import Row, perdure
from list_server import ListServer, Paper

from perdure.core.documents.readers.formats import read_whole
from perdure.core.documents.text import document_of
from perdure.core.spec.limits import FileLimits

MODEL = "gpt-4o-mini"


class Bench:
    def __init__(self, server: ListServer, folder: Path, env: dict[str, str], *, evidence: bool) -> None:
        self.server, self.folder, self.env, self.evidence, self.runs = server, folder, env, evidence, 0

    def read(self, file: Path, paper: Paper, *, drops: bool, reply: int = 4096) -> Row:
        """The document's row of the table."""
        self.server.take(paper, drops=drops)
        self.runs += 1
        numbers = {name for record in paper.records for name, value in record.items() if not isinstance(value, str)}
        fields = [{"name": name, "type": "number" if name in numbers else "string"} for name in paper.records[0]]
        step = {"id": "read", "action": "List every record.", "for_each": "papers", "evidence": self.evidence}
        step["fields"] = [{"name": "records", "type": "list", "fields": fields}]
        save = {"id": "save", "action": "Save it.", "strategy": "tool", "tool": "write_table"}
        save |= {"args": {"source": "read", "name": "list.jsonl"}}
        gaps = save | {"id": "gaps", "tool": "query", "args": {"sql": "SELECT start FROM read.gaps"}}
        job = {"goal": "List the records.", "inputs": {"papers": {"files": [str(file.resolve())]}}}
        path = self.folder / f"job-{self.runs}.json"
        path.write_text(json.dumps(job | {"plan": {"steps": [step, save, gaps], "result": "gaps"}}))
        models = {MODEL: {"output_tokens": reply, "context_tokens": max(4 * reply + 1, 400_000)}}
        run = perdure("run", path, "-o", self.folder, env=self.env | {"PERDURE_MODELS": json.dumps(models)})
        row = json.loads((self.folder / "list.jsonl").read_text())
        return row | {"gaps": [gap["start"] for gap in run["result"]["rows"]]}


def paper_of(file: Path, records: list[Row]) -> Paper:
    return Paper(document_of(file.name, read_whole(file.name, file.read_bytes(), FileLimits(), None)), records)


def score(paper: Paper, row: Row, dropped: set[int]) -> Counter[str]:
    def said(record: Row) -> str:
        return json.dumps({name: value or None for name, value in record.items()}).replace(".0,", ",")

    have, missing = Counter(map(said, row["records"] or [])), []
    for number in sorted(range(len(paper.records)), key=lambda number: number in dropped):
        record = said(paper.records[number])
        missing += [] if have[record] else [number]
        have[record] = max(have[record] - 1, 0)
    gaps = {bisect_right(paper.starts, start) - 1 for start in row["gaps"]}
    named = sum(not gaps.isdisjoint(paper.lines_of(number)) for number in missing)
    return Counter(
        records=len(paper.records),
        dropped=len(dropped),
        recovered=len(dropped.difference(missing)),
        named=named,
        lost=len(missing) - named,
        twice=have.total(),
        false=len(gaps.difference(*map(paper.lines_of, missing))),
    )


def measure(bench: Bench, file: Path, paper: Paper) -> None:
    server = bench.server
    found = score(paper, bench.read(file, paper, drops=True), server.dropped)
    cut_off = server.cut_off
    bench.read(file, paper, drops=False, reply=200_000)
    one_call, complete = server.bills[0], sum(server.bills)
    in_parts = score(paper, bench.read(file, paper, drops=False), set())
    counts = [found[name] for name in ("records", "dropped", "recovered", "named")]
    counts += [found[name] + in_parts[name] for name in ("lost", "twice", "false")]
    more = [f"{tokens / one_call - 1:+.1%}" for tokens in (complete, sum(server.bills))]
    print("|", " | ".join([file.name, *(f"{count:,}" for count in (*counts, cut_off)), *more]), "|", flush=True)


def growth(bench: Bench) -> None:
    seconds = {}
    for count in (10, 10, 10, 3000, 30_000):  # the first run also makes the database
        draw = random.Random(count)
        records = [
            {
                "reference": f"P{n:06}",
                "payee": draw.choice(["Ash Ltd", "Elm Inc"]),
                "amount": draw.randrange(1, 10**5) / 100,
            }
            for n in range(count)
        ]
        rows = "".join("| {reference} | {payee} | {amount:.2f} |\n".format(**record) for record in records)
        file = bench.folder / f"fictional-{count}.md"
        file.write_text(f"# Payments\n\n| Reference | Payee | Amount |\n| --- | --- | --- |\n{rows}")
        paper = paper_of(file, records)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        bench.read(file, paper, drops=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        seconds[count] = min(spent, seconds.get(count, spent))
    few, many = seconds[3000] - seconds[10], seconds[30_000] - seconds[10]
    print(f"\nCPU: {few:.2f} s for 3,000 records, and {many:.2f} s for 30,000, which is {many / few:.1f} times.")
    print(f"With the {seconds[10]:.2f} s of a run's start, it is {seconds[30_000] / seconds[3000]:.1f} times.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--evidence", action="store_true")
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    files = [file for file in sorted(arguments.folder.iterdir()) if file.suffix != ".json"]
    server = ListServer()
    with server.with_perdure(MODEL) as (folder, env):
        bench = Bench(server, folder, env, evidence=arguments.evidence)
        print("| Document | Records | Dropped | Recovered | Named | Lost | Twice | False gaps | Cut off |", end=" ")
        print("Complete | In parts |")
        print("|---" * 11 + "|")
        for file in (file for file in files if file.with_suffix(".json").exists()):
            measure(bench, file, paper_of(file, json.loads(file.with_suffix(".json").read_text())))
        if arguments.growth:
            growth(bench)


if __name__ == "__main__":
    main()
