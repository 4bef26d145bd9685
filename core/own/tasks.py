"""Which tasks of a user's graph are running, under names that are the same after a crash and in a fork.

LangGraph's own ids derive from checkpoint ids, which are random. A name is the step and path of a task and of those
around it.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from ..spec.jsons import digest

PLACE = "langgraph_checkpoint_ns"  # `outer:ID|inner:ID`, with `|2` after a task for its third subgraph


@dataclass(eq=False)
class Task:
    """One execution of a node. When the node starts over, its calls are counted anew."""

    name: str
    parent: "Task | None" = None
    first_subgraph: int = 0  # LangGraph numbers them on through a node's retries
    next_subgraph: int = 0
    made: Counter[str] = field(default_factory=Counter)

    def count(self, request: str) -> int:
        """How many such requests came before this one."""
        self.made[request] += 1
        return self.made[request] - 1

    def take_back(self, request: str, nth: int) -> None:
        """A try that came to nothing leaves its place to the next, where a node that starts over will look first."""
        if self.made[request] == nth + 1:
            self.made[request] = nth


class Tasks(BaseCallbackHandler):
    """For one invocation of the graph."""

    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, self._lock = on_change, threading.Lock()
        self._running: dict[str, Task] = {}
        self._places: dict[UUID, str] = {}
        self._newest: dict[str, Task] = {}  # by LangGraph's id
        self._asking: set[Task] = set()  # they have stopped at a question, which LangGraph has yet to save

    def on_chain_start(self, *_: object, run_id: UUID, metadata: dict[str, Any] | None = None, **__: object) -> None:
        with self._lock:
            if metadata and (place := metadata.get(PLACE)) and place not in self._running:
                self._places[run_id], self._running[place] = place, self._new(place, metadata)

    def on_chain_end(self, *_: object, run_id: UUID, **__: object) -> None:
        self._end(run_id, asks=False)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        self._end(run_id, asks=isinstance(error, GraphInterrupt))

    def _end(self, run_id: UUID, *, asks: bool) -> None:
        if run_id not in self._places:
            return
        with self._lock:
            task = self._running.pop(self._places.pop(run_id))
            # A subgraph without a checkpointer saves nothing, and leaves its question to the task around it.
            self._asking -= {inner for inner in self._asking if inner.parent is task}
            if asks:
                self._asking.add(task)
        self._on_change()

    def note_saved(self, task_id: str) -> None:
        task = self._newest.get(task_id)
        if task in self._asking:
            with self._lock:
                self._asking.discard(task)
            self._on_change()

    def _new(self, place: str, metadata: dict[str, Any]) -> Task:
        around, _, own = place.rpartition("|")
        node, _, task_id = own.rpartition(":")
        outer, _, last = around.rpartition("|")
        around, subgraph = (outer, int(last)) if last.isdigit() else (around, 0)
        if parent := self._running.get(around):
            parent.next_subgraph = max(parent.next_subgraph, subgraph + 1)
            where = [parent.name, max(subgraph - parent.first_subgraph, 0)]
        else:  # the top, or a subgraph that keeps its state, whose steps count on
            where = [[part.partition(":")[0] for part in around.split("|")], subgraph]
        earlier = self._newest.get(task_id)
        used = earlier.next_subgraph if earlier else 0
        name = digest(where, node, metadata.get("langgraph_step"), metadata.get("langgraph_path"))
        task = self._newest[task_id] = Task(name, parent, used, used)
        return task

    def current(self, of_callback: dict[str, Any] | None = None) -> Task:
        """On a thread that lacks its node's context, only a callback's metadata tells which task it is."""
        metadata = (var_child_runnable_config.get() or {}).get("metadata") or of_callback or {}
        place = metadata.get(PLACE, "")
        with self._lock:
            return self._newest.get(place.rpartition(":")[2]) or self._new(place, metadata)

    def name_of(self, task_id: str) -> str:
        return self._newest[task_id].name if task_id in self._newest else task_id

    def all_wait(self, held: Collection[object]) -> bool:
        """Whether every question is saved, and each running task has a held call or waits for tasks inside it."""
        with self._lock:
            if self._asking:
                return False
            running = set(self._running.values())
        return running - {task.parent for task in running} <= set(held)
