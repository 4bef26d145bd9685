"""Which of people's corrections apply to a run as it is now. One that does not is set aside, and never dropped."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..runs.snapshot import Snapshot
from ..spec import references
from ..spec.cells import WHOLE, Cell, Review, cell_names
from ..spec.expressions import bare
from ..spec.job import Step
from ..spec.jsons import Row, digest
from ..spec.shapes import Shape, shape_of
from ..store import corrections, inputs, items
from ..store.database import Connection
from ..store.records import Correction, ItemRecord, OpenItem, StepRecord
from ..tools.artifacts import WRITES
from .entry_verdicts import peoples_part

Content = dict[str, str]  # a short hash of each of a row's columns, by its name behind a dot
_ALL = ""  # in a `Content`, for what has no columns


def row_content(value: object, blob: str | None) -> Content:
    if blob is not None or not isinstance(value, dict):
        return {_ALL: digest(blob or value)[:12]}
    return {f".{name}": digest(part)[:12] for name, part in value.items()}


async def _made_from(conn: Connection, snapshot: Snapshot, step: StepRecord) -> Content:
    """For a step without items: the results that it reads. A saved file's version is no content."""
    needs = [need.id for need in snapshot.needs(step) if need.spec.tool not in WRITES]
    read = [name for name in references.source_expressions(step.spec) if name in snapshot.run.profile]
    return {_ALL: await items.fingerprint(conn, snapshot.run.id, needs, read)}


async def content_of(conn: Connection, snapshot: Snapshot, step: StepRecord, item: OpenItem | ItemRecord) -> Content:
    return row_content(item.input, item.blob) if snapshot.origin(step) else await _made_from(conn, snapshot, step)


def columns_seen(snapshot: Snapshot, step: StepRecord) -> set[str] | None:
    """The input's columns that reach the step through any model. None for all."""
    *followers, first = [step, *snapshot.upstream(step)]
    if first.spec.by:
        return None  # its `show` picks from the members, which the group's hash stands for
    seen = [references.columns_shown(first.spec, root) for root in ("item", "input")]
    for follower in followers:
        named = [path for path in references.paths_read(follower.spec) if path[0] == "input"]
        whole = any(len(path) == 1 for path in named)
        seen.append(None if whole else {path[1] for path in named})
    return None if None in seen else {f".{name}" for names in seen for name in names or ()} | {_ALL}


def source_of(snapshot: Snapshot, step: StepRecord) -> str:
    first = snapshot.first_of_chain(step)
    return bare(first.spec.for_each or first.spec.by or "") if step.parent is None else step.parent


def wording_of(step: Step, name: str, model: str | None) -> str:
    fields = [field.as_first_named for field in step.fields or [] if field.name == name]
    return digest(step.action, step.expected_output, step.success_criteria, step.show, fields, step.model or model)[:12]


def misfit(step: Step, name: str, value: object) -> str | None:
    """Why the value cannot stand in that field."""
    shape = shape_of(step)
    if name == WHOLE:
        return shape.problem(value) if step.is_shaped else None
    if shape.fields:
        return Shape.of_fields([field for field in shape.fields if field.name == name]).problem({name: value})
    return shape.of_property(name).problem(value)


def _field_problem(step: Step, correction: Correction) -> str | None:
    if correction.field != WHOLE and correction.field not in cell_names(step):
        return "The field is no longer in the step."
    problem = misfit(step, correction.field, peoples_part(step, correction))
    return problem and f"The field has changed, and the value no longer fits: {problem}."


def _is_name(column: str, content: Content, key: str) -> bool:
    """A column that names the row says nothing of what it holds."""
    spellings = [key, *([int(key)] if key.isascii() and key.isdigit() else [])]
    return column.lower() == ".id" or (column != _ALL and content[column] in {digest(each)[:12] for each in spellings})


