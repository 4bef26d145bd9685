"""What a user's code returned or raised, as an item's output or failure."""

import dataclasses
import traceback
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages
from pydantic import BaseModel

from ..spec.errors import Failure
from ..spec.jsons import clip, encode, too_deep
from ..spec.settings import Settings
from ..tools.runner import described
from .session import plain

MAX_FRAMES = 12
_PLUMBING = {"langgraph", "langchain_core", "asyncio", "concurrent"}
_OURS = str(Path(__file__).parents[1])


def _as_record(value: object) -> Any:
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        return dict(value)
    return vars(value) if dataclasses.is_dataclass(value) and hasattr(value, "__dict__") else value


def _without_ids(value: object) -> Any:
    """Messages as {role, content}. Their ids are random, and would change the prompts of later steps in a fork."""
    if isinstance(value, BaseMessage):
        return convert_to_openai_messages(value)
    if isinstance(value, dict):
        return {name: _without_ids(part) for name, part in value.items()}
    return [_without_ids(part) for part in value] if isinstance(value, list | tuple) else value


def output_of(result: object, fields: list[str], settings: Settings) -> Any:
    """Cut down first, since the rest of a state need not be JSON. An agent's structured response counts as state."""
    if fields and isinstance(state := _as_record(result), dict):
        response = _as_record(state.get("structured_response"))
        state = state | response if isinstance(response, dict) else state
        if not state.keys() & set(fields):
            message = (
                f"The code's result has none of the step's fields. It has: {', '.join(map(str, state)) or 'nothing'}."
            )
            raise Failure("parse", "wrong_shape", clip(message, 500))
        result = {name: state.get(name) for name in fields}
    try:
        output = plain(_without_ids(result))
    except (ValueError, RecursionError) as error:
        raise Failure("logic", "code_failed", f"The code's result is not JSON: {error}", final=True) from None
    if too_deep(output) or len(encode(output)) > settings.max_tool_result_bytes:
        message = f"The code's result is over {settings.max_tool_result_bytes:,} bytes or nests too deeply."
        raise Failure("input", "result_too_large", f"{message} Name the `fields` to keep.", final=True)
    return settings.redact(output)


def failure_of(error: BaseException, settings: Settings) -> Failure:
    """With the user's own frames, and none of LangGraph's or Perdure's."""
    lines = [described(error), *_frames(error)]
    cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    if cause is not None:
        lines += [f"Caused by {described(cause)}", *_frames(cause)]
    return Failure("tool", "code_failed", "\n".join(clip(settings.redact(line), 1000) for line in lines))


def _frames(error: BaseException) -> list[str]:
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_OURS) and not _PLUMBING & set(Path(frame.filename).parts[-4:-1])
    ]
    shown = [f'  File "{each.filename}", line {each.lineno}, in {each.name}\n    {each.line}' for each in own]
    return ["Traceback (most recent call last):", *shown[-MAX_FRAMES:]] if shown else []
