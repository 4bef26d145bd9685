"""What a valid plan may not do as its author meant."""

from collections.abc import Iterator, Mapping

from ..runs.snapshot import Snapshot
from ..spec import references
from ..spec.job import Step
from ..store.records import StepRecord


def _lacks_document(snapshot: Snapshot, step: StepRecord) -> bool:
    """A model is to fill fields that it has no values for, or has only labels to go by."""
    spec, source = step.spec, snapshot.source(step)
    if source is None or spec.tool_names or spec.show or spec.quotes or not source.spec.fields:
        return False
    if snapshot.origin(step) not in snapshot.run.profile or any(p[0] == "input" for p in references.paths_read(spec)):
        return False
    given = source.spec.fields
    only_labels = all(field.choices or field.type == "boolean" for field in given)
    extracts = len(given) <= 2 and bool(spec.fields) and not {field.name for field in given} & {"text", "summary"}
    return only_labels or (extracts and snapshot.run.profile[snapshot.origin(step) or ""]["kind"] == "files")


def notices_on(
    snapshot: Snapshot, before: Mapping[str, Step], corrected: set[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """Each as its code and message. `corrected` has the steps and fields that people have corrected."""
    for step in snapshot.top:
        new, old = step.spec, before.get(step.id)
        if new != old and _lacks_document(snapshot, step):
            yield (
                "document_not_shown",
                f"The step '{step.id}' sees only the result of '{new.for_each}', not the document or row behind it. "
                "If it needs that, add `show: [item, input]`.",
            )
        if old is None or not (old.fields and new.fields):
            continue
        was = {field.name: field for field in old.fields}
        if new.has_items and old.fields != new.fields and old.action != new.action:
            yield (
                "all_columns_asked",
                f"Both the action and the fields of '{step.id}' have changed, so every column is asked for again. "
                "With the action left as it was, only new and changed fields are.",
            )
        for field in new.fields:
            if (step.id, field.name) in corrected and field.description != was.get(field.name, field).description:
                yield (
                    "corrections_kept",
                    f"'{field.name}' of '{step.id}' is described differently now, and people's corrections of it "
                    "still stand. If it means something else, give it another name.",
                )
