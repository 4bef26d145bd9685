"""The checkpointer of every user's graph. It saves to one item, through the run's group commit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from ..durable.attempt import Attempt
from ..spec.errors import Failure
from ..store.item_states import Parts
from .serializer import WRITER
from .session import Session


def _store(session: Session, parts: Parts) -> None:
    attempt = session.attempt
    most = attempt.run.services.settings.limits.max_file_bytes
    if sum(len(part or b"") for part in parts.values()) > most:
        message = f"One step of the graph changed more than {most:,} bytes of its state. Keep large data out of it."
        raise Failure("input", "too_large", message, final=True)
    session.bridge.post(partial(attempt.run.lease.put_state, attempt.item, parts))


async def _committed(attempt: Attempt) -> None:
    """No node starts before this returns, so it is also where a graph that calls nothing is paused."""
    await attempt.run.lease.flush(attempt.item)
    attempt.run.signal.proceed()


def _has_results(metadata: CheckpointMetadata) -> bool:
    """A checkpoint from before the first node holds no work, so the graph need not wait for its commit."""
    return metadata.get("source") != "input" and metadata.get("step") != 0


class ItemSaver(BaseCheckpointSaver[int]):
    """It holds its session, since LangGraph saves a synchronous branch from outside that branch's context."""

    def __init__(self, session: Session) -> None:
        super().__init__(serde=WRITER)
        self._session = session

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        place = config.get("configurable", {})
        return self._session.checkpoint.get(
            place["thread_id"], place.get("checkpoint_ns", ""), place.get("checkpoint_id")
        )

    def _put(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> RunnableConfig:
        session, place = self._session, config.get("configurable", {})
        with session.checkpoint.lock:
            parts = session.checkpoint.put(place["checkpoint_ns"], place.get("checkpoint_id"), checkpoint, metadata)
            _store(session, parts)
        return {"configurable": place | {"checkpoint_id": checkpoint["id"]}}

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        session = self._session
        saved = self._put(config, checkpoint, metadata)
        if _has_results(metadata):
            session.bridge.cross_blocking(session.tasks.current(), partial(_committed, session.attempt))
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        session, place = self._session, config.get("configurable", {})
        if session.bridge.is_closed:  # it would not be stored, and so must not be taken for an open question either
            return
        where = place["checkpoint_ns"], place["checkpoint_id"], task_id, task_path, session.tasks.name_of(task_id)
        with session.checkpoint.lock:
            _store(session, session.checkpoint.put_writes(*where, writes))
        session.tasks.note_saved(task_id)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        session = self._session
        saved = self._put(config, checkpoint, metadata)
        if _has_results(metadata):
            await session.bridge.cross(session.tasks.current(), partial(_committed, session.attempt))
        return saved

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, object]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)
