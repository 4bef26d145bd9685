"""What a run failed at or did not read, for the end of `perdure run`, and whether a retry can help."""

from collections.abc import Callable

from ...core.documents import ocr
from ...core.documents.text import AWAIT_OCR
from ...core.services import Services
from ...core.spec.list_cells import gaps_in_words
from ...core.spec.resources.runs import Run
from ...core.store import item_search, items
from ...core.store.database import Connection
from ...core.store.item_search import Sought
from ...core.store.records import ItemRecord
from .output import failure_line, one_line

SHOWN = 5
_FAULTS_OF_THE_FILE = ("encrypted", "corrupt", "empty", "unsupported")


async def tell_shortfalls(services: Services, run_id: int, run: Run, tell: Callable[[str], None]) -> list[str]:
    """Tells some examples, and returns the advice."""
    async with services.db.connection() as conn:
        examples = [line for find in (_failures, _unread_parts, _list_gaps) for line in await find(conn, run_id, run)]
        advice = await _advice(conn, run_id, run, has_ocr=ocr.is_offered(services.settings))
    for line in examples:
        tell(line)
    return advice


async def _failures(conn: Connection, run_id: int, run: Run) -> list[str]:
    lines = []
    for step in [step for step in run.steps if step.failed][:SHOWN]:
        for item in await items.page(conn, run_id, step.id, None, 0, SHOWN, "failed"):
            assert item.error
            lines.append(failure_line(step.id, item.key, item.error["code"], item.error["message"]))
    return lines


async def _unread_parts(conn: Connection, run_id: int, run: Run) -> list[str]:
    lines = []
    for step in [step for step in run.steps if step.unread]:
        for item in await _first_items(conn, run_id, step.id, Sought("succeeded", unread=True)):
            first, *more = item.unread or []
            part = first["part"] + (f" and {len(more):,} more" if more else "")
            lines.append(one_line(f"Unread: {item.key}, {part}: {first['reason']}", 600))
    return list(dict.fromkeys(lines))[:SHOWN]  # several steps may have read the same file


async def _list_gaps(conn: Connection, run_id: int, run: Run) -> list[str]:
    lines = []
    for step in [step for step in run.steps if step.gaps][:SHOWN]:
        for item in await _first_items(conn, run_id, step.id, Sought(gaps=True)):
            lines += [one_line(f"Gap: {item.key}: {gap}") for gap in gaps_in_words(item.evidence, 2)]
    return lines


async def _first_items(conn: Connection, run_id: int, step_id: str, sought: Sought) -> list[ItemRecord]:
    positions = await item_search.positions(conn, run_id, step_id, None, sought, 0, SHOWN)
    return await items.at(conn, run_id, step_id, None, positions)


async def _advice(conn: Connection, run_id: int, run: Run, *, has_ocr: bool) -> list[str]:
    codes, lacks_ocr = set[str](), False
    for step in run.steps:
        if step.failed:
            errors = [kind.error for kind in await items.failure_kinds(conn, run_id, step.id)]
            codes |= {error["code"] if error["kind"] == "input" else "other" for error in errors}
        if step.unread and not lacks_ocr:
            lacks_ocr = bool(await items.lacking_ocr(conn, run_id, step.id))

    advice = [
        f"Results of '{step.id}' with gaps in a list: {step.gaps:,}. The `gaps` column names them."
        for step in run.steps
        if step.gaps
    ][:SHOWN]
    retry = f"`perdure retry {run.thread_id}`, then this command"
    if most := max((step.unread for step in run.steps), default=0):
        advice.append(f"Results made without part of a file: {most:,}. The table's `unread` column names it.")
    if run.status in ("succeeded", "partial", "failed") and (lacks_ocr or codes & set(AWAIT_OCR)):
        first = "" if has_ocr else "install `perdure[ocr]` or set PERDURE_OCR_MODEL, then "
        advice.append(f"To have the scans read, {first}run {retry}.")
    if codes & set(_FAULTS_OF_THE_FILE):
        advice.append("A file that cannot be read needs a better copy. Replace it, and run this command again.")
    if "too_large" in codes:
        advice.append(f"After raising a limit that was passed, run {retry}.")
    if run.status == "partial" and (not codes or codes - {*AWAIT_OCR, *_FAULTS_OF_THE_FILE, "too_large"}):
        advice.append(f"Try the failed items again with {retry}.")
    return advice
