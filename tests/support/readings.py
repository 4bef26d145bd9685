"""A scripted model's second readings."""

from perdure.core.proof.known_claims import KNOWN_CLAIMS

KNOWN = {claim.field.name: claim.is_true for claim in KNOWN_CLAIMS}


def careful_reading(asked):
    """It refuses what is known to be false, and accepts all else. None if the request is no second reading."""
    if asked.text.startswith("You check values"):
        return {name: KNOWN.get(name, True) for name in asked.wants}
    return None
