"""The arguments and options that several commands take."""

import json
from typing import Annotated, Any

import typer
from typer import Argument, Option

Thread = Annotated[str, Argument(metavar="THREAD", help="The run's thread id, as `perdure list` shows it.")]
Url = Annotated[str | None, Option(help="A server, in place of the local database.")]
Key = Annotated[str | None, Option(help="The server's API key. By default PERDURE_API_KEY.")]
TableStep = Annotated[str | None, Option(help="By default the last that fills fields for each item.")]
GoldMatch = Annotated[str | None, Option(help="The gold's column that names the items, if that is unclear.")]
Refresh = Annotated[bool, Option("--refresh", help="Read the connections again.")]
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


JobChanges = Annotated[
    Any, Option(parser=json_object, metavar="JSON", help="Fields of the job to replace; null removes one.")
]


def with_options(changes: dict[str, Any] | None, **options: object) -> dict[str, Any]:
    """The JSON of --changes, and over it each option that was given."""
    return (changes or {}) | {name: value for name, value in options.items() if value is not None}
