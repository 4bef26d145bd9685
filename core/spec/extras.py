"""The optional parts of an installation, and what to tell somebody who lacks one."""

from importlib.util import find_spec
from typing import Literal

from .errors import Failure

Extra = Literal["charts", "analysis", "local", "mysql", "ocr", "s3"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "charts": ("matplotlib", "resvg_py"),
    "analysis": ("sklearn",),
    "local": ("gguf", "huggingface_hub", "xllamacpp"),
    "mysql": ("pymysql",),
    "ocr": ("rapidocr", "onnxruntime"),
    "s3": ("botocore",),
}


def is_installed(extra: Extra | None) -> bool:
    """None stands for the base install."""
    return extra is None or all(find_spec(module) for module in MODULES[extra])


def needs_extra(subject: str, extra: Extra | None) -> str:
    return f"{subject} needs Perdure's `{extra}` extra. In Perdure's folder, run: pip install '.[{extra}]'"


def require_extra(subject: str, extra: Extra) -> None:
    if not is_installed(extra):
        raise Failure("tool", "missing_extra", needs_extra(subject, extra), final=True)
