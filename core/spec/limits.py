"""How much a file may ask of us."""

import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Gt, Le

from .errors import Invalid

_Count = Annotated[int, Gt(0)]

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


@dataclass(frozen=True, kw_only=True)
class FileLimits:
    """Checked as a part of the settings. It is no model itself, or each child process would have to load pydantic."""

    # Validating the defaults would turn 300 into 300.0, and stored readings are found by a hash of these values.
    __pydantic_config__: ClassVar = {"extra": "forbid", "validate_default": False}

    max_file_bytes: _Count = 100 * MB
    max_rows: _Count = 1_000_000
    max_columns: _Count = 16_384
    max_unpacked_bytes: _Count = 1024 * MB
    """What one document, such as a DOCX or a mail with its attachments, may unpack to."""
    max_archive_bytes: _Count = 2048 * MB
    max_archive_files: _Count = 50_000
    max_archive_unpacked_bytes: _Count = 8192 * MB
    max_archive_ratio: _Count = 100
    """Of an archive's unpacked size to its own. One that unpacks to no more than `max_file_bytes` is exempt."""
    max_archive_depth: Annotated[_Count, Le(50)] = 5
    """Of archives and attachments within each other."""
    max_nesting: Annotated[_Count, Le(250)] = 200
    """The depth of HTML elements and of JSON values."""
    max_pixels: _Count = 150_000_000
    """Of one page of a picture."""
    parse_seconds: Annotated[float, Gt(0)] = 300
    """For reading one file, and for one query."""
    parse_memory_bytes: _Count = 2048 * MB
    """For the process that reads one file or runs one query."""
