"""What `match` and `dedupe` share: the model chooses among a row's candidates.

A choice is filed under the row's content. It stands until a new or changed row is among the candidates.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from ...core.context.prompts import Prompt, constraints_of, prompt_for
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.inputs.candidates import Candidate, Candidates
from ...core.spec.cells import Cell, Result
from ...core.spec.errors import Failure, TooLong
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, digest, show
from ...core.spec.shapes import Shape, describe, field_schema, record
from ...core.store.entries import Chosen
from .batch import BatchedItem, share_among

LONGEST_ENUM = 500  # providers refuse much longer ones

_HOW = (
    "The material holds one row and then its candidates, each with its key. A search found the candidates by their "
    "spelling alone, so often none of them is right. The same thing may be abbreviated, misspelt or described "
    "differently. Something that is only similar, such as another size, model, branch or person, is not the same.\n\n"
    "Answer in JSON with these fields:\n"
    "- {link}: the key of the candidate that is the same thing as the row, or null if none is. If several are, the "
    "first of them."
)


class _Filed(TypedDict):
    """Rows are named by their marks."""

    chosen: str | None
    likeness: float | None
    further: Row
    width: int  # the step's `candidates`
    offered: list[str]
    known: list[str]  # also those in reserve


@dataclass(frozen=True)
class _Choice:
    attempt: Attempt
    prompt: Prompt
    candidates: Candidates
    found: list[Candidate]
    equal: Candidate | None
    identity: str
    filed: _Filed | None = None

    @property
    def link(self) -> str:
        return self.attempt.spec.link or ""

    @property
    def offered(self) -> list[Candidate]:
        return [self.equal] if self.equal else self.found[: self.attempt.spec.candidates]

    @property
    def further(self) -> list[OutputField]:
        return [field for field in self.attempt.shape.fields or [] if field.name != self.link]

    @property
    def needs_call(self) -> bool:
        return self.filed is None and bool(self.further or (self.offered and not self.equal))

    def shape(self, keys: list[str]) -> Shape:
        """In the job's order, so that a reason can come before the choice."""
        chosen = OutputField(name=self.link, choices=list(keys) if 0 < len(keys) <= LONGEST_ENUM else None)
        fields = [chosen if field.name == self.link else field for field in self.attempt.shape.fields or []]
        schemas = {field.name: field_schema(field) for field in fields}
        shape = Shape(record(schemas if keys else schemas | {self.link: {"type": "null"}}), fields)
        shape.in_words = "\n".join(filter(None, [_HOW.format(link=self.link), describe(self.further)]))
        return shape

    def about(self, offered: list[Candidate]) -> Prompt:
        key = self.attempt.item.key
        lines = [f"Row, with the key {show([key])[1:-1]}: {show(self.candidates.own(key))}", ""]
        lines += [f"Candidate {show([each.key])[1:-1]}: {show(each.shown)}" for each in offered]
        return replace(self.prompt, material="\n".join(lines) if offered else f"{lines[0]}\n\nThere is no candidate.")


async def _choice_for(attempt: Attempt) -> _Choice:
    step, spec, key = attempt.step, attempt.spec, attempt.item.key
    shared = {"steps": step.outputs, "today": attempt.run.record.today}
    candidates = await Candidates.of(attempt.run, step.record, shared, step.where)
    prompt = await prompt_for(attempt)
    prompt = replace(prompt, lead=prompt.lead.removesuffix(prompt.beside).strip(), beside="", label=None)
    wording = [spec.action, spec.expected_output, spec.success_criteria, constraints_of(attempt), prompt.lead]
    fields = [field.written() for field in attempt.shape.fields or []]
    identity = digest("link", attempt.usual_model, wording, step.context, fields, candidates.own(key))
    choice = _Choice(attempt, prompt, candidates, candidates.like(key), candidates.equal_to(key), identity)
    if attempt.item.error or not choice.needs_call:
        return choice
    journal = attempt.journal
    recalled = journal.replay(identity) if journal.has_paid else await journal.recall("link", identity)
    if isinstance(recalled, Chosen) and _stands(choice, recalled.value):
        return replace(choice, filed=recalled.value)
    return choice


