"""What a person may do to a run at any moment, besides answering it.

To add an edit, write a function of the person and one of their runs, and put it in `EDITS`. It says in the run's
`recipe` what the run must now lead to, and returns False if it has to be tried again later.
"""

from dataclasses import replace
from functools import partial

from .parts import MISTAKEN
from .recipe import PLAN_CHANGES, QUESTION, corrected


async def correct(person, run, key):
    shown = await person.get(run, "")
    if not shown:
        return False
    (step,) = (step for step in shown["plan"]["steps"] if step["id"] == "extract")
    output = {field["name"]: f"answer {key[1:]}" for field in step["fields"]} | {"about": corrected(key)}
    reported = any(each.body.get("key") == key and each.body["about"] != corrected(key) for each in person.actions)
    correction = {"step": "extract", "key": key, "cells": output}
    # The item may not be there yet, and a replan may be changing its fields.
    if not await person.do(run, "items", correction, method="PATCH", too_early=(404, 409, 422)):
        return False
    if reported and key not in run.recipe.corrections:
        run.reported_before_correction.add(key)
    run.become(run.recipe.plus(corrections=key))
    return True


async def replan(person, run, change):
    wanted = run.recipe.plus(changes=change)
    person.replans += 1  # also one whose answer is lost may have been taken
    if done := await person.do(run, "replan", {"instruction": wanted.instruction}):
        run.become(wanted)
    return done


async def edit(person, run, wanted, changes):
    if person.awaits_replan(run):  # whose instruction would be carried out afterwards, and undo this
        return False
    if done := await person.do(run, "edit", changes):
        run.become(wanted)
    return done


async def edit_the_plan(person, run, change):
    wanted = run.recipe.plus(changes=change)
    return await edit(person, run, wanted, {"plan": person.job_of(wanted)["plan"]})


async def edit_as_an_assistant(person, run):
    if person.awaits_replan(run):
        return False
    if done := await person.have_an_assistant("edit_job", run, add_fields={"extract": [{"name": "topic"}]}):
        run.become(run.recipe.plus(changes="add a column"))
    return done


async def edit_on_trial(person, run, *, is_kept):
    before, wanted = run.recipe, run.recipe.plus(changes="reword a step")
    if wanted == before:
        return True
    if done := await edit(person, run, wanted, {"plan": person.job_of(wanted)["plan"], "pilot": 1}):
        run.discards_trials = not is_kept
        run.become(wanted if is_kept else before)
    return done


async def edit_with_a_row_on_top(person, run):
    """The rows that there are keep their places, so it comes last."""
    notes = run.recipe.notes
    given = person.job_of(replace(run.recipe, notes=(len(notes), *notes)))
    return await edit(person, run, replace(run.recipe, notes=(*notes, len(notes))), {"inputs": given["inputs"]})


async def correct_during_an_edit(person, run):
    if "add a column" not in run.recipe.changes and not await edit_the_plan(person, run, "add a column"):
        return False
    return await correct(person, run, "n1")


async def night(person, run):
    if done := await edit(person, run, run.recipe, {"refresh": True}):
        run.nights, run.was_signalled = run.nights + 1, False
    return done


async def fork(person, run):
    return await person.fork(run, run.recipe, [])


async def fork_with_a_row_on_top(person, run):
    return await person.fork(run, replace(run.recipe, notes=(len(run.recipe.notes), *run.recipe.notes)), ["inputs"])


async def leave(person, run, fate):
    """Give a run up for a fork of it, or for one that there is."""
    if len(person.wanted_runs) == 1 and not await fork(person, run):
        return False
    run.fate = fate
    return True


async def audit(person, run):
    """Of a table that may be at work, or not yet there."""
    return await person.do(run, "audits", {"step": "extract", "size": 2}, too_early=(404, 409, 422))


async def ask(person, run):
    person.questions += 1
    return await person.do(run, "ask", {"question": QUESTION})


async def try_out(person, run):
    tried = run.recipe.plus(changes="reword a step")
    if tried == run.recipe or person.awaits_replan(run):
        return tried == run.recipe
    if "n1" not in run.recipe.corrections and not await correct(person, run, "n1"):
        return False
    action = person.job_of(tried)["plan"]["steps"][0]["action"]
    return await person.try_out(run, replace(tried, corrections=frozenset()), {"action": action})


async def reask(person, run):
    """Once each run has a first answer for every row, or luck would decide which of them learn from the example."""
    if not all([await person.sees_succeeded(each, "sort") for each in person.wanted_runs]):
        return False
    correction = {"step": "sort", "key": MISTAKEN, "cells": {"desk": "billing"}}
    if not await person.do(run, "items", correction, method="PATCH"):
        return False
    if done := await person.do(run, "reask", {"step": "sort"}):
        run.become(run.recipe.plus(taught="sort"))
    return done


PART_EDITS = {"reask": {"like rows": reask}}

# By kind, so that each kind is as likely as another.
EDITS = {
    "correct": {key: partial(correct, key=key) for key in ("n1", "n2")},
    "replan": {change: partial(replan, change=change) for change in PLAN_CHANGES},
    "edit": {
        **{change: partial(edit_the_plan, change=change) for change in PLAN_CHANGES},
        "with a row on top": edit_with_a_row_on_top,
        "with a correction": correct_during_an_edit,
        "by an assistant": edit_as_an_assistant,
    },
    "trial": {"kept": partial(edit_on_trial, is_kept=True), "discarded": partial(edit_on_trial, is_kept=False)},
    "inquiry": {"an audit": audit, "a question": ask, "a tryout": try_out},
    "night": {"refresh": night},
    "fork": {
        "as it is": fork,
        "with a row on top": fork_with_a_row_on_top,
    },
    "leave": {fate: partial(leave, fate=fate) for fate in ("delete", "cancel")},
}
