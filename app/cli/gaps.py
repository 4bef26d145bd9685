"""What a run failed at or did not read, for the end of `perdure run`, and whether a retry can help."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...core.documents import ocr
from ...core.documents.text import AWAIT_OCR
from ...core.services import Services
from ...core.spec.jsons import clip
from ...core.spec.list_cells import gaps_in_words
from ...core.spec.resources import Run
from ...core.store import item_search, items
from ...core.store.database import Connection
from ...core.store.item_search import Sought

SHOWN = 5
_FAULTS_OF_THE_FILE = ("encrypted", "corrupt", "empty", "unsupported")


@dataclass
class Gaps:
    examples: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


async def tell_gaps(services: Services, run_id: int, run: Run, tell: Callable[[str], None]) -> list[str]:
    """Tells some examples, and returns the advice."""
    gaps = await services.db.read(_gaps, run_id, run, has_ocr=ocr.is_offered(services.settings))
    for line in gaps.examples:
        tell(line)
    return gaps.advice


async def _gaps(conn: Connection, run_id: int, run: Run, *, has_ocr: bool) -> Gaps:
    gaps, codes, unread, lacks_ocr = Gaps(), set[str](), dict[str, None](), False
    for number, step in enumerate(step for step in run.steps if step.failed):
        kinds = await items.failure_kinds(conn, run_id, step.id)
        codes |= {kind.error["code"] if kind.error["kind"] == "input" else "other" for kind in kinds}
        for item in await items.page(conn, run_id, step.id, None, 0, SHOWN, "failed") if number < SHOWN else ():
            assert item.error
            gaps.examples.append(f"Failed: {step.id} {item.key} ({item.error['code']}): {item.error['message']}")
    for step in (step for step in run.steps if step.unread):
        lacks_ocr = lacks_ocr or bool(await items.lacking_ocr(conn, run_id, step.id))
        positions = await item_search.positions(conn, run_id, step.id, None, Sought("succeeded", unread=True), 0, SHOWN)
        for item in await items.at(conn, run_id, step.id, None, positions):
            first, *more = item.unread or []
            part = first["part"] + (f" and {len(more):,} more" if more else "")
            unread[" ".join(clip(f"Unread: {item.key}, {part}: {first['reason']}", 600).split())] = None
    gaps.examples += list(unread)[:SHOWN]
    for step in [step for step in run.steps if step.gaps][:SHOWN]:
        positions = await item_search.positions(conn, run_id, step.id, None, Sought(gaps=True), 0, SHOWN)
        for item in await items.at(conn, run_id, step.id, None, positions):
            gaps.examples += [f"Gap: {item.key}: {line}" for line in gaps_in_words(item.evidence, 2)]
        gaps.advice.append(f"Results of '{step.id}' with gaps in a list: {step.gaps:,}. The `gaps` column names them.")

    retry = f"`perdure retry {run.thread_id}`, then this command"
    if most := max((step.unread for step in run.steps), default=0):
        gaps.advice.append(f"Results made without part of a file: {most:,}. The table's `unread` column names it.")
    if run.status in ("succeeded", "partial", "failed") and (lacks_ocr or codes & set(AWAIT_OCR)):
        first = "" if has_ocr else "install `perdure[ocr]` or set PERDURE_OCR_MODEL, then "
        gaps.advice.append(f"To have the scans read, {first}run {retry}.")
    if codes & set(_FAULTS_OF_THE_FILE):
        gaps.advice.append("A file that cannot be read needs a better copy. Replace it, and run this command again.")
    if "too_large" in codes:
        gaps.advice.append(f"After raising a limit that was passed, run {retry}.")
    if run.status == "partial" and (not codes or codes - {*AWAIT_OCR, *_FAULTS_OF_THE_FILE, "too_large"}):
        gaps.advice.append(f"Try the failed items again with {retry}.")
    return gaps