def _stands(choice: _Choice, filed: _Filed) -> bool:
    """Rows that were known may have changed places, since words grow rarer or commoner with the table."""
    if filed["chosen"] and choice.candidates.key_of(filed["chosen"]) in (None, choice.attempt.item.key):
        return False
    marks = [each.mark for each in choice.offered]
    is_widened = choice.attempt.spec.candidates > filed["width"]
    must_have_seen = marks if is_widened else marks[: (len(marks) + 1) // 2]
    return set(marks) <= set(filed["known"]) and set(must_have_seen) <= set(filed["offered"])


async def _ask(choice: _Choice, offered: list[Candidate]) -> Row:
    """Candidates that do not fit the window together are offered in halves, and the two that win meet."""
    shape = choice.shape([each.key for each in offered])
    try:
        return await choice.attempt.answer(choice.link, choice.about(offered).messages(answer=shape.in_words), shape)
    except TooLong:
        if len(offered) < 2:
            raise
    half = len(offered) // 2
    answers = [await _ask(choice, offered[:half]), await _ask(choice, offered[half:])]
    winners = [each for each in offered if each.key in [answer[choice.link] for answer in answers]]
    if len(winners) == 2 and len(offered) > 2:
        return await _ask(choice, winners)
    return next((answer for answer in answers if answer[choice.link]), answers[0])


async def _answer(choice: _Choice) -> Row:
    if not choice.needs_call:
        return {choice.link: choice.equal and choice.equal.key}
    shared = choice.attempt.batched
    if shared is not None and shared[choice.link] in [None, *(each.key for each in choice.offered)]:
        return shared
    return await _ask(choice, choice.offered)


async def _made(choice: _Choice) -> _Filed:
    answer = dict(await _answer(choice))
    key = answer.pop(choice.link)
    chosen = next((each for each in choice.offered if each.key == key), None)
    return {
        "chosen": chosen and chosen.mark,
        "likeness": chosen and chosen.likeness,
        "further": answer,
        "width": choice.attempt.spec.candidates,
        "offered": [each.mark for each in choice.offered],
        "known": [each.mark for each in (choice.offered if choice.equal else choice.found)],
    }


async def choose(attempt: Attempt) -> Outcome:
    choice: _Choice = attempt.asking or await _choice_for(attempt)
    filed = choice.filed or await _made(choice)
    key = filed["chosen"] and choice.candidates.key_of(filed["chosen"])
    offered = filter(None, map(choice.candidates.key_of, filed["offered"]))
    grounds: dict[str, Any] = {"chosen": key, "likeness": filed["likeness"], "candidates": list(offered)}
    if choice.equal and key == choice.equal.key:
        grounds["equal"] = True
    cells = {name: Cell.given(value) for name, value in filed["further"].items()}
    cells[choice.link] = replace(Cell.given(key), evidence=grounds)
    result = Result.of({field.name: cells[field.name] for field in attempt.shape.fields or []}, quoted=False)
    keep = partial(attempt.journal.put, "link", choice.identity, Chosen(filed)) if choice.needs_call else None
    return Outcome(result.output, {choice.link: grounds}, states=result.states, keep=keep)


async def share_out(attempts: list[Attempt]) -> None:
    choices: list[_Choice] = []
    for attempt in attempts:
        try:
            choice = attempt.asking = await _choice_for(attempt)
        except Failure:
            continue  # it will meet that again on its own
        if choice.needs_call and choice.offered:
            choices.append(choice)
    keys = list(dict.fromkeys(each.key for choice in choices for each in choice.offered))
    members = []
    for choice in choices:
        prompt, shape = choice.about(choice.offered), choice.shape(keys)
        request = digest("share", choice.attempt.model, prompt.messages(answer=shape.in_words))
        members.append(BatchedItem(choice.attempt, prompt, shape, request))
    await share_among(members)
