"""Taking a batch's results in. A line leaves its batch in the transaction that records it, so none counts twice."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import structlog

from ...models.batch_api import BatchApi
from ...models.faults import Fault
from ...models.lines import needs_more_room, read_line, written
from ...spec.jsons import Row
from ...store import batch_lines, batches, calls, usage
from ...store.batch_lines import BatchLine
from ...store.database import Connection
from ...store.usage import Charge
from ...system import telemetry
from .turn import KeeperTurn, write

TRIES = 4
BYTES_A_PAGE = 250_000

log = structlog.get_logger()


@dataclass
class _Sorted:
    """A page of results, by what becomes of each line."""

    replies: dict[int, calls.CallRecord] = field(default_factory=dict)
    charges: dict[int, Charge] = field(default_factory=dict)
    returned: dict[int, Row] = field(default_factory=dict)  # to its item, with the fault
    maybe_billed: set[int] = field(default_factory=set)  # these stay charged
    late: set[int] = field(default_factory=set)  # it goes again as it is
    failed: set[int] = field(default_factory=set)  # likewise, but not for ever


async def collect(turn: KeeperTurn, file_id: str) -> Fault | None:
    """Returns a fault of the account, if lines met one."""
    unusable: Fault | None = None
    with tempfile.TemporaryFile() as file:
        await BatchApi(turn.model.chat).download(file_id, file)
        file.seek(0)
        for page in _pages(file):
            lines = await turn.services.db.patiently(
                lambda page=page: turn.services.db.read(batch_lines.in_batch, turn.batch.id, list(page))
            )
            found = _Sorted()
            for line in lines:
                fault = _sort(turn, line, page[line.id], found)
                if fault and fault.kind == "unusable":
                    unusable = fault
            if lines:
                await write(
                    turn.services, "batch_replies", lambda conn, f=found, p=page: _record(conn, turn, list(p), f)
                )
    return unusable


def _pages(file: IO[bytes]) -> Iterator[dict[int, Row]]:
    """By the lines' ids. What cannot be read is passed over, and so counts as missing."""
    while texts := file.readlines(BYTES_A_PAGE):
        page: dict[int, Row] = {}
        for text in texts:
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                result = json.loads(text)
                number = int(result["custom_id"])
                if 0 < number < 2**63:
                    page.setdefault(number, result)
        yield page


def _sort(turn: KeeperTurn, line: BatchLine, result: Row, found: _Sorted) -> Fault | None:
    try:
        answer = read_line(turn.model, line.purpose, line.terms, result)
        paid, spent = answer.paid(), answer.spent
    except Fault as fault:
        telemetry.MODEL_FAULTS.labels(turn.model.name, fault.kind).inc()
        _sort_fault(turn, line, fault, found)
        return fault
    except Exception:  # one odd line must not keep all the others out
        log.exception("batch_line_unreadable")
        _sort_fault(turn, line, Fault("broken", "Its answer cannot be read.", maybe_billed=True), found)
        return None
    found.charges[line.id] = Charge(spent.model, 1, spent.input_tokens, spent.output_tokens, spent.cost_usd)
    if needs_more_room(answer, line.terms):
        found.returned[line.id] = written(Fault("cut_off", ""), "The output cap was used up.")
    else:
        found.replies[line.id] = calls.CallRecord(
            line.step, line.position, line.key, line.round, line.attempt, "model", line.purpose, line.hash, paid.reply,
            **paid.bill,
        )  # fmt: skip
    return None


def _sort_fault(turn: KeeperTurn, line: BatchLine, fault: Fault, found: _Sorted) -> None:
    if fault.kind in ("throttled", "unusable"):
        found.late.add(line.id)
    elif fault.kind == "broken" and not fault.maybe_billed and line.tries + 1 < TRIES:
        found.failed.add(line.id)
    else:
        if fault.maybe_billed:
            found.maybe_billed.add(line.id)
        found.returned[line.id] = written(fault, turn.complaint(fault))


async def _record(conn: Connection, turn: KeeperTurn, ids: list[int], found: _Sorted) -> None:
    run_id, poll = turn.batch.run_id, turn.services.settings.batch_poll_seconds
    if not await batches.lock_runs(conn, run_id):
        return
    lines = await batch_lines.in_batch(conn, turn.batch.id, ids)  # under the lock: the others have been recorded
    left = {line.id for line in lines}
    settled = (found.replies.keys() | found.returned.keys()) - found.maybe_billed
    charges = [charge for number, charge in found.charges.items() if number in left]
    # A reply is filed under the round that asked for it, so an item that has been started over does not get it.
    await calls.add(conn, run_id, [reply for number, reply in found.replies.items() if number in left])
    await usage.settle(conn, run_id, [line.reservation for line in lines if line.id in settled], charges)
    await batch_lines.remove(conn, list(left & found.replies.keys()))
    await batch_lines.give_back(conn, {number: fault for number, fault in found.returned.items() if number in left})
    await batch_lines.gather_again(conn, list(left & found.late), poll, counted=False)
    await batch_lines.gather_again(conn, list(left & found.failed), poll, counted=True)
    for charge in charges:
        telemetry.count_usage(charge.model, charge.input_tokens, charge.output_tokens, charge.cost_usd)
