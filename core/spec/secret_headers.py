"""Secrets that a job wrote into a tool's headers. They are stored as given, and hidden from whoever reads the run."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .errors import Invalid

HIDDEN = "[hidden]"
NOTICE_CODE = "secret_header"
_NAMES = r"authorization|authentication|cookie|api[-_]?key|token|secret|password|(?:access|auth|subscription)[-_]key"
_SECRET_NAME = re.compile(rf"(?:^|[-_])(?:{_NAMES}|auth)$", re.IGNORECASE)
_NO_SECRET = re.compile(r"(?:page|next|continuation|sync|idempotency)[-_]token$", re.IGNORECASE)
_MAY_HOLD_ONE = re.compile(r"headers|bearer |basic ", re.IGNORECASE)
_WITH_SCHEME = re.compile(r"(?:bearer|basic) \S+$", re.IGNORECASE)
_ONLY_A_REFERENCE = re.compile(r"(?:[A-Za-z]+ )?\{\{[\w\s.]*\}\}")
_ORIGIN = re.compile(r"[^/]*(?://[^/?#]*)?")


@dataclass(frozen=True)
class _Place:
    step: Any = None
    origin: str | None = None  # of the URL beside the headers
    name: str = ""
    among_headers: bool = False


def _holds_secret(place: _Place, value: object) -> bool:
    """Elsewhere than among headers, `cookie` or `authorization` may be a column like any other."""
    if not isinstance(value, str | int | float) or not _SECRET_NAME.search(place.name) or _NO_SECRET.search(place.name):
        return False
    if value == HIDDEN:
        return True
    text = str(value)
    return not _ONLY_A_REFERENCE.fullmatch(text) and (place.among_headers or bool(_WITH_SCHEME.match(text)))


def _replaced(value: object, place: _Place, change: Callable[[_Place, Any], Any]) -> Any:
    if isinstance(value, dict):
        url = value.get("url")
        origin = _ORIGIN.findall(url)[0].lower() if isinstance(url, str) else place.origin
        step, among_headers = value.get("id", place.step), place.name.endswith("headers")
        return {
            name: _replaced(part, _Place(step, origin, str(name).lower(), among_headers), change)
            for name, part in value.items()
        }
    if isinstance(value, list):
        return [_replaced(part, place, change) for part in value]
    if _holds_secret(place, value):
        return change(place, value)
    if isinstance(value, str) and (place.name.endswith("headers") or _MAY_HOLD_ONE.search(value)):
        return _replaced_in_text(value, replace(place, among_headers=False), change)
    return value


def _replaced_in_text(text: str, place: _Place, change: Callable[[_Place, Any], Any]) -> str:
    """A model writes a plan, or a tool's arguments, as JSON in a string."""
    start, end = text.find("{"), text.rfind("}") + 1
    try:
        written = json.loads(text[start:end])
        changed = _replaced(written, place, change)
    except (ValueError, RecursionError):
        return text
    return text if changed == written else text[:start] + json.dumps(changed, ensure_ascii=False) + text[end:]


def _found(value: object) -> list[tuple[_Place, Any]]:
    found: list[tuple[_Place, Any]] = []
    _replaced(value, _Place(), lambda place, secret: found.append((place, secret)) or secret)
    return found


def secret_names(value: object) -> list[str]:
    """In lower case."""
    return sorted({place.name for place, _ in _found(value)})


def warning_about(name: str) -> str:
    return (
        f"A tool's arguments hold the secret header '{name[:100]}'. It is shown as {HIDDEN}, but the database keeps it "
        "as it is. Put it in a credential, and name that in the tool's grant."
    )


def hide_secrets(value: object) -> Any:
    return _replaced(value, _Place(), lambda *_: HIDDEN)


def restore_secrets(edited: object, original: object) -> Any:
    """What was sent back as it was shown gets its secret again, if that would go to the same server as before."""
    known = _found(original)

    def restored(place: _Place, value: object) -> Any:
        if value != HIDDEN:
            return value
        alike = [(at.step, secret) for at, secret in known if (at.origin, at.name) == (place.origin, place.name)]
        secrets = {secret for step, secret in alike if step == place.step} or {secret for _, secret in alike}
        if len(secrets) != 1:
            raise Invalid(
                f"The header '{place.name}' is {HIDDEN}, which stands only for a value that was already meant for the "
                "same server. Give the value, or use a credential."
            )
        return secrets.pop()

    return _replaced(edited, _Place(), restored)
