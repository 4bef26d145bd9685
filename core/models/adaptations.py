"""What to put differently after a server has refused a request: first what it names, then what might help."""

import re
from dataclasses import replace

from ..spec.jsons import Row
from .dialect import MODES, Dialect, is_strict
from .faults import OTHER_API
from .requests import Request
from .tokens import THOUGHT

SCHEMAS_KEPT = 200
_ABOUT_MODE = r"response_format|text\.format|schema|json_object|json mode|structured output|grammar|guided"
_ABOUT_TOOLS = r"\btools?\b|tool_choice|function.call"
_LACKS = (
    r"not support|n't support|unsupported|unavailable|not (available|enabled|implemented)|unknown|unrecognized|require"
)
_ONE_SCHEMA = r"(?<!json_)\bschemas?\b|strict|propert|nullable|union"
_NO_SYSTEM_ROLE = r"(system|developer).{0,30}(not supported|unsupported)|not support.{0,30}(system|developer)"
_OURS = ("messages", "tools", "tool_choice", "response_format", "service_tier", "max_tokens", "max_completion_tokens")


def as_told(dialect: Dialect, request: Request, body: Row, complaint: str, *, proven: bool) -> Dialect | None:
    """Without the feature that the complaint is about, or None if it names none.

    With `proven`, the server has taken this schema or these tools before, so they are not the cause.
    """

    def says(pattern: str) -> bool:
        return re.search(pattern, complaint, re.IGNORECASE) is not None

    if says(OTHER_API) and dialect.api == "chat":
        return replace(dialect, api="responses")
    if says(r"max_(completion_|output_)?tokens") and (changed := _other_cap(dialect, body, complaint)):
        return changed
    if dialect.cache_marks and says("prompt_cache"):
        return _without_cache_marks(dialect)
    if says("encrypted|reasoning.{0,10} item|item.{0,80}reasoning") and any(THOUGHT in m for m in body["messages"]):
        return replace(dialect, returns_thought=False)
    if says("reasoning_content") and not dialect.pads_reasoning:
        return replace(dialect, pads_reasoning=True)
    if says("enable_thinking") and "enable_thinking" not in body:
        return replace(dialect, added=dialect.added | {"enable_thinking": False})
    if request.tools and "tool_choice" in body and says("tool.choice"):
        return replace(dialect, dropped=[*dialect.dropped, "tool_choice"])
    for_all = says(_LACKS) and not says(_ONE_SCHEMA)
    about_mode = says(_ABOUT_MODE) or ("tool_choice" in body and says(_ABOUT_TOOLS))
    if _has_mode(dialect, request, body) and about_mode and not proven:
        for_all = for_all and is_strict(request.schema) and request.form not in dialect.modes
        return _next_mode(dialect, request, for_all=for_all)
    if request.tools and "tools" in body and says(_ABOUT_TOOLS) and not proven:
        if for_all:
            return replace(dialect, native_tools=False)
        return replace(dialect, tools_as_text=[*dialect.tools_as_text[-SCHEMAS_KEPT:], request.form])
    if dialect.system_role and says(_NO_SYSTEM_ROLE):
        return replace(dialect, system_role=False)
    ours = (*_OURS, *dialect.added)
    named = [name for name in body if name not in ours and says(re.escape(name).replace("_", "[_.]"))]
    return replace(dialect, dropped=[*dialect.dropped, *named]) if named else None


def on_a_guess(dialect: Dialect, request: Request, body: Row) -> Dialect | None:
    """Plainer by one step, for a refusal in unknown words by a server that does answer a minimal request."""
    if dialect.cache_marks and "prompt_cache_options" in body:
        return _without_cache_marks(dialect)
    return _next_mode(dialect, request, for_all=False) if _has_mode(dialect, request, body) else None


def worth_keeping(shared: Dialect, before: Dialect, after: Dialect) -> Dialect:
    """The shared dialect with the changes that got one request through. Others may have changed it meanwhile."""
    changes = {name: value for name, value in vars(after).items() if value != getattr(before, name)}
    changes.pop("returns_thought", None)  # it was about that conversation
    if "modes" in changes:
        changes["modes"] = dict(list((shared.modes | after.modes).items())[-SCHEMAS_KEPT:])
    return replace(shared, **changes)


def _without_cache_marks(dialect: Dialect) -> Dialect:
    return replace(dialect, cache_marks=False, dropped=[*dialect.dropped, "prompt_cache_options"])


def _has_mode(dialect: Dialect, request: Request, body: Row) -> bool:
    asks_for_shape = "response_format" in body or ("tool_choice" in body and not request.tools)
    return asks_for_shape and dialect.mode_for(request) != MODES[-1]


def _next_mode(dialect: Dialect, request: Request, *, for_all: bool) -> Dialect:
    mode = MODES[MODES.index(dialect.mode_for(request)) + 1]
    return replace(dialect, mode=mode) if for_all else replace(dialect, modes=dialect.modes | {request.form: mode})


def _other_cap(dialect: Dialect, body: Row, complaint: str) -> Dialect | None:
    cap = body[dialect.cap_name]
    if re.search(r"too large|at most|less than|maximum|range|exceed|<=|>", complaint, re.IGNORECASE) and cap > 256:
        named = [int(number) for number in re.findall(r"\b\d{4,7}\b(?!-)", complaint.replace(",", ""))]
        return replace(dialect, max_output=max((most for most in named if most < cap), default=cap // 2))
    if dialect.cap_swapped or dialect.api == "responses":
        return None
    other = "max_completion_tokens" if dialect.cap_name == "max_tokens" else "max_tokens"
    return replace(dialect, cap_name=other, cap_swapped=True)