def _has_changed(then: Content, now: Content, seen: Collection[str] | None, key: str = "") -> bool:
    """A column that has come or gone since is no change of the row, as long as one that was shown is still there."""
    now = _only(now, seen)
    shared = then.keys() & now.keys()
    telling = {name for name in now if not _is_name(name, now, key)} or now.keys()
    return bool(now and not shared & telling) or any(then[name] != now[name] for name in shared)


def _only(content: Content, seen: Collection[str] | None) -> Content:
    return {name: part for name, part in content.items() if seen is None or name in seen}


def as_shown(snapshot: Snapshot, step: StepRecord, content: Content) -> Content:
    """What a correction is made of."""
    return _only(content, columns_seen(snapshot, step))


def is_of_this_row(then: Content, snapshot: Snapshot, step: StepRecord, now: Content, key: str) -> bool:
    """Whether what was said of the row `then` can apply to it as it is."""
    return not _has_changed(then, now, columns_seen(snapshot, step), key)


def standing(snapshot: Snapshot, step: StepRecord, item: OpenItem, content: Content) -> dict[str, Review]:
    seen, model = columns_seen(snapshot, step), snapshot.run.job.model
    return {
        each.field: Review(
            each.state,
            each.value,
            each.author,
            Cell(*each.own) if each.own else None,
            each.wording == wording_of(step.spec, each.field, model),
            each.quote,
            each.comment,
            each.entries,
        )
        for each in item.corrections
        if not _field_problem(step.spec, each) and not _has_changed(each.content, content, seen, item.key)
    }


def by_step(found: Sequence[Correction]) -> dict[str, list[Correction]]:
    grouped: dict[str, list[Correction]] = defaultdict(list)
    for each in found:
        grouped[each.step].append(each)
    return grouped


async def audit(conn: Connection, snapshot: Snapshot) -> dict[str, list[int]]:
    """Note on each correction why it does not apply, as far as that can be told yet.

    Returns, by step, the positions of the rows that have corrections which are set aside.
    """
    changed: list[Correction] = []
    lapsed: dict[str, list[int]] = {}
    for name, found in by_step(await corrections.of_run(conn, snapshot.run.id)).items():
        step, above = snapshot.steps.get(name), snapshot.steps.get(name.partition("/")[0])
        if step is None:
            gone = None if above and not above.settled else "The step is no longer in the plan."
            now = [replace(each, set_aside=gone) for each in found]
        else:
            identities = [each.identity for each in found]
            rows = await corrections.rows(conn, snapshot.run.id, step.id, snapshot.origin(step) or "", identities)
            now = await _audit_step(conn, snapshot, step, found, rows)
            lapsed[name] = [rows[each.identity]["position"] for each in now if each.set_aside and each.identity in rows]
        changed += [new for old, new in zip(found, now, strict=True) if new != old]
    if changed:
        await corrections.note_standing(conn, snapshot.run.id, changed)
    return {name: positions for name, positions in lapsed.items() if positions}


async def _audit_step(
    conn: Connection, snapshot: Snapshot, step: StepRecord, found: list[Correction], rows: dict[str, Row]
) -> list[Correction]:
    run_id, origin, seen = snapshot.run.id, snapshot.origin(step), columns_seen(snapshot, step)
    made_from = await _made_from(conn, snapshot, step) if origin is None and step.settled else None
    listed = origin is not None and (step.settled or bool(await inputs.page(conn, run_id, origin, 0, 1)))

    def row_problem(correction: Correction) -> str | None:
        row = rows.get(correction.identity)
        if origin is None and correction.identity:
            return "The step no longer runs for each row."
        if made_from is not None and _has_changed(correction.content, made_from, None):
            return "What the result was made from has changed."
        if row is None:
            return "The row is gone, or its content has changed." if listed else None
        if _has_changed(correction.content, row_content(row["value"], row["blob"]), seen, row["key"]):
            return "The row's content has changed."
        return "The step now leaves this row out." if step.settled and row["status"] in (None, "skipped") else None

    return [
        replace(
            each,
            key=rows[each.identity]["key"] if each.identity in rows else each.key,
            set_aside=_field_problem(step.spec, each) or row_problem(each),
        )
        for each in found
    ]
