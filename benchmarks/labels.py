"""What do doubt and examples gain on short texts with labels?

    python benchmarks/labels.py LABELS.csv
    python benchmarks/labels.py LABELS.csv --model local --topics 6 --out out/labels

LABELS has the columns `text` and `gold`. Without a model it also needs `cheap` and `strong`, the labels that two models
once gave, and the rows are put in the order of doubt. With one, 100 lines of the topics that `cheap` confuses most are
labelled twice: alone, and after people have judged 60 other lines. The same command goes on after an interruption.
"""

import argparse
import asyncio
import csv
import json
from collections import Counter
from pathlib import Path

from contracts import Row, perdure

from perdure.app.cli.api_calls import call_api
from perdure.core.accuracy.doubts import WeighedCell, WeighedRow, ranked
from perdure.core.client.asynchronous import AsyncClient
from perdure.core.likeness.neighbours import nearest
from perdure.core.spec.job import OutputField
from perdure.core.spec.limits import FileLimits

ASKED, JUDGED = 100, 60


def by_doubt(lines: list[Row]) -> None:
    like = asyncio.run(nearest([line["text"] for line in lines], FileLimits()))
    cells = [{"topic": WeighedCell("answered", line["cheap"], is_judged=False)} for line in lines]
    rows = [WeighedRow(at, str(at), each, ()) for at, each in enumerate(cells)]
    field = OutputField(name="topic", choices=sorted({line["cheap"] for line in lines}))
    ordered = [lines[doubt.position] for doubt in ranked(rows, [field], like)]
    wrong = [line["cheap"] != line["gold"] for line in ordered]
    print(f"The first fifth holds {sum(wrong[: len(wrong) // 5]) / sum(wrong):.1%} of the cheap model's mistakes.")
    for share in (0, 0.1, 0.3, 1):
        models = ["strong" if at < share * len(ordered) else "cheap" for at in range(len(ordered))]
        right = sum(line[model] == line["gold"] for line, model in zip(ordered, models, strict=True))
        print(f"With {share:.0%} put to the strong model, {right / len(ordered):.1%} are right.")


def confused_topics(lines: list[Row], count: int) -> list[str]:
    known = {line["gold"] for line in lines}
    mixed_up = Counter((line["gold"], line["cheap"]) for line in lines if line["cheap"] in known - {line["gold"]})
    return list(dict.fromkeys(topic for pair, _ in mixed_up.most_common() for topic in pair))[:count]


def label(thread: str, lines: list[Row], topics: list[str], batch: int, model: str, out: Path) -> Row:
    step = {"id": "label", "action": "Give the topic of this message to a bank.", "for_each": "lines", "batch": batch}
    step |= {"show": ["item.text"], "fields": [{"name": "topic", "choices": topics, "required": True}]}
    inputs = {"lines": {"items": [{"id": line["id"], "text": line["text"]} for line in lines]}}
    job = {"thread_id": thread, "goal": "Label the lines.", "inputs": inputs, "plan": {"steps": [step]}}
    (path := out / f"{thread}.yaml").write_text(json.dumps(job))
    return perdure("run", path, "--model", model, "-o", out)


def with_examples(lines: list[Row], topic_count: int, model: str, out: Path) -> None:
    topics = confused_topics(lines, topic_count)
    chosen = [line | {"id": f"line{at}"} for at, line in enumerate(lines) if line["gold"] in topics]
    asked, judged = chosen[:ASKED], chosen[ASKED : ASKED + JUDGED]
    print(f"Topics: {', '.join(sorted(topics))}")

    async def judge(client: AsyncClient) -> None:
        for line in judged:
            await client.review("taught", "label", line["id"], cells={"topic": line["gold"]})

    def report(thread: str) -> None:
        usage = label(thread, asked, sorted(topics), 1, model, out)["usage"]
        gold = [{"id": line["id"], "topic": line["gold"]} for line in asked]
        right = call_api(None, None, lambda client: client.score(thread, gold)).total.right
        print(f"{thread}: {right} of {len(asked)} right, {usage['input_tokens'] / len(asked):.0f} input tokens a line")

    report("alone")
    if not (done := out / "judged").exists():
        label("taught", judged, sorted(topics), 10, model, out)  # only people's verdicts on these count
        call_api(None, None, judge)
        done.touch()
    report("taught")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--topics", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path("out/labels"))
    arguments = parser.parse_args()
    with arguments.labels.open(encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    if arguments.model is None:
        return by_doubt(lines)
    arguments.out.mkdir(parents=True, exist_ok=True)
    with_examples(lines, arguments.topics, arguments.model, arguments.out)


if __name__ == "__main__":
    main()
