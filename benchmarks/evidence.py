"""What does evidence lose, and what does it cost? A scripted server answers from the labels and their quotes.

    python benchmarks/evidence.py CONTRACTS LABELS

The same job runs without and with `evidence`. Since every answer is right, a cell that is not is one that Perdure lost.
The server agrees in every second reading, and counts a token for four bytes of a request. `contracts.py` describes the
labels.
"""

import argparse
import contextlib
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from contracts import FIELDS, Row, perdure, print_tallies, read_labels, score, write_job

from perdure.app.local.postgres import stop_postgres

ACTION = "Extract the contract's key terms."


def quote_for(label: Row, field: str, value: str) -> str | None:
    """The labelled passage that holds most of the value's words."""
    words = set(value.casefold().split())
    passages = label.get("evidence", {}).get(field, [value])
    return max(passages, key=lambda passage: len(words & set(passage.casefold().split())), default=None)


def answer(request: Row, labels: dict[str, Row]) -> Row:
    """For a request that names its contract, as Perdure's do."""
    asked = request["response_format"]["json_schema"]["schema"]["properties"]
    if all(schema.get("type") == "boolean" for schema in asked.values()):
        return dict.fromkeys(asked, True)
    label = labels[re.findall(r'<material name="([^"]+)"', request["messages"][-1]["content"])[0]]

    def cell(field: str) -> Any:
        value = label[field]
        if '"quote"' not in json.dumps(asked[field]):
            return value
        pairs = [
            {"value": each, "quote": each and quote_for(label, field, each)}
            for each in (value if isinstance(value, list) else [value])
        ]
        return pairs if isinstance(value, list) else pairs[0]

    return {field: cell(field) for field in asked}


@contextlib.contextmanager
def scripted_server(labels: dict[str, Row]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            content = json.dumps(answer(json.loads(body), labels))
            choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
            usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(content) // 4}
            usage["total_tokens"] = sum(usage.values())
            reply = json.dumps({"id": "scripted", "choices": [choice], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contracts", type=Path, help="a folder of text files")
    parser.add_argument("labels", type=Path)
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    files = sorted(file for file in arguments.contracts.rglob("*") if file.name in labels)

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # as root, PostgreSQL runs as nobody
        stack.callback(stop_postgres, folder / "home")
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PERDURE_", "OPENAI_"))}
        env |= {"OPENAI_BASE_URL": stack.enter_context(scripted_server(labels)), "OPENAI_API_KEY": "none"}
        env |= {"PERDURE_HOME": str(folder / "home"), "PERDURE_MODEL": "scripted", "PERDURE_CONTEXT_TOKENS": "400000"}
        plain, quoted = (
            perdure("run", write_job(folder, files, ACTION, FIELDS, evidence=wanted), "-o", folder, env=env)
            for wanted in (False, True)
        )
        scored = score(quoted["thread_id"], labels, FIELDS, folder, env)

    print_tallies("State", scored["by_state"])
    print(f"\nLost, by field: {dict(Counter(mistake['field'] for mistake in scored['mistakes']))}")
    for mistake in scored["mistakes"]:
        print(" ", mistake["key"], mistake["field"], mistake["state"], mistake["value"])
    before, after = plain["usage"], quoted["usage"]
    print(f"Calls: {before['calls']} without evidence, {after['calls']} with it.")
    print(f"Evidence adds {after['input_tokens'] / before['input_tokens'] - 1:.1%} to the input tokens.")


if __name__ == "__main__":
    main()
