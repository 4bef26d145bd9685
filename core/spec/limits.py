"""How much a file may ask of us."""

import re

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from .errors import Invalid

MB = 1024 * 1024
CLUTTER = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
"""The names of hidden and system files, which are left out of a folder or an archive."""


def check_encoding(name: str) -> str:
    try:
        b"text".decode(name, "replace")
    except (LookupError, ValueError):
        raise Invalid(
            f"There is no encoding '{name[:100]}'. Use a name such as utf-8, cp1252, gbk or shift_jis."
        ) from None
    return name


class FileLimits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_file_bytes: PositiveInt = 100 * MB
    max_rows: PositiveInt = 1_000_000
    max_columns: PositiveInt = 16_384
    max_unpacked_bytes: PositiveInt = 1024 * MB
    """What one document, such as a DOCX or a mail with its attachments, may unpack to."""
    max_archive_bytes: PositiveInt = 2048 * MB
    max_archive_files: PositiveInt = 50_000
    max_archive_unpacked_bytes: PositiveInt = 8192 * MB
    max_archive_ratio: PositiveInt = 100
    """Of an archive's unpacked size to its own. One that unpacks to no more than `max_file_bytes` is exempt."""
    max_archive_depth: int = Field(default=5, gt=0, le=50)
    """Of archives and attachments within each other."""
    max_nesting: int = Field(default=200, gt=0, le=250)
    """The depth of HTML elements and of JSON values."""
    max_pixels: PositiveInt = 150_000_000
    """Of one page of a picture."""
    parse_seconds: PositiveFloat = 300
    """For reading one file, and for one query."""
    parse_memory_bytes: PositiveInt = 2048 * MB
    """For the process that reads one file or runs one query."""
