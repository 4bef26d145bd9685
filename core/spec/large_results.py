"""A query's result that is too large to be an output. Its rows are a dataset, and the output only tells of them."""

import re
from collections.abc import Iterable

from .errors import Failure
from .job import Step
from .jsons import Row

_ROWS_OF = re.compile(r"""steps(?:\.(\w+)|\[\s*["']([^"']+)["']\s*\])\.rows""")


def may_be_large(step: Step) -> bool:
    return step.tool == "query" and not (step.has_items or step.fields or step.output_schema is not None)


def told(count: int, sample: list[Row], content_hash: str) -> Row:
    """It has no `rows`, so that nothing takes the sample for the whole."""
    return {"row_count": count, "sample": sample, "rows_hash": content_hash}


def is_large(output: object) -> bool:
    return isinstance(output, dict) and output.keys() == {"row_count", "sample", "rows_hash"}


def step_named_by(source: str) -> str:
    """`steps.ID.rows` stands for the same table as `ID`."""
    match = _ROWS_OF.fullmatch(source)
    return (match[1] or match[2]) if match else source


def refuse_in_expressions(paths: Iterable[tuple[str, ...]], outputs: Row) -> None:
    for path in paths:
        if path[0] == "steps" and path[2:3] == ("rows",) and is_large(outputs.get(path[1])):
            message = (
                f"'{path[1]}' gave {outputs[path[1]]['row_count']:,} rows, more than an expression can hold. "
                f"Name it as a table in SQL or as a `source`, or use `for_each: steps.{path[1]}.rows`."
            )
            raise Failure("logic", "too_large", message, final=True)
