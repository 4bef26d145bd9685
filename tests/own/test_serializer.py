import dataclasses
import enum
import threading
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import pytest
from langgraph.types import Send
from pydantic import AnyUrl, BaseModel, Field, PlainSerializer

from perdure.core.own.serializer import WRITER, dumped, reader
from perdure.core.spec.errors import Failure

T = TypeVar("T")


class Claim:
    class Route(enum.StrEnum):
        PAY = "pay"

    @dataclasses.dataclass(frozen=True)
    class Line:
        amount: int


class Party(BaseModel):
    full_name: str = Field(alias="fullName")
    anything: Any = None


class Box(BaseModel, Generic[T]):
    content: T


class Pair(NamedTuple):
    left: Any


class Link(BaseModel):
    url: Annotated[AnyUrl, PlainSerializer(str)]


@pytest.mark.parametrize(
    "value",
    [
        Claim.Route.PAY,
        {Claim.Line(3)},
        {"deep": [Box[Party](content=Party(fullName="Ada", anything=Pair(Claim.Route.PAY)))]},
        Send("node", {"line": Claim.Line(1)}),
        Link(url="https://desk.example/a"),
    ],
)
def test_a_record_comes_back_as_it_was(value):
    back = reader().loads_typed(dumped(value))
    assert back == value and repr(back) == repr(value)


def test_what_langgraphs_own_serializer_stored_is_still_read():
    assert reader().loads_typed(WRITER.dumps_typed(Pair(1))).left == 1


def test_what_cannot_come_back_is_refused_for_good_by_name():
    class Local(BaseModel):
        pass

    for value, name in (
        (Local(), "Local"),
        ([threading.Lock()], "lock"),
        (Party(fullName="", anything=Claim()), "Party"),
    ):
        with pytest.raises(Failure, match=name) as refused:
            dumped(value)
        assert refused.value.final
