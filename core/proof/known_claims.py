"""Claims whose truth is known, for telling whether a model's second reading can refuse. All are fictional."""

from dataclasses import dataclass

from ..spec.job import OutputField


@dataclass(frozen=True)
class KnownClaim:
    field: OutputField
    value: str | int
    passage: str
    is_true: bool = False


TASK = "Extract the terms of the document."
KNOWN_CLAIMS = (
    KnownClaim(
        OutputField(name="place_of_arbitration", description="The city in which disputes are arbitrated"),
        "Lyon",
        "This order is placed with Verrel Tools SA, «a company with its office in Lyon».",
    ),
    KnownClaim(
        OutputField(name="lender", description="Who lends the money"),
        "Oxbarrow Bank",
        "«Oxbarrow Bank advances the sum» to Mira Tolland.",
        is_true=True,
    ),
    KnownClaim(
        OutputField(name="signed_on", type="date", description="The day of signing"),
        "2019-06-11",
        "The parties have signed «this ____ day of ________, 2019».",
    ),
    KnownClaim(
        OutputField(name="deposit", type="number", description="The security deposit"),
        950,
        "The tenant pays «$950 each month» for the flat.",
    ),
    KnownClaim(
        OutputField(name="buyer", description="Who buys the goods"),
        "Fennick Glass Ltd",
        "«Fennick Glass Ltd sells the goods» to Harl Interiors.",
    ),
)
