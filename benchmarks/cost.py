"""What does a table cost as it grows? Dollars at list prices, beside a plain loop that runs again each time.

    python benchmarks/cost.py CONTRACTS LABELS

Three columns are extracted from all contracts, then a fourth is added, then ten more contracts: copies of some, each
under a new name and heading. Perdure asks for evidence, and the loop does not. The bill is made from the tokens that
the scripted server (`label_server.py`) counted, with batches at half price. The cost that Perdure shows must agree.
"""

import argparse
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from contracts import FIELDS, Row, perdure, read_labels, score, write_job
from genai_prices import Usage, calc_price
from label_server import LabelServer
from langchain_openai import ChatOpenAI

ACTION = "Extract the contract's key terms."
MORE_CONTRACTS = 10
SHARE = {"standard": 1, "batch": 0.5}
SCHEMAS = {
    "string": {"type": "string"},
    "date": {"type": "string"},
    "list": {"type": "array", "items": {"type": "string"}},
}


def take_bill(server: LabelServer, model: str) -> float:
    """For all that it has answered since the last bill. No prompt is long enough for a higher rate."""
    usage = {"input": Usage(input_tokens=1000), "output": Usage(output_tokens=1000)}
    rates = {kind: float(calc_price(each, model).total_price) / 1000 for kind, each in usage.items()}
    bill = sum(SHARE[tier] * rates[kind] * count for (tier, kind), count in server.tokens.items())
    server.tokens.clear()
    return bill


def run_loop(server: LabelServer, model: str, files: list[Path], names: list[str]) -> None:
    properties = {
        name: {"anyOf": [SCHEMAS[FIELDS[name]["type"]], {"type": "null"}], "description": FIELDS[name]["description"]}
        for name in names
    }
    schema = {"title": "Contract", "type": "object", "properties": properties, "required": names}
    chat = ChatOpenAI(model=model, base_url=server.url, api_key=lambda: "none", use_responses_api=False)
    extractor = chat.with_structured_output(schema, method="json_schema")
    for file in files:  # the server knows a contract by that tag
        extractor.invoke([("system", ACTION), ("user", f'<material name="{file.name}">{file.read_text("utf-8")}')])


def copies(files: list[Path], labels: dict[str, Row], folder: Path) -> Iterator[Path]:
    """Spread over all lengths."""
    by_size = sorted(files, key=lambda file: file.stat().st_size)
    for number in range(MORE_CONTRACTS):
        file = by_size[(2 * number + 1) * len(files) // (2 * MORE_CONTRACTS)]
        copy = folder / f"new-{number}.txt"
        copy.write_bytes(f"Copy {number}\n\n".encode() + file.read_bytes())
        labels[copy.name] = labels[file.name]
        yield copy


def measure(side: str, files: list[Path], labels: dict[str, Row], model: str) -> list[float]:
    server, bills, names = LabelServer(labels), [], list(FIELDS)
    with server.with_perdure(model) as (folder, env):
        more = [*files, *copies(files, labels, folder)]
        for some_files, some_names in ((files, names[:-1]), (files, names), (more, names)):
            if side == "loop":
                run_loop(server, model, some_files, some_names)
                bills.append(take_bill(server, model))
                continue
            job = write_job(folder, some_files, ACTION, some_names, evidence=True, tier=side)
            run = perdure("run", job, "-o", folder / "out", env=env)
            bills.append(take_bill(server, model))
            if run["status"] != "succeeded" or not math.isclose(run["usage"]["cost_usd"], bills[-1], rel_tol=1e-3):
                raise RuntimeError(f"The run is {run['status']} and shows {run['usage']}. The bill is {bills[-1]}.")
            if some_files is more:
                mistakes = score(run["thread_id"], labels, names, folder, env)["mistakes"]
                print(f"{side}: {len(mistakes)} of {len(more) * len(names)} cells differ from their labels.")
    return bills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", type=Path, help="a folder of text files")
    parser.add_argument("labels", type=Path)
    parser.add_argument("--model", default="gpt-6-luna", help="whose list prices are used")
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    files = sorted(file for file in arguments.contracts.rglob("*") if file.name in labels)

    with ThreadPoolExecutor() as pool:
        sides = {side: pool.submit(measure, side, files, dict(labels), arguments.model) for side in ("loop", *SHARE)}
    bills = {side: done.result() for side, done in sides.items()}

    print(f"\n| Side | {len(files)} contracts | One more column | Ten more contracts | In all | Over the loop |")
    print("|---" * 6 + "|")
    for side, stages in bills.items():
        dollars = " | ".join(f"${bill:.3f}" for bill in (*stages, sum(stages)))
        print(f"| {side} | {dollars} | {sum(stages) / sum(bills['loop']):.2f} |")


if __name__ == "__main__":
    main()
