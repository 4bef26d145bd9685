"""From claims to cells. A value is proven if its quote is in the document, states it, and is about its field."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ...core.documents.text import DocumentText
from ...core.proof.moved_quotes import quote_at
from ...core.proof.relevance import has_rival, is_about, list_is_about
from ...core.proof.statements import passage
from ...core.spec.cells import Cell
from ...core.spec.job import OutputField
from .claims import Claim
from .material import Material
from .second_reading import ValueInDoubt, agrees_with_anything, can_refuse, read_again

READ_AT_ONCE = 25
LONG_LIST = 10  # whether a list with more entries is about its field is judged once


@dataclass(frozen=True)
class _Case:
    name: str
    claim: Claim
    is_about: bool = False  # as code has confirmed
    judged_by: str | None = None  # the name of the entry whose verdict stands for its whole list

    @property
    def is_open(self) -> bool:
        """Whether it needs a second reading of its own."""
        return bool(self.claim.place) and not self.is_about and self.judged_by in (None, self.name)


async def cells_for_claims(
    material: Material, fields: list[OutputField], claims: Mapping[str, list[Claim]]
) -> dict[str, list[Cell]]:
    """A cell for each claim of each field."""
    attempt, document = material.attempt, material.document

    def examine() -> dict[str, list[_Case]]:
        return {field.name: _cases(document, field, claims[field.name]) for field in fields}

    cases = await material.compute(examine)
    unconfirmed = [(field, case) for field in fields for case in cases[field.name] if case.is_open]
    if any(case.claim.is_plain for _, case in unconfirmed) and await agrees_with_anything(attempt):
        # Its yes is certain, and would leave a value that its quote states as `inferred`, as no reading does.
        unconfirmed = [(field, case) for field, case in unconfirmed if not case.claim.is_plain]

    async def read(group: list[tuple[OutputField, _Case]]) -> dict[str, bool]:
        questions = [
            ValueInDoubt(case.name, field, case.claim.value, passage(document, case.claim.place))
            for field, case in group
            if case.claim.place
        ]
        return await read_again(attempt, attempt.spec.action, questions)

    groups = (unconfirmed[at : at + READ_AT_ONCE] for at in range(0, len(unconfirmed), READ_AT_ONCE))
    readings = await attempt.together(partial(read, group) for group in groups)
    verdicts = {name: verdict for reading in readings for name, verdict in reading.items()}
    could_prove = any(case.claim.is_plain and verdicts.get(case.name) for _, case in unconfirmed)
    is_trusted = could_prove and await can_refuse(attempt)
    return {
        name: [_cell(document, case, verdicts.get(case.judged_by or case.name), is_trusted) for case in found]
        for name, found in cases.items()
    }


def _cases(document: DocumentText, field: OutputField, claims: list[Claim]) -> list[_Case]:
    names = [field.name] if len(claims) == 1 else [f"{field.name} #{at}" for at in range(1, len(claims) + 1)]
    named = list(zip(names, claims, strict=True))
    plain = [(name, claim.place) for name, claim in named if claim.is_plain and claim.place]
    is_headed = field.type == "list" and bool(plain) and list_is_about(document, plain[0][1], field)
    is_long = field.type == "list" and len(claims) > LONG_LIST

    def case(name: str, claim: Claim) -> _Case:
        if not (claim.is_plain and claim.place):
            return _Case(name, claim)
        if is_long:
            return _Case(name, claim, is_headed, judged_by=plain[0][0])
        fits = is_about(document, claim.place, claim.value, field) and not has_rival(document, claim.value, field)
        return _Case(name, claim, is_headed or fits)

    return [case(name, claim) for name, claim in named]


def _cell(document: DocumentText, case: _Case, verdict: bool | None, is_trusted: bool) -> Cell:
    claim = case.claim
    if claim.place is None and claim.value is False:
        return Cell("answered", False)  # nothing can be quoted for a clause that is not there
    if claim.place is None:
        return Cell("unproven", None, {"flag": "no_such_quote", "claimed": claim.value})
    quote = quote_at(document, claim.place)
    if claim.is_plain and (case.is_about or (verdict and is_trusted)):
        return Cell("proven", claim.value, quote)
    # A value that its quote states is left out only on a no about that very value.
    if verdict or (claim.is_plain and (verdict is None or case.judged_by)):
        return Cell("inferred", claim.value, quote)
    flag = "not_about_it" if claim.is_plain else "quote_does_not_say_it" if claim.is_quoted else "no_such_quote"
    return Cell("unproven", None, {"flag": flag, "claimed": claim.value, "passage": quote})
