"""A scripted model that knows a document's records, and leaves some out. It finds their lines by itself."""

import json
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from contracts import Row
from label_server import LabelServer

from perdure.core.documents.text import DocumentText

_PIECE = re.compile(r"\d[\d,]*\.\d+|[^\W_]+")


def _pieces(value: object) -> set[str]:
    found = _PIECE.findall(str(value).casefold())
    return {f"{float(each.replace(',', '')):.15g}" if "." in each else each for each in found}


@dataclass
class Paper:
    """A document with its records, which must be in its order."""

    document: DocumentText
    records: list[Row]
    lines: list[str] = field(init=False)
    starts: list[int] = field(init=False)
    line_of: list[int] = field(init=False)  # each record's: the next one with most of its values

    def __post_init__(self) -> None:
        found = list(re.finditer(r"[^\n]*\S", self.document.text))
        self.lines, self.starts = [each[0] for each in found], [each.start() for each in found]
        pieces, self.line_of = [_pieces(line) for line in self.lines], []
        counts = Counter(piece for each in pieces for piece in each)
        for record in self.records:
            values = [each for each in map(_pieces, record.values()) if each]
            after = self.line_of[-1] + 1 if self.line_of else 0
            scores = {
                at: sum(1 + 4 / min(counts[piece] for piece in value) for value in values if value <= pieces[at])
                for at in range(after, min(after + 80, len(pieces)))
            }
            self.line_of.append(max(scores, key=lambda at: scores[at]))

    def lines_of(self, number: int) -> range:
        """From its own line to the next record's, eight at most."""
        first = self.line_of[number]
        return range(first, min([*self.line_of[number + 1 : number + 2], first + 8, len(self.lines)]))


class ListServer(LabelServer):
    """At first sight it drops one row in 25, one page in ten, and the last tenth of one answer in three. One record in
    200 it never gives. It never says that a line is not wanted, so a wrongly suspected line ends as a gap."""

    def __init__(self) -> None:
        super().__init__({})
        self.take(Paper(DocumentText(""), []), drops=False)

    def take(self, paper: Paper, *, drops: bool) -> None:
        self.paper, self.drops = paper, drops
        self.bills: list[int] = []  # the tokens of each call
        self.cut_off = 0
        self.dropped: set[int] = set()
        self._seen: set[int] = set()
        self._record_on = {line: number for number, line in enumerate(paper.line_of)}
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, line in enumerate(paper.lines):
            self._places[line].append(at)

    def _shown(self, prompt: str) -> list[int]:
        """The records whose lines it has. Of equal lines, the one is meant that comes next."""
        last, numbers = -1, []
        for places in filter(None, map(self._places.get, prompt.splitlines())):
            at = next((each for each in places if each > last), places[-1])
            last = at if len(places) == 1 or at in self._record_on else last
            numbers += [self._record_on[at]] if at in self._record_on else []
        return numbers

    def _withheld(self, shown: list[int]) -> set[int]:
        def happens(what: str, one_in: int) -> bool:
            return random.Random(what).randrange(one_in) == 0

        paper = self.paper
        end = shown[len(shown) * 9 // 10 :] if shown and happens(f"end {shown[0]}", 3) else []
        pages = {number: paper.document.page_at(paper.starts[paper.line_of[number]]) for number in shown}
        at_first = {n for n in shown if happens(f"row {n}", 25) or happens(f"page {pages[n] or n // 30}", 10)}
        return (at_first | set(end)) - self._seen | {n for n in shown if happens(f"never {n}", 200)}

    def _answer(self, request: Row) -> tuple[Any, list[int], set[int]]:
        asked = request["response_format"]["json_schema"]["schema"]["properties"]
        if "records" not in asked or asked["records"].get("type") == "boolean":
            return dict.fromkeys(asked, True), [], set()
        shown = self._shown("\n".join(message["content"] for message in request["messages"]))
        withheld = self._withheld(shown) if self.drops else set()
        records, lines, line_of = self.paper.records, self.paper.lines, self.paper.line_of
        given = [n for n in shown if n not in withheld]
        if '"quote"' in json.dumps(asked):
            return {"records": [{"value": records[n], "quote": lines[line_of[n]]} for n in given]}, shown, withheld
        return {"records": [records[n] for n in given]}, shown, withheld

    async def _complete(self, tier: str, body: bytes) -> Row:
        request = json.loads(body)
        is_probe = "response_format" not in request
        answer, shown, withheld = ("ok", [], set[int]()) if is_probe else self._answer(request)
        content, finish = json.dumps(answer), "stop"
        if len(content) > (most := 4 * (request.get("max_tokens") or request["max_completion_tokens"])):
            content, finish = content[:most], "length"
            self.cut_off += 1
        else:
            self._seen.update(shown)
            self.dropped |= withheld
        read, written = len(body) // 4, len(content) // 4
        self.bills += [] if is_probe else [read + written]
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return {"id": "scripted", "choices": [choice], "usage": usage}
