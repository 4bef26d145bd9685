"""What to put differently after a server has refused a request: first what it names, then what might help."""

import re
from dataclasses import replace
from typing import get_args

from ..spec.jsons import Row
from ..spec.settings import ReasoningEffort
from .dialect import MODES, Dialect
from .faults import OTHER_API
from .requests import Request
from .strict_schemas import strict_form
from .tokens import THOUGHT

SCHEMAS_KEPT = 200
EFFORTS: tuple[str, ...] = get_args(ReasoningEffort)
_ABOUT_MODE = r"response_format|text\.format|schema|json_object|json mode|structured output|grammar|guided"
_ABOUT_TOOLS = r"\btools?\b|tool_choice|function.call"
_LACKS = (
    r"not support|n't support|unsupported|unavailable|not (available|enabled|implemented)|unknown|unrecognized|require"
)
_ONE_SCHEMA = r"(?<!json_)\bschemas?\b|strict|propert|nullable|union"
_NO_SYSTEM_ROLE = r"(system|developer).{0,30}(not supported|unsupported)|not support.{0,30}(system|developer)"
# Any other parameter may be a condition of the user's, such as which providers may see the data, and so stays.
_DISPENSABLE = (
    "temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty",
    "logit_bias", "logprobs", "top_logprobs", "parallel_tool_calls", "verbosity", "reasoning_effort", "include",
    "prompt_cache_key", "prompt_cache_options",
)  # fmt: skip


def as_told(dialect: Dialect, request: Request, body: Row, complaint: str, *, proven: bool) -> Dialect | None:
    """Without the feature that the complaint is about, or None if it names none.

    With `proven`, the server has taken this schema or these tools before, so they are not the cause.
    """

    def says(pattern: str) -> bool:
        return re.search(pattern, complaint, re.IGNORECASE) is not None

    if says(OTHER_API) and dialect.api == "chat":
        return replace(dialect, api="responses")
    changed = _other_cap(dialect, body, complaint) if says(r"max_(completion_|output_)?tokens") else None
    if changed:
        return changed
    effort = _nearest_effort(body.get("reasoning_effort"), complaint) if says("effort") else None
    if effort and dialect.efforts_tried < len(EFFORTS):
        return replace(dialect, effort=effort, efforts_tried=dialect.efforts_tried + 1)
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
        is_plain = request.schema is not None and strict_form(request.schema) is not None
        for_all = for_all and is_plain and request.form not in dialect.modes
        return _next_mode(dialect, request, for_all=for_all)
    if request.tools and "tools" in body and says(_ABOUT_TOOLS) and not proven:
        if for_all:
            return replace(dialect, native_tools=False)
        return replace(dialect, tools_as_text=[*dialect.tools_as_text[-SCHEMAS_KEPT:], request.form])
    if dialect.system_role and says(_NO_SYSTEM_ROLE):
        return replace(dialect, system_role=False)
    named = [name for name in body if name in _DISPENSABLE and says(name.replace("_", "[_.]"))]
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


def _nearest_effort(refused: str | None, complaint: str) -> str | None:
    """Of those that the complaint offers, or else the next towards the middle. None if it is about any effort."""
    named = [effort for effort in EFFORTS if re.search(rf"\b{effort}\b", complaint)]
    if refused not in EFFORTS or not named:
        return None
    place, middle = EFFORTS.index(refused), EFFORTS.index("medium")
    offered = [effort for effort in named if effort != refused]
    if offered:
        return min(offered, key=lambda effort: abs(EFFORTS.index(effort) - place))
    return None if place == middle else EFFORTS[place + 1 if place < middle else place - 1]


def _other_cap(dialect: Dialect, body: Row, complaint: str) -> Dialect | None:
    cap = body[dialect.cap_name]
    if re.search(r"too large|at most|less than|maximum|range|exceed|<=|>", complaint, re.IGNORECASE) and cap > 256:
        named = [int(number) for number in re.findall(r"\b\d{4,7}\b(?!-)", complaint.replace(",", ""))]
        return replace(dialect, max_output=max((most for most in named if most < cap), default=cap // 2))
    if dialect.cap_swapped or dialect.api == "responses":
        return None
    other = "max_completion_tokens" if dialect.cap_name == "max_tokens" else "max_tokens"
    return replace(dialect, cap_name=other, cap_swapped=True)
