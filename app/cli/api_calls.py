"""How a command calls the API and tells what became of the run. The client is imported only then."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.spec.errors import Invalid
from .common import launch, say
from .output import headline, notice_lines, print_either

if TYPE_CHECKING:
    from ...core.client.asynchronous import AsyncClient
    from ...core.spec.resources.runs import Run
    from .paths import KeyedFile

T = TypeVar("T")


def call_api(url: str | None, key: str | None, request: Callable[["AsyncClient"], Awaitable[T]]) -> T:
    from .api_client import through_api

    return launch(lambda settings: through_api(settings, url, key, request))


def steer(url: str | None, key: str | None, as_json: bool, change: Callable[["AsyncClient"], Awaitable["Run"]]) -> None:
    """Make the change, and print the run as it then stands."""

    async def change_and_print(client: "AsyncClient") -> "Run":
        run = await change(client)
        print_either(run, [headline(run)], as_json=as_json)
        for line in [] if as_json else notice_lines(run):
            say(line)
        return run

    call_api(url, key, change_and_print)


async def collect(found: AsyncGenerator[T], limit: int | None = None) -> list[T]:
    taken: list[T] = []
    async with contextlib.aclosing(found):
        async for each in found:
            taken.append(each)
            if len(taken) == limit:
                break
    return taken


async def keyed_as_in_run(
    client: "AsyncClient", run: "Run | None", name: str, files: list["KeyedFile"],
    *, is_adding: bool = False, removed: Iterable[str] = (),
) -> list["KeyedFile"]:  # fmt: skip
    """With the keys that the run's input of that name has for them. Rows that are `removed` may get new ones."""
    from .held_keys import HeldKeys, content_check, with_held_keys

    if run is None or run.input_kinds.get(name) != "files" or not run.inputs[name]:
        return files
    held = await client.held_files(run.thread_id, name)
    has_content = content_check([held.hashes], held.workspace, set(held.uploads))
    return with_held_keys(files, HeldKeys([held.hashes], has_content, held.hashes.keys() - removed, is_adding))


async def upload_files(client: "AsyncClient", files: list["KeyedFile"]) -> list[str]:
    """Returns their ids."""
    from .paths import refuse_unreadable

    try:
        return [(await client.upload(file.path, file.key)).id for file in files]
    except OSError as error:
        refuse_unreadable(error)


async def save_table(client: "AsyncClient", thread: str, file: Path, **options: Any) -> None:
    try:
        await client.save_table(thread, file, **options)
    except OSError as error:
        raise Invalid(f"{file} cannot be written: {error.strerror}.") from None
    say(f"Saved {file}")
