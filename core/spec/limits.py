"""How much a file may ask of us."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

MB = 1024 * 1024


class FileLimits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_file_bytes: PositiveInt = 100 * MB
    max_rows: PositiveInt = 1_000_000
    max_columns: PositiveInt = 16_384
    max_unpacked_bytes: PositiveInt = 1024 * MB
    """What a DOCX or a workbook, both ZIP archives, may unpack to."""
    max_nesting: int = Field(default=200, gt=0, le=250)
    """The depth of HTML elements and of JSON values."""
    max_pixels: PositiveInt = 150_000_000
    """Of one page of a picture."""
    parse_seconds: PositiveFloat = 300
    """For reading one file, and for one query."""
    parse_memory_bytes: PositiveInt = 2048 * MB
    """For the process that reads one file or runs one query."""
