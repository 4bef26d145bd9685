from dataclasses import asdict

import pytest

from perdure.core.spec.errors import Invalid
from perdure.core.spec.jsons import digest
from perdure.core.spec.settings import load_settings


def test_limits_have_the_hash_under_which_the_release_stored_its_readings(monkeypatch):
    monkeypatch.setenv("PERDURE_LIMITS__MAX_ROWS", "5000")
    assert digest(asdict(load_settings().limits)) == "3aee9255fa67a1acc285e6149015f0de"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("max_row", "5", "unknown field"), ("max_rows", "0", "greater than 0"), ("max_nesting", "251", "equal to 250")],
)
def test_a_wrong_limit_is_refused_by_its_name(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"PERDURE_LIMITS__{name.upper()}", value)
    with pytest.raises(Invalid, match=f"limits.{name}: .*{cause}"):
        load_settings()
