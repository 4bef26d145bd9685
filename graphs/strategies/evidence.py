"""Values with quotes. Each quote is looked up in the document, and must state its value."""

from dataclasses import asdict
from typing import Any

from ...core.context.prompts import Prompt
from ...core.documents.quotes import Location, dates_in, locate, supports
from ...core.documents.split import split_text
from ...core.documents.text import Document
from ...core.durable.attempt import Attempt, Outcome
from ...core.models.requests import assistant, user
from ...core.spec.errors import Failure
from ...core.spec.job import OutputField
from ...core.spec.jsons import Row, clip, show
from ...core.spec.shapes import Shape, describe, listing, nullable, record, text, value_schema

_HOW = (
    'Answer in JSON with these fields. Give each as {"value": the value, "quote": the shortest passage that states it, '
    "copied exactly from the material}, and a list as a list of those. Use null for what the material does not say.\n"
)


class _Quoted(Shape):
    def accept(self, value: Any) -> Any:
        """A bare null also means not found."""
        if isinstance(value, dict) and value.keys() & self.schema["properties"].keys():
            blank = {"value": None, "quote": None}
            value = value | {f.name: blank for f in self.fields or [] if f.type != "list" and not value.get(f.name)}
        return super().accept(value)


def quoted_shape(fields: list[OutputField]) -> Shape:
    """The value comes first. After its quote, a weak model just copies that, and the check would prove nothing."""

    def quoted(field: OutputField) -> Row:
        pair = record({"value": nullable(value_schema(field)), "quote": nullable(text())})
        return nullable(listing(pair)) if field.type == "list" else pair

    return _Quoted(record({field.name: quoted(field) for field in fields}), fields)


def how_to_answer(fields: list[OutputField]) -> str:
    return _HOW + describe([field.model_copy(update={"required": False}) for field in fields])


def _says(quote: str, value: Any, field: OutputField) -> bool:
    if field.fields:
        return all(value[inner.name] is None or _says(quote, value[inner.name], inner) for inner in field.fields)
    if field.type == "list" and isinstance(value, list):
        return all(_says(quote, element, field) for element in value)
    return bool(field.choices) or supports(quote, value, "string" if field.type == "list" else field.type)


def _proven(document: Document, field: OutputField, pair: Row) -> tuple[Any, Row]:
    """The value, and its proof or its flag."""
    quote, value = pair["quote"], pair["value"]
    found = locate(document, quote) if quote and quote.strip() else None
    if quote and field.type == "date" and len(stated := dates_in(quote)) == 1:
        # A rule converts a date more surely than a model. And a whole date is seldom in a document by chance, so
        # it stands even if the words around it were misquoted. A name is not sought so: it turns up in many roles.
        (date,) = stated
        found = found or _passage_with(document, date)
        if found:
            value, quote = date, document.text[found.start : found.end]
    if found is None or not _says(quote, value, field):
        return value, {"flag": "no_such_quote" if found is None else "quote_does_not_say_it", "claimed": value}
    return value, {"quote": document.text[found.start : found.end]} | asdict(found)


def _passage_with(document: Document, date: str) -> Location | None:
    passages = (document.text[start:end] for start, end in split_text(document.text, 160, 60))
    return next((locate(document, passage) for passage in passages if date in dates_in(passage)), None)


def _complaint(field: OutputField, flag: Row) -> str:
    cause = "is not in the material" if flag["flag"] == "no_such_quote" else "does not state it"
    return f"- {field.name}, {clip(show(flag['claimed']), 80)}: your quote {cause}."


def claims(answer: Row, field: OutputField) -> list[Row]:
    """The `{value, quote}` pairs, each once, that an answer gives for a field."""
    given = answer[field.name]
    pairs = [pair for pair in (given if isinstance(given, list) else [given]) if pair]
    return list({show(pair): pair for pair in pairs if pair["value"] not in (None, "")}.values())


def weigh_claims(document: Document, fields: list[OutputField], answer: Row) -> Outcome:
    """The values that are proven, with null and a flag for the others."""
    output: Row = {}
    evidence: Row = {}
    for field in fields:
        proofs = [_proven(document, field, pair) for pair in claims(answer, field)]
        proven = [value for value, proof in proofs if "flag" not in proof]
        if field.type == "list":
            output[field.name] = proven or ([] if answer[field.name] == [] else None)
            evidence[field.name] = [proof for _, proof in proofs] or None
        else:
            output[field.name] = proven[0] if proven else None
            evidence[field.name] = proofs[0][1] if proofs else None
    return Outcome(output, evidence)


def flags(proofs: Any) -> list[Row]:
    return [proof for proof in (proofs if isinstance(proofs, list) else [proofs]) if proof and "flag" in proof]


async def extract(
    attempt: Attempt, prompt: Prompt, fields: list[OutputField], answer: Row | None = None,
    *, material: str | None = None, more: str | None = None,
) -> Outcome:  # fmt: skip
    """Ask, then ask once more for what is not proven. Positions are in the given material, else in the document."""
    document = Document(material) if material is not None else attempt.document or Document(prompt.material)
    messages = prompt.messages(answer=how_to_answer(fields), material=material, more=more)
    if answer is None:
        answer = await attempt.answer("call", messages, quoted_shape(fields), tries=1 if material is None else 3)
    assert answer is not None
    first = weigh_claims(document, fields, answer)
    doubted = [field for field in fields if flags((first.evidence or {})[field.name])]
    if not doubted:
        return first
    complaints = "\n".join(
        _complaint(field, flag) for field in doubted for flag in flags((first.evidence or {})[field.name])[:5]
    )
    again = user(
        f"These values are not proven:\n{complaints}",
        f"Answer again for {', '.join(field.name for field in doubted)} only. Copy each quote word for word. "
        "Give null if the material does not state it.",
    )
    shown = {field.name: answer[field.name] for field in doubted}
    try:
        second_answer = await attempt.answer(
            "evidence", [*messages, assistant(shown), again], quoted_shape(doubted), tries=1
        )
    except Failure as failure:
        if failure.kind != "parse":
            raise
        return first
    second = weigh_claims(document, doubted, second_answer)
    output, evidence = dict(first.output), dict(first.evidence or {})
    for name, value in second.output.items():
        if value is not None and (not isinstance(value, list) or len(value) >= len(output[name] or [])):
            output[name], evidence[name] = value, (second.evidence or {})[name]
    return Outcome(output, evidence)
