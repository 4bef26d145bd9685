"""What a revision has changed, in words."""

from collections.abc import Mapping

from ..cells.renames import renamed_columns
from ..spec.job import Job, Step
from ..spec.jsons import Row


def of_job(old: Job, new: Job) -> list[str]:
    names = [name for name in Job.model_fields if name not in ("inputs", "plan", "thread_id")]
    return [f"Changed {name}." for name in names if getattr(old, name) != getattr(new, name)]


def of_plan(old: list[Step], new: list[Step]) -> list[str]:
    was, now = {step.id: step for step in old}, {step.id: step for step in new}
    lines = [f"Removed the step '{name}'." for name in was if name not in now]
    for name, step in now.items():
        lines += _of_step(was[name], step) if name in was else [f"Added the step '{name}'."]
    return lines


def _of_step(old: Step, new: Step) -> list[str]:
    renamed = renamed_columns(old, new)
    was = {each.name: each for each in old.fields or [] if each.name not in renamed}
    now = {each.name: each for each in new.fields or [] if each.name not in renamed.values()}
    lines = [f"Renamed the column '{old_name}' of '{new.id}' to '{name}'." for old_name, name in renamed.items()]
    lines += [f"Removed the column '{name}' from '{new.id}'." for name in was if name not in now]
    lines += [f"Added the column '{name}' to '{new.id}'." for name in now if name not in was]
    lines += [f"Changed the column '{name}' of '{new.id}'." for name in now if was.get(name, now[name]) != now[name]]
    before, after = old.model_dump(exclude={"fields"}), new.model_dump(exclude={"fields"})
    if options := [name for name in after if before[name] != after[name]]:
        lines.append(f"Changed {', '.join(options)} of '{new.id}'.")
    return lines


def of_inputs(old: Mapping[str, Row], new: Mapping[str, Row]) -> list[str]:
    """From their profiles."""
    lines = [f"Added the input '{name}'." for name in new if name not in old]
    lines += [f"Removed the input '{name}'." for name in old if name not in new]
    for name, profile in new.items():
        if name in old and profile.get("source") != old[name].get("source"):
            lines.append(f"Changed the source of the input '{name}'.")
        lines += of_rows(name, profile.get("changes", {}))
    return lines


def of_rows(name: str, counts: Row) -> list[str]:
    if not any(counts.values()):
        return []
    return [f"{name}: {counts['new']:,} new, {counts['changed']:,} changed, {counts['gone']:,} gone."]
