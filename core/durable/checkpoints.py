"""LangGraph's Postgres checkpointer, behind the fence."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..spec.jsons import Row
from ..spec.secret_headers import hide_secrets
from ..store.database import Connection
from ..store.records import RunRecord
from .lease import Lease

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)


def _saver(conn: Connection) -> AsyncPostgresSaver:
    return AsyncPostgresSaver(conn, serde=_STRICT)


def thread_config(run: RunRecord) -> RunnableConfig:
    return {"configurable": {"thread_id": run.checkpoint_thread}}


class FencedSaver(BaseCheckpointSaver[str]):
    """Hands each write to the stock saver inside one of the lease's transactions."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(serde=_STRICT)
        self._lease = lease

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._lease.read(lambda conn: _saver(conn).aget_tuple(config))

    async def alist(self, config: RunnableConfig | None, **which: Any) -> AsyncIterator[CheckpointTuple]:  # pyright: ignore
        async def listed(conn: Connection) -> list[CheckpointTuple]:
            return [saved async for saved in _saver(conn).alist(config, **which)]

        for saved in await self._lease.read(listed):
            yield saved

    async def adelete_thread(self, thread_id: str) -> None:
        await self._lease.write("checkpoint", lambda conn: _saver(conn).adelete_thread(thread_id))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await self._lease.write(
            "checkpoint", lambda conn: _saver(conn).aput(config, checkpoint, metadata, new_versions)
        )

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, object]], task_id: str, task_path: str = ""
    ) -> None:
        await self._lease.write("checkpoint", lambda conn: _saver(conn).aput_writes(config, writes, task_id, task_path))

    get_next_version = AsyncPostgresSaver.get_next_version  # pyright: ignore[reportAssignmentType]


async def history(conn: Connection, run: RunRecord, before: str | None, limit: int) -> list[Row]:
    """The run's checkpoints, newest first."""
    start: RunnableConfig | None = {"configurable": {"checkpoint_id": before}} if before else None
    return [_shown(saved) async for saved in _saver(conn).alist(thread_config(run), before=start, limit=limit)]


def _shown(saved: CheckpointTuple) -> Row:
    channels = saved.checkpoint["channel_values"]
    state = {name: value for name, value in channels.items() if ":" not in name and not name.startswith("__")}
    return {
        "id": saved.checkpoint["id"],
        "parent_id": saved.parent_config and saved.parent_config.get("configurable", {})["checkpoint_id"],
        "created_at": saved.checkpoint["ts"],
        "step": saved.metadata.get("step"),
        "next": [name.removeprefix("branch:to:") for name in channels if name.startswith("branch:to:")],
        "values": {name: hide_secrets(value) for name, value in state.items()},
    }
