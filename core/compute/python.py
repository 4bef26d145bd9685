"""Python that a model wrote, run by Monty: an interpreter that has no network, files or environment to reach."""

import keyword
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json, to_json

from ..spec.errors import Failure
from ..system.isolation import Stopped, run_isolated

MAX_SECONDS = 30
MAX_MEMORY_BYTES = 1_000_000_000
MAX_RECURSION = 500
MAX_PRINTED_BYTES = 1_000_000
MAX_RESULT_BYTES = 10_000_000
MODULES = "collections, csv, datetime, decimal, functools, itertools, json, math, random, re, statistics"
_SHOWN_CHARACTERS = 1500
_HINTS: dict[type, str] = {
    ModuleNotFoundError: f"These modules can be imported: {MODULES}.",
    PermissionError: "There are no files here. Use the variables that you were given.",
    RecursionError: f"Calls nest at most {MAX_RECURSION} deep. Use a loop.",
}


async def run_python(code: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """`{result, printed}`, where `result` is the last expression as JSON. A `Failure` tells a model what to mend."""
    for name in variables:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise Failure("tool", "python_failed", f"{name!r} cannot be the name of a Python variable.")
    # Monty has its own process, but converts values in its caller's: for seconds with a large table, and without end
    # for a list that holds another twice, a hundred levels deep.
    try:
        return await run_isolated(
            _run,
            code,
            dict(variables),
            MAX_SECONDS,
            seconds=2 * MAX_SECONDS,
            memory_bytes=2 * MAX_MEMORY_BYTES,
            lane="computing",
        )
    except Stopped as stopped:
        if stopped.reason == "crash":
            raise Failure("tool", "python_failed", f"The code crashed ({stopped}). Write it another way.") from None
        raise _too_costly(f"It ran out of {stopped.reason}") from None


def _too_costly(cause: str) -> Failure:
    return Failure("tool", "python_too_costly", f"{cause}. Check its loops, and compute, keep or print less.")


def _run(code: str, variables: dict[str, Any], seconds: float) -> dict[str, Any]:
    import pydantic_monty as monty

    printed = monty.CollectString(MAX_PRINTED_BYTES)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds, max_memory=MAX_MEMORY_BYTES, max_recursion_depth=MAX_RECURSION
    )
    try:
        with monty.Monty() as pool, pool.checkout(limits=limits, os_policy={"sleep": "zero"}) as session:
            value = session.feed_run(code, inputs=variables, print_callback=printed)
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        kind = type(error.exception())
        if kind in (TimeoutError, MemoryError):
            raise _too_costly(error.display("type-msg")[:_SHOWN_CHARACTERS]) from None
        before = printed.output and f"Printed before the error:\n{printed.output[-_SHOWN_CHARACTERS:]}"
        parts = (error.display()[-_SHOWN_CHARACTERS:], _HINTS.get(kind), before)
        raise Failure("tool", "python_failed", "\n".join(filter(None, parts))) from None
    except monty.MontyCrashedError as error:
        if error.timed_out:
            raise _too_costly("It ran out of time") from None
        raise
    return {"result": _as_json(value), "printed": printed.output}


def _as_json(value: object) -> Any:
    try:
        encoded = to_json(value, inf_nan_mode="null")
        if len(encoded) > MAX_RESULT_BYTES:
            raise _too_costly(f"The result is over {MAX_RESULT_BYTES:,} bytes")
        return from_json(encoded)
    except ValueError as error:
        message = f"The last expression is not JSON ({error}). End with numbers, strings, lists or dicts."
        raise Failure("tool", "python_failed", message) from None
