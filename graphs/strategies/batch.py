"""`batch`: one call answers for several short items. Each then goes on alone, with its share as its first answer."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ...core.context.prompts import Prompt, prompt_for, tagged
from ...core.durable.attempt import Attempt
from ...core.spec.errors import Failure, TooLong
from ...core.spec.jsons import digest, show
from ...core.spec.shapes import Lenient, Shape, listing, record
from ...core.store.entries import Chosen
from . import evidence

_HOW = (
    "The material holds {count} numbered items. Do the task for each on its own. Answer in JSON: "
    '{{"answers": [{{"item": its number, "answer": the answer for it}}, ...]}}, with one entry for each item.\n'
    "Each `answer` is what you would give for that item alone, asked thus: {each}"
)


async def share_out(attempts: list[Attempt]) -> None:
    """Set `batched` on each. One that gets no usable share makes a call of its own."""
    groups: dict[tuple[str, ...], list[tuple[Attempt, Prompt]]] = defaultdict(list)
    for attempt in attempts:
        try:
            prompt = await prompt_for(attempt)
            request = _own_request(attempt, prompt)
        except Failure:
            continue  # it will meet that again on its own
        if recorded := await attempt.journal.recall("share", request):
            attempt.batched = recorded.value
        else:
            groups[prompt.tail or "", show(attempt.shape.schema)].append((attempt, prompt))
    shares = [share for group in groups.values() for share in zip(group, await _ask(group), strict=True)]
    # Recorded together, so that a crash leaves all of the batch with a share, or none.
    for (attempt, prompt), share in shares:
        attempt.batched = share
        attempt.journal.put("share", _own_request(attempt, prompt), Chosen(share))


def _own_request(attempt: Attempt, prompt: Prompt) -> str:
    """A share is filed under its own item's prompt, so a fork finds it whatever batch the item falls into."""
    shape = attempt.shape
    return digest("share", attempt.model, prompt.messages(answer=shape.in_words), shape.schema, attempt.spec.evidence)


async def _ask(group: list[tuple[Attempt, Prompt]]) -> list[Any]:
    if len(group) < 2:
        return [None] * len(group)
    leader, prompt = group[0]
    fields = leader.shape.fields or []
    each: Shape = evidence.quoted_shape(fields) if leader.spec.evidence else leader.shape
    words = evidence.how_to_answer(fields) if leader.spec.evidence else each.in_words
    shape = Lenient(record({"answers": listing(record({"item": {"type": "integer"}, "answer": each.schema}))}))
    listed = "\n".join(_numbered(number, own) for number, (_, own) in enumerate(group, 1))
    shared = replace(prompt, lead="", material="")
    messages = shared.messages(answer=_HOW.format(count=len(group), each=words), more=listed)
    try:
        answers = (await leader.answer("batch", messages, shape, tries=1)).get("answers")
    except Failure as failure:
        if not isinstance(failure, TooLong) and failure.code not in ("cut_off", "content_filter", "refusal"):
            return [None] * len(group)
        return await _ask(group[: len(group) // 2]) + await _ask(group[len(group) // 2 :])
    entries = [entry for entry in answers if isinstance(entry, dict)] if isinstance(answers, list) else []
    return [_share(each, [e.get("answer") for e in entries if e.get("item") == n]) for n in range(1, len(group) + 1)]


def _numbered(number: int, prompt: Prompt) -> str:
    material = tagged(prompt.material, f"item {number}")
    return f"\nFor item {number}:\n{prompt.lead}\n{material}" if prompt.lead else material


def _share(shape: Shape, answers: list[Any]) -> Any:
    try:
        return shape.accept(answers[0]) if len(answers) == 1 else None
    except Failure:
        return None
