"""The arguments and options that several commands take."""

import json
from typing import Annotated, Any

import typer
from typer import Argument, Option

Thread = Annotated[str, Argument(metavar="THREAD", help="The run's thread id, as `perdure list` shows it.")]
Url = Annotated[str | None, Option(help="A server, in place of the local database.")]
Key = Annotated[str | None, Option(help="The server's API key. By default PERDURE_API_KEY.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def json_value(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"it is not JSON: {error}") from None
    return value


def json_object(text: str) -> dict[str, Any]:
    value = json_value(text)
    if not isinstance(value, dict):
        raise typer.BadParameter('it must be a JSON object, such as {"name": "value"}')
    return value
