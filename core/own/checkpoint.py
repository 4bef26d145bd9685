"""Where one item's graph stands, in parts that are stored as they change: checkpoints, large values, tasks' writes.

Only each graph's newest checkpoint is kept. Every method that changes something returns the parts to store.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, Checkpoint, CheckpointTuple, writes_sort_key
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME

from ..spec.jsons import digest
from ..store.item_states import Parts
from .serializer import WRITER, dumped, reader

INLINE_BYTES = 256

Name = tuple[str, str, str, str]  # the graph's namespace, the kind of part, and two more that tell it from its like


@dataclass(frozen=True)
class Asked:
    """An `interrupt` that its task has not got past."""

    id: str
    task: str
    nth: int  # of the task's
    value: Any
    schema: dict[str, Any] | None


class ItemCheckpoint:
    def __init__(self, scope: str, package: str) -> None:
        self._scope, self._package = scope, package
        self._parts: dict[Name, Any] = {}
        self.lock = threading.RLock()  # a sync subgraph saves from threads

    def load(self, stored: dict[str, bytes]) -> Parts:
        """Drops what another attempt left, or a graph of another layout."""
        stale: Parts = {}
        for part, content in stored.items():
            scope, package, name, value = WRITER.loads_typed(("msgpack", content))
            if package != self._package and len(package) == len(self._package):  # the user's folder has moved
                *_, value = WRITER.loads_typed(("msgpack", content.replace(package.encode(), self._package.encode())))
            if scope == self._scope:
                self._parts[tuple(name)] = value
            else:
                stale[part] = None
        return stale

    @property
    def is_empty(self) -> bool:
        return not self._of("", "checkpoint")

    def _of(self, namespace: str, kind: str) -> list[Name]:
        return [name for name in self._parts if name[:2] == (namespace, kind)]

    def _set(self, name: Name, value: object) -> Parts:
        self._parts[name] = value
        return {digest(self._scope, name): WRITER.dumps_typed([self._scope, self._package, name, value])[1]}

    def _drop(self, names: list[Name]) -> Parts:
        return {digest(self._scope, name): None for name in names if self._parts.pop(name, None) is not None}

    def get(self, thread_id: str, namespace: str, checkpoint_id: str | None) -> CheckpointTuple | None:
        def config(of: str) -> Any:
            return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": of}}

        with self.lock:
            checkpoint_id = checkpoint_id or max((name[2] for name in self._of(namespace, "checkpoint")), default="")
            if (saved := self._parts.get((namespace, "checkpoint", checkpoint_id, ""))) is None:
                return None
            values = saved["small"] | {name[2]: self._parts[tuple(name)] for name in saved["large"]}
            writes = [
                (writes_sort_key(self._parts[name]["path"], name[3], int(index)), name[3], *write)
                for name in self._of(namespace, "writes")
                if name[2] == checkpoint_id
                for index, write in self._parts[name]["writes"].items()
            ]
        load = reader().loads_typed
        checkpoint, metadata = load(tuple(saved["head"]))
        return CheckpointTuple(
            config(checkpoint_id),
            checkpoint | {"channel_values": {channel: load(tuple(value)) for channel, value in values.items()}},
            metadata,
            saved["parent"] and config(saved["parent"]),
            [(task_id, channel, load(tuple(value))) for _, task_id, channel, value in sorted(writes)],
        )

    def put(self, namespace: str, parent: str | None, checkpoint: Checkpoint, metadata: Any) -> Parts:
        parts: Parts = {}
        small, large = {}, []
        for channel, value in checkpoint["channel_values"].items():
            name = (namespace, "value", channel, str(checkpoint["channel_versions"].get(channel)))
            if name not in self._parts:
                written = dumped(value)
                if len(written[1]) <= INLINE_BYTES:
                    small[channel] = written
                    continue
                parts |= self._set(name, written)
            large.append(name)
        head = WRITER.dumps_typed([checkpoint | {"channel_values": {}}, metadata])
        own = (namespace, "checkpoint", checkpoint["id"], "")
        parts |= self._set(own, {"head": head, "parent": parent, "small": small, "large": large})
        # A DeltaChannel is rebuilt from the writes of the checkpoints since its last snapshot.
        needs_history = bool(metadata.get("counters_since_delta_snapshot"))

        def is_past(name: Name) -> bool:
            if name[0] != namespace:
                return _is_inside_a_task(name[0], namespace)
            if name[1] == "value":
                return not needs_history and name not in large
            return name[2] != checkpoint["id"] and (name[1] == "asked" or not needs_history)

        return parts | self._drop([name for name in self._parts if is_past(name)])

    def put_writes(
        self, namespace: str, checkpoint_id: str, task_id: str, path: str, task: str, writes: Sequence[tuple[str, Any]]
    ) -> Parts:
        name = (namespace, "writes", checkpoint_id, task_id)
        kept = dict(self._parts[name]["writes"]) if name in self._parts else {}
        for index, (channel, value) in enumerate(writes):
            slot = str(WRITES_IDX_MAP.get(channel, index))
            if slot not in kept or channel in WRITES_IDX_MAP:
                kept[slot] = [channel, dumped(value)]
        parts = self._set(name, {"path": path, "writes": kept})
        written, asked = dict(writes), (namespace, "asked", checkpoint_id, task_id)
        if written.keys() - {ERROR}:
            parts |= self._drop([asked])
        # Enclosing tasks repeat a subgraph's interrupt, even once answered. It belongs to the first task to write it.
        known = (
            {value[0] for other, value in self._parts.items() if other[1] == "asked"} if INTERRUPT in written else ()
        )
        for each in written.get(INTERRUPT, ()):
            if each.id not in known:
                question = dumped([each.value, each.response_schema])
                parts |= self._set(asked, [each.id, question, task, len(written.get(RESUME, ()))])
        return parts

    def got_past(self, answered: set[str]) -> None:
        """A task that hands over to its parent writes nothing, so only the graph's result shows that it has."""
        with self.lock:
            self._drop([name for name, value in self._parts.items() if name[1] == "asked" and value[0] in answered])

    def asked(self) -> list[Asked]:
        with self.lock:
            found = [value for name, value in self._parts.items() if name[1] == "asked"]
        return [Asked(id, task, nth, *reader().loads_typed(tuple(question))) for id, question, task, nth in found]


def _is_inside_a_task(inner: str, outer: str) -> bool:
    """Once the outer graph has a new checkpoint, its tasks have ended, and their subgraphs with them."""
    prefix = f"{outer}|" if outer else ""
    return inner.startswith(prefix) and ":" in inner.removeprefix(prefix).partition("|")[0]
