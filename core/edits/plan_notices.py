"""What a valid plan may not do as its author meant."""

from collections.abc import Iterator, Mapping

from ..runs.snapshot import Snapshot
from ..spec.job import Step


def notices_on(
    snapshot: Snapshot, before: Mapping[str, Step], corrected: set[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """Each as its code and message. `corrected` has the steps and fields that people have corrected."""
    for step in snapshot.top:
        new, old = step.spec, before.get(step.id)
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
