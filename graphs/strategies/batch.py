"""`batch`: one call answers for several short items. Each then goes on alone, with its share as its first answer."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from ...core.context.prompts import Prompt, prompt_for, shared_lead, tagged
from ...core.durable.attempt import Attempt
from ...core.spec.errors import Failure, TooLong
from ...core.spec.jsons import digest, show
from ...core.spec.shapes import Lenient, Shape, listing, record
from ...core.store.entries import Chosen
from .lessons import examples_for_all, with_examples
from .missing_cells import asking_for

_HOW = (
    "The material holds {count} numbered items. Do the task for each on its own. Answer in JSON: "
    '{{"answers": [{{"item": its number, "answer": the answer for it}}, ...]}}, with one entry for each item.\n'
    "Each `answer` is what you would give for that item alone, asked thus: {each}"
)


@dataclass(frozen=True)
class BatchedItem:
    attempt: Attempt
    prompt: Prompt
    shape: Shape  # of the cells that it lacks
    request: str


async def share_out(attempts: list[Attempt]) -> None:
    """Set `batched` on each. One that gets no usable share makes a call of its own."""
    members = []
    for attempt in attempts:
        try:
            members.append(await _join(attempt))
        except Failure:
            continue  # it will meet that again on its own
    await share_among([member for member in members if member])


async def share_among(members: list[BatchedItem]) -> None:
    groups: dict[tuple[str, ...], list[BatchedItem]] = defaultdict(list)
    for member in members:
        if recorded := await member.attempt.journal.recall("share", member.request):
            member.attempt.batched = recorded.value
        else:
            groups[member.prompt.tail or "", show(member.shape.schema)].append(member)
    shares = [share for group in groups.values() for share in zip(group, await _ask(group), strict=True)]
    # Recorded together, so that a crash leaves all of the batch with a share, or none.
    for member, share in shares:
        member.attempt.batched = share
        member.attempt.journal.put("share", member.request, Chosen(share))


async def _join(attempt: Attempt) -> BatchedItem | None:
    """None if the item has all its cells already."""
    prompt, plain, shape = await prompt_for(attempt), attempt.shape, attempt.shape
    quotes: list[str] | bool = False
    if shape.fields:
        asking = attempt.asking = await asking_for(attempt, prompt)
        if not asking.fields:
            return None
        shape, quotes = asking.shape, [field.name for field in asking.fields if attempt.spec.wants_quote(field)]
        plain = plain if asking.fields == plain.fields else Shape.of_fields(asking.fields)
        if len(quotes) in (0, len(asking.fields)):  # stored shares name the quoted fields only where some are not
            quotes = bool(quotes)
    # A share is filed under its own item's prompt, so a fork finds it whatever batch the item falls into.
    request = digest("share", attempt.model, prompt.messages(answer=plain.in_words), plain.schema, quotes)
    if asking := attempt.asking:
        prompt = await with_examples(attempt, prompt, asking.identity, asking.fields)
        attempt.asking = replace(asking, taught=prompt)
    return BatchedItem(attempt, prompt, shape, request)


async def _ask(group: list[BatchedItem]) -> list[Any]:
    if len(group) < 2:
        return [None] * len(group)
    leader, each = group[0].attempt, group[0].shape
    shape = Lenient(record({"answers": listing(record({"item": {"type": "integer"}, "answer": each.schema}))}))
    common, leads = shared_lead([member.attempt for member in group], [member.prompt for member in group])
    listed = [_numbered(n, lead, member.prompt) for n, (lead, member) in enumerate(zip(leads, group, strict=True), 1)]
    own = {member.attempt.item.identity for member in group}
    examples = [each for each in examples_for_all([member.prompt for member in group]) if each["row"] not in own]
    shared = replace(group[0].prompt, lead=common, material="", examples=examples)
    messages = shared.messages(answer=_HOW.format(count=len(group), each=each.in_words), more="\n".join(listed))
    try:
        answers = (await leader.answer("batch", messages, shape, tries=1)).get("answers")
    except Failure as failure:
        if not isinstance(failure, TooLong) and failure.code not in ("cut_off", "content_filter", "refusal"):
            return [None] * len(group)
        return await _ask(group[: len(group) // 2]) + await _ask(group[len(group) // 2 :])
    entries = [entry for entry in answers if isinstance(entry, dict)] if isinstance(answers, list) else []
    return [_share(each, [e.get("answer") for e in entries if e.get("item") == n]) for n in range(1, len(group) + 1)]


def _numbered(number: int, lead: str, prompt: Prompt) -> str:
    material = tagged(prompt.material, f"item {number}")
    return f"\nFor item {number}:\n{lead}\n{material}" if lead else material


def _share(shape: Shape, answers: list[Any]) -> Any:
    try:
        return shape.accept(answers[0]) if len(answers) == 1 else None
    except Failure:
        return None
