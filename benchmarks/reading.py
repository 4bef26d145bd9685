"""How many files are read right, and in how much CPU? OCR is left out.

    python benchmarks/reading.py FOLDER... [--peer PYTHON] [--growth]

Each folder has `.jsonl` files with a line for each `file`:

    must_contain, or phrases   what the text must hold, whatever its spaces and line breaks
    must_not_contain           what it must not. With `spaces_count`, spaces are compared as they are.
    or_says, or reason         a pattern: a refusal or a warning that matches it is right too
    rows                       true for a file that is meant as a table. It is left out, as the peer gives only text.

`--peer` names a Python that has MarkItDown. Each contender runs in a process of its own, reads each file once to warm
up, and is then timed three times. `--growth` times Perdure on 20 and on 200 pages.
"""

import argparse
import io
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROUNDS = 3
Case = dict[str, Any]
Reader = Callable[[str, bytes], tuple[str, str]]  # gives the text, and what it says beside that


def perdure() -> Reader:
    from perdure.core.documents.readers.formats import read_whole
    from perdure.core.documents.text import document_of
    from perdure.core.spec.limits import FileLimits

    def read(name: str, content: bytes) -> tuple[str, str]:
        document = document_of(name, read_whole(name, content, FileLimits(), None))
        return document.text, " ".join([*document.notices, *(f"unread: {gap['reason']}" for gap in document.unread)])

    return read


def markitdown() -> Reader:
    from markitdown import MarkItDown, StreamInfo

    converter = MarkItDown()

    def read(name: str, content: bytes) -> tuple[str, str]:
        info = StreamInfo(filename=name, extension=Path(name).suffix)
        return converter.convert_stream(io.BytesIO(content), stream_info=info).markdown, ""

    return read


def cpu_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    return statistics.median(once() for _ in range(ROUNDS))


def contend(read: Reader, path: Path) -> Case:
    work = partial(read, path.name, path.read_bytes())
    try:
        text, said = work()
    except Exception as error:
        return {"text": "", "said": f"{getattr(error, 'code', type(error).__name__)} {error}", "cpu": None}
    return {"text": text, "said": said, "cpu": cpu_seconds(work) if text.strip() else None}


def cases_in(folder: Path) -> list[Case]:
    lines = [line for listing in sorted(folder.glob("*.jsonl")) for line in listing.read_text("utf-8").splitlines()]
    cases = [case for case in map(json.loads, filter(None, lines)) if "file" in case and case.get("rows") is not True]
    return [case | {"path": folder / case["file"]} for case in cases]


def is_right(case: Case, text: str, said: str) -> bool:
    def cells(text: str) -> str:
        return re.sub(r" ?\| ?", "|", re.sub(r"[ \t]+", " ", text))

    def flowing(text: str) -> str:
        return cells(" ".join(text.split()))

    excuse = case.get("or_says") or case.get("reason")
    # A locked file is refused rightly in whatever words.
    excuse = "encrypted|password" if excuse == "encrypted" else excuse
    if excuse and re.search(excuse, said.replace(Path(case["file"]).name, "").lower()):
        return True
    wanted, spaced = case.get("must_contain") or case.get("phrases"), text if case.get("spaces_count") else cells(text)
    lacks = not wanted or any(flowing(phrase) not in flowing(text) for phrase in wanted)
    return not lacks and not any(cells(phrase) in spaced for phrase in case.get("must_not_contain", ()))


def pages_of(path: Path) -> int:
    import pypdfium2

    with pypdfium2.PdfDocument(path) as pdf:
        return len(pdf)


def compare(folders: list[Path], pythons: dict[str, str]) -> None:
    cases = [case | {"folder": folder} for folder in folders for case in cases_in(folder)]
    results = {}
    for name, python in pythons.items():
        command = [python, __file__, "--as", name, *(str(case["path"]) for case in cases)]
        results[name] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    timed = [at for at in range(len(cases)) if all(found[at]["cpu"] is not None for found in results.values())]
    pdfs = [at for at in timed if cases[at]["path"].suffix.lower() == ".pdf"]
    pages, others = sum(pages_of(cases[at]["path"]) for at in pdfs), [at for at in timed if at not in pdfs]
    for name, found in results.items():
        print(name)
        for folder in folders:
            own = [(case, result) for case, result in zip(cases, found, strict=True) if case["folder"] == folder]
            wrong = [case["file"] for case, result in own if not is_right(case, result["text"], result["said"])]
            print(f"  {folder.name}: {len(own) - len(wrong)} of {len(own)} right", *wrong, sep=", not ")
        for which, count, unit in ((pdfs, pages, "page of PDF"), (others, len(others), "file of another kind")):
            if count:
                print(f"  {1000 * sum(found[at]['cpu'] for at in which) / count:.1f} ms of CPU a {unit} ({count})")


def long_files(pages: int) -> dict[str, bytes]:
    """Each page has 30 lines of prose and a table of 10 rows."""
    from perdure.core.exports.word_files import write_word

    prose = [f"Clause {n}. The tenant shall keep the fictional premises in good repair." for n in range(30)]
    rows = [(f"Item {n}", f"{n * 12.5:.2f}", str(n)) for n in range(10)]
    drawn = [(50, 760 - 14 * n, line) for n, line in enumerate(prose)]
    drawn += [(50 + 150 * column, 300 - 14 * n, cell) for n, row in enumerate(rows) for column, cell in enumerate(row)]
    stream = " ".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in drawn)
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{' '.join(f'{4 + n} 0 R' for n in range(pages))}] /Count {pages} >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        *[f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {font} /Contents 3 0 R >>"] * pages,
    ]
    pdf = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    markdown = "\n\n".join(prose) + "\n\na|b|c\n-|-|-\n" + "\n".join(map("|".join, rows)) + "\n\n"
    html = "".join(f"<p>{line}</p>" for line in prose) + "<table>"
    html += "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows) + "</table>"
    return {
        "long.pdf": f"%PDF-1.4\n{pdf}trailer\n<< /Root 1 0 R >>\n%%EOF".encode(),
        "long.docx": write_word(markdown * pages, {}),
        "long.html": (html * pages).encode(),
    }


def growth() -> None:
    read, short, long = perdure(), long_files(20), long_files(200)
    for name in short:
        assert read(name, short[name])[0].count("Clause 29") == 20
        few, many = (cpu_seconds(partial(read, name, files[name])) for files in (short, long))
        print(f"{name}: {few:.2f} s of CPU for 20 pages, and {many:.2f} s for 200: {many / few:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--as", dest="contender", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contender:
        read = {"Perdure": perdure, "MarkItDown": markitdown}[arguments.contender]()
        return print(json.dumps([contend(read, path) for path in arguments.folders]))
    if arguments.folders:
        peer = {"MarkItDown": arguments.peer} if arguments.peer else {}
        compare(arguments.folders, {"Perdure": sys.executable} | peer)
    if arguments.growth:
        growth()


if __name__ == "__main__":
    main()
