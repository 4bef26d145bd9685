"""Which schemas go to a server as strict."""

from typing import Literal

import pytest
from pydantic import BaseModel, Field

from perdure.core.models.strict_schemas import strict_form
from perdure.core.spec.shapes import choice, record, text


class Party(BaseModel):
    code: str = Field(pattern="^[A-Z]+$")
    share: int = Field(ge=0)


class Contract(BaseModel):
    kind: Literal["lease", "sale"]
    parties: list[Party]
    law: str | None = None


def test_a_pydantic_schema_is_closed_and_keeps_its_rules():
    given = Contract.model_json_schema()
    strict = strict_form(given)
    assert (strict["required"], strict["additionalProperties"]) == (["kind", "parties", "law"], False)
    assert strict["$defs"]["Party"] == given["$defs"]["Party"] | {"additionalProperties": False}
    assert "default" not in strict["properties"]["law"]
    assert given == Contract.model_json_schema()


@pytest.mark.parametrize(
    "schema",
    [
        record({"site": {"type": "string", "format": "uri"}}),
        record({name: choice(*map(str, range(501))) for name in "ab"}),
        record({"rest": {"type": "object"}}),
        record({"law": text()}) | {"required": []},
        record({"law": text()}) | {"additionalProperties": True},
        record({"law": {"type": "string", "minLength": 1}}),
    ],
    ids=["a format", "too many choices", "a free object", "a field that may be left out", "open", "a keyword"],
)
def test_what_strict_mode_would_refuse_or_change_is_not_strict(schema):
    assert strict_form(schema) is None
    assert strict_form(record({"law": text()})) == record({"law": text()})
