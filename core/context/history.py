"""An agent's context in three zones: the pinned task, a summary that points to older turns, and the recent turns."""

from dataclasses import dataclass, field
from typing import Any

from ..durable.attempt import Attempt
from ..models.requests import Message, system, user
from ..models.tokens import chars_for, message_text, weigh, weigh_messages
from ..spec.errors import Failure
from ..spec.jsons import clip, show
from ..spec.shapes import Shape, listing, record, text
from .inbox import as_told
from .prompts import GUARD, bullets, tagged

COMPRESS_AT = 0.65
SUMMARY_SHARE = 0.15
RESULT_SHARE = 0.15
LOGGED = 12  # lines of each kind that stay in the prompt; older ones are only counted

_SUMMARY = Shape(record({"findings": listing(text()), "remaining": text()}))
_VERDICT = Shape(record({"sufficient": {"type": "boolean"}, "missing": text()}))
_SUMMARISE = """You keep the notes of an agent that works on the task below. Its older turns are about to be dropped, \
and it will go on from your notes alone.

Answer in JSON. `findings`: every fact so far that the task still needs, from the earlier notes and the turns, with \
names and figures exact and the number of the call that it came from. Leave out errors that were dealt with. \
`remaining`: what is left to do. At most {words} words in all."""
_CHECK = """An agent works on the task below. Its older turns are about to be replaced by notes. Could it go on from \
the notes without repeating work? It can look up any call's full result by its number.

Answer in JSON. `sufficient`: true or false. `missing`: the facts that the task needs and the notes lack, or ""."""


@dataclass
class Turn:
    """A reply with the results of its tool calls. Compression never parts them."""

    messages: list[Message]
    line: str  # what it was, for when it is dropped
    told: list[str] = field(default_factory=list)  # people's messages that came after it


@dataclass
class History:
    pinned: list[Message]
    room: int
    recent: list[Turn] = field(default_factory=list)
    notes: str | None = None
    changes: list[str] = field(default_factory=list)  # kept by rule: no model decides what is said of an action
    abandoned: list[str] = field(default_factory=list)
    unsummarised: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)  # people's messages, which are never summarised or dropped

    def messages(self) -> list[Message]:
        def newest(title: str, lines: list[str]) -> str | None:
            kept = max(min(LOGGED, self.room // 500), 2)
            return bullets(title + (f" (the last {kept} of {len(lines)})" if len(lines) > kept else ""), lines[-kept:])

        in_turns = [text for turn in self.recent for text in turn.told]
        summary = user(
            self.pinned[1]["content"],
            self.notes and f"Your notes on earlier turns (`recall` has any call's full result):\n{self.notes}",
            newest("Earlier calls that are not in the notes", self.unsummarised),
            newest("Already done; do not repeat", self.changes),
            newest("Tried and given up", self.abandoned),
            *(as_told(text) for text in self.told if text not in in_turns),
        )
        return [self.pinned[0], summary, *(message for turn in self.recent for message in turn.messages)]

    def as_text(self, question: str) -> list[Message]:
        """The same context for a call that offers no tools, which some servers refuse beside tool calls."""
        instructions, summary, *turns = self.messages()
        return [
            instructions,
            user(summary["content"], tagged("\n".join(map(_as_line, turns)), "your last turns"), question),
        ]

    @property
    def is_full(self) -> bool:
        return bool(self.recent) and weigh_messages(self.messages()) > COMPRESS_AT * self.room

    def store(self, result: object, among: int = 1) -> str:
        """Keep a result whole, and return what the model sees: the result, or its start and a pointer."""
        self.results.append(show(result))
        return self.recall(len(self.results), 0, among)

    def recall(self, number: int, offset: int, among: int = 1) -> str:
        whole = self.results[number - 1]
        rest = whole[offset : offset + 8 * self.room]
        end = offset + chars_for(rest, max(int(RESULT_SHARE * self.room) // among, 30))
        if end >= len(whole):
            return f"[call {number}] {rest}"
        pointer = f"[{len(whole):,} characters in all: recall(call={number}, offset={end})]"
        return f"[call {number}] {whole[offset:end]}\n{pointer}"

    def hear(self, texts: list[str]) -> None:
        self.told += texts
        if self.recent:
            self.recent[-1].told += texts
            self.recent[-1].messages.append(user(*map(as_told, texts)))

    def abandon(self, line: str, turns: int) -> None:
        self.abandoned.append(clip(line, 200))
        del self.recent[-turns:]

    def shed(self) -> bool:
        """Make room without a model: the oldest turn shrinks to the line that points to it."""
        if self.recent:
            self.unsummarised.append(self.recent.pop(0).line)
            return True
        return False

    async def compress(self, attempt: Attempt) -> None:
        """Replace all turns but the last by notes. If no good notes can be had, the history stays as it was."""
        keep = 1 if len(self.recent) > 1 else 0
        old = self.recent[: len(self.recent) - keep]
        transcript = "\n".join(_as_line(message) for turn in old for message in turn.messages)
        earlier = "\n".join(filter(None, [self.notes, *self.unsummarised[-LOGGED:]]))
        task = tagged(clip("\n\n".join(message["content"] for message in self.pinned), self.room // 2), "task")
        source = [task, earlier and tagged(earlier, "earlier notes"), tagged(transcript, "turns")]
        most = max(int(SUMMARY_SHARE * COMPRESS_AT * self.room), 60)

        def as_notes(summary: Any) -> str:
            notes = "\n".join(
                [*(f"- {finding}" for finding in summary["findings"]), f"Remaining: {summary['remaining']}"]
            )
            if weigh(notes) > most * 4 // 3:
                raise Failure("parse", "too_wordy", f"The notes are too long. Keep to {most // 2} words.")
            return notes

        asked = system(_SUMMARISE.format(words=most // 2), GUARD)
        try:
            notes = await attempt.answer("summary", [asked, user(*source)], _SUMMARY, tries=2, check=as_notes)
            checked = [system(_CHECK, GUARD), user(*source, tagged(notes, "new notes"))]
            verdict = await attempt.answer("summary check", checked, _VERDICT, tries=2)
            if not verdict["sufficient"]:
                again = [asked, user(*source, f"Be sure to keep: {clip(verdict['missing'], 500)}")]
                notes = await attempt.answer("summary", again, _SUMMARY, tries=2, check=as_notes)
        except Failure:
            return
        self.notes, self.unsummarised = notes, []
        del self.recent[: len(old)]


def _as_line(message: Message) -> str:
    if calls := message.get("tool_calls"):
        return " ".join(
            [message.get("content") or "", *(f"{c['function']['name']}({c['function']['arguments']})" for c in calls)]
        )
    return message_text({"content": message.get("content")})
