"""The file names that `write_file` cannot honour: text saved under one would not open."""

from pathlib import PurePosixPath

_ADVICE = {
    "Save a table with write_table": ".xlsx .xlsm .xlsb .xls .ods .numbers .parquet .sqlite .db",
    "Draw a chart with write_chart": ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .heic .ico",
    "Name it .docx, .md or .html": ".pdf .doc .docm .dotx .odt .pages .epub .ppt .pptx .odp .msg",
    "Save each file by itself, as text": ".zip .gz .tgz .tar .7z .rar .mp3 .mp4 .wav .mov",
}


def format_problem(name: str) -> str | None:
    suffix = PurePosixPath(name).suffix.lower()
    advice = next((advice for advice, suffixes in _ADVICE.items() if suffix in suffixes.split()), None)
    return advice and f"write_file cannot make a {suffix} file. {advice}."
