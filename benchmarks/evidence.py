"""What does evidence lose, and what does it cost? A scripted server answers from the labels and their quotes.

    python benchmarks/evidence.py CONTRACTS LABELS

The same job runs without and with `evidence`. Since every answer is right, a cell that is not is one that Perdure lost.
`label_server.py` describes the server, and `contracts.py` the labels.
"""

import argparse
from collections import Counter
from pathlib import Path

from contracts import FIELDS, Row, perdure, print_tallies, read_labels, score, write_job
from label_server import LabelServer

ACTION = "Extract the contract's key terms."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", type=Path, help="a folder of text files")
    parser.add_argument("labels", type=Path)
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    files = sorted(file for file in arguments.contracts.rglob("*") if file.name in labels)

    with LabelServer(labels).with_perdure("scripted") as (folder, env):

        def run(name: str, *, evidence: bool) -> Row:
            (own := folder / name).mkdir()  # in one folder, the second job would be an edit of the first
            return perdure("run", write_job(own, files, ACTION, FIELDS, evidence=evidence), "-o", own, env=env)

        plain, quoted = run("plain", evidence=False), run("quoted", evidence=True)
        scored = score(quoted["thread_id"], labels, FIELDS, folder, env)

    print_tallies("State", scored["by_state"])
    print(f"\nLost, by field: {dict(Counter(mistake['field'] for mistake in scored['mistakes']))}")
    for mistake in scored["mistakes"]:
        print(" ", mistake["key"], mistake["field"], mistake["state"], mistake["value"])
    cells = Counter(quoted["steps"][0]["cells"])
    print(f"Cells that want a look: {cells['inferred'] + cells['unproven']} of {cells.total()}.")
    before, after = plain["usage"], quoted["usage"]
    print(f"Calls: {before['calls']} without evidence, {after['calls']} with it.")
    print(f"Evidence adds {after['input_tokens'] / before['input_tokens'] - 1:.1%} to the input tokens.")


if __name__ == "__main__":
    main()
