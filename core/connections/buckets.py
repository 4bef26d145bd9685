"""Files in S3, or a server like it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Callable
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, TypeVar

from ..spec.connections import ConnectionSettings
from .faults import away, changed_while_read, refused, require_driver
from .listings import ListedFile

T = TypeVar("T")
_TRY_LATER = (408, 429)
_NOT_FOUND = ("404", "NoSuchKey")


def _version(found: dict[str, Any]) -> str:
    return found.get("ETag") or str(found["LastModified"])


class Bucket:
    def __init__(self, connection: ConnectionSettings) -> None:
        require_driver("s3")
        self._connection = connection
        self._name, _, prefix = connection.place.partition("/")
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""

    @cached_property
    def _client(self) -> Any:
        """With keys of its own, it takes no part of the environment's, such as a session token."""
        from botocore.config import Config
        from botocore.session import Session

        connection, environment = self._connection, os.environ
        key, secret = connection.access_key_id, connection.secret_access_key
        return Session().create_client(
            "s3",
            region_name=connection.region or environment.get("AWS_REGION"),
            endpoint_url=connection.endpoint or environment.get("AWS_ENDPOINT"),
            aws_access_key_id=key.get_secret_value() if key else None,
            aws_secret_access_key=secret.get_secret_value() if secret else None,
            # The run waits longer than these tries, and holds no worker meanwhile.
            config=Config(
                connect_timeout=10, max_pool_connections=16, retries={"mode": "standard", "total_max_attempts": 2}
            ),
        )

    async def _ask(self, request: Callable[[], T]) -> T:
        """Raises FileNotFoundError for an object that does not exist."""
        from botocore import exceptions

        seconds = self._connection.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.to_thread(request)
        except TimeoutError:
            raise away(f"It did not finish within {seconds:g} s, the connection's `timeout_seconds`.") from None
        except exceptions.ClientError as error:
            said, status = error.response["Error"], error.response["ResponseMetadata"]["HTTPStatusCode"]
            if said.get("Code") in _NOT_FOUND:
                raise FileNotFoundError from None
            cause = f"{said.get('Code')}: {said.get('Message')}"
            raise (away if status >= 500 or status in _TRY_LATER else refused)(cause) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
            raise (refused if "CERTIFICATE" in str(error) else away)(str(error)) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise refused(str(error)) from None

    async def walk(self, under: str) -> AsyncGenerator[ListedFile]:
        start, is_folder = self._prefix + (under and under + "/"), False
        lister = await self._ask(lambda: self._client.get_paginator("list_objects_v2"))
        pages = iter(lister.paginate(Bucket=self._name, Prefix=start))
        try:
            while page := await self._ask(lambda: next(pages, None)):
                for found in page.get("Contents", ()):
                    is_folder, path = True, found["Key"].removeprefix(self._prefix)
                    # Consoles mark a folder with an object named after it, and some leave the slash out.
                    if not found["Key"].endswith("/") and (found["Size"] or PurePosixPath(path).suffix):
                        yield ListedFile(path, found["Size"], _version(found))
        except FileNotFoundError:
            raise refused("Its server does not know the bucket. Check `url` and `endpoint`.") from None
        if under and not is_folder:
            with contextlib.suppress(FileNotFoundError):
                found = await self._ask(lambda: self._client.head_object(Bucket=self._name, Key=self._prefix + under))
                yield ListedFile(under, found["ContentLength"], _version(found))

    async def fetch(self, file: ListedFile) -> bytes:
        def read() -> bytes:
            found = self._client.get_object(Bucket=self._name, Key=self._prefix + file.path)
            with contextlib.closing(found["Body"]) as body:
                if _version(found).strip('"') != file.version.strip('"'):
                    raise changed_while_read(file.path)
                return body.read()

        try:
            return await self._ask(read)
        except FileNotFoundError:
            raise changed_while_read(file.path) from None
