"""The store of every user's graph that has none: LangGraph's Postgres store, apart for each workspace.

What a node read is journalled, so one that starts over builds the same prompts though other items have written since.
"""

import copy
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, Result, SearchItem, SearchOp

from ..durable.attempt import Attempt
from ..spec.jsons import Row, digest
from ..store import graph_store
from .session import Session, plain, session_for
from .tasks import Task

_NO_INDEX = "The code searches its store with a `query`. Perdure's store has no index for that, and gives the newest."


class WorkspaceStore(BaseStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        session, asked = session_for("The graph's store"), list(ops)
        task = session.tasks.current()
        return _results(asked, session.bridge.cross_blocking(task, _work(session, task, asked)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        session, asked = session_for("The graph's store"), list(ops)
        task = session.tasks.current()
        return _results(asked, await session.bridge.cross(task, _work(session, task, asked)))


def _work(session: Session, task: Task, ops: list[Op]) -> Callable[[], Awaitable[Row]]:
    request = digest("store", [[type(op).__name__, plain(tuple(op))] for op in ops])
    return partial(session.calls.recall, task, request, partial(_apply, session.attempt, copy.deepcopy(ops)))


async def _apply(attempt: Attempt, ops: list[Op]) -> Row:
    run = attempt.run
    if any(isinstance(op, SearchOp) and op.query for op in ops):
        await run.notice("no_index", _NO_INDEX)
    await run.lease.confirm()
    return {"results": await run.lease.write_shared(graph_store.apply, run.record.workspace, ops)}


def _results(ops: list[Op], outcome: Row) -> list[Result]:
    return [_result(op, found) for op, found in zip(ops, copy.deepcopy(outcome["results"]), strict=True)]


def _result(op: Op, found: Any) -> Result:
    match op:
        case GetOp():
            return found and Item(**found)
        case SearchOp():
            return [SearchItem(**each) for each in found]
        case ListNamespacesOp():
            return [tuple(each) for each in found]
    return None
