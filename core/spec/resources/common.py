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


class HeldFiles(BaseModel):
    """What tells whether an input has a file already."""

    hashes: dict[str, str | None] = Field(description="By key, the SHA-256 of each file or member of an archive.")
    uploads: list[str] = Field(description="The ids of the run's uploads. An archive is known only by its id.")
    workspace: str = Field(description="An id is made from this, the name and the content.")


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
