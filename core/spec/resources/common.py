"""What several routes answer with."""

from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from ..secret_headers import hide_secrets

T = TypeVar("T")
Shown = Annotated[T, AfterValidator(hide_secrets)]  # for whatever may hold a tool's arguments


class Page(BaseModel, Generic[T]):
    data: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str


class Upload(BaseModel):
    id: str
    name: str
    size: int


class Reason(BaseModel):
    code: str
    message: str


class Notice(BaseModel):
    code: str
    message: str


class Identity(BaseModel):
    name: str
    workspace: str
    role: str
