"""What must hold for the runs of a trial, by the measure of undisturbed runs of the same recipes."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from support.endings import Ending, assert_as_undisturbed, assert_same

from .parts import LIKE_IT, LINK_STEPS
from .recipe import STUBBORN


@dataclass
class Calm:
    """What an undisturbed trial left."""

    ending: Ending
    paid: Counter

    @classmethod
    def of(cls, trial):
        return cls(_whole(trial), _paid(trial))


def _unranked(status, output, evidence):
    """A link keeps the candidates and the likeness of the day on which it was chosen."""
    for link in {"match", "same_as"} & set(evidence or ()):
        evidence = evidence | {link: evidence[link] | {"candidates": None, "likeness": None}}
    return status, output, evidence


def _timeless(ending):
    """How often steps reopen and the table is written depends on when the person retries."""
    events = (event for event in ending.events.elements() if event[0].startswith("item.") and event[1] != "save")
    items = {place: _unranked(*item) for place, item in ending.outcome["items"].items() if place != ("save", "save")}
    outcome = ending.outcome | {"items": items, "result": None}  # the table's version; its content is compared
    return replace(ending, outcome=outcome, events=Counter(events))


def _most_lost(trial):
    stops = sum(max(run.claims - 1, 0) + bool(run.fate) for run in trial.person.runs)
    return stops * trial.schedule.concurrency + trial.fired["model fault"]


def _whole(trial):
    """The ending of a trial with one run."""
    return replace(_timeless(trial.person.runs[0].ending), actions=trial.actions, requests=trial.paid_requests)


async def check(trial, calm):
    """`await calm(recipe)` gives a `Calm`."""
    _check_batches(trial)
    if not trial.schedule.edits:
        return assert_as_undisturbed(_whole(trial), (await calm(trial.recipe)).ending, most_lost=_most_lost(trial))
    for run in trial.person.wanted_runs:
        _check_outcome(run, trial, await calm(run.recipe))
    _check_usage(trial)
    # A replan takes effect some time after it is asked for, so a correction may meet any of the plans.
    recipes = [recipe for run in trial.person.runs for recipe in run.recipes]
    mixed = [replace(one, corrections=other.corrections) for one, other in itertools.product(recipes, repeat=2)]
    passed_through = []
    for recipe in dict.fromkeys([*(run.recipe for run in trial.person.wanted_runs), *recipes, *mixed]):
        passed_through.append(await calm(recipe))  # each allows more, and may cost a run
        if not (complaint := _surplus_actions(trial, passed_through) or _surplus_calls(trial, passed_through)):
            return
    raise AssertionError(complaint)


def _surplus_actions(trial, passed_through):
    surplus = trial.actions - reduce(or_, (each.ending.actions for each in passed_through))
    return surplus and f"An action was repeated or dropped. Too many: {surplus}"


def _check_batches(trial):
    twice = [line for line, times in trial.billed_lines.items() if times > 1]
    assert not (twice or trial.batches_left), f"A batch was submitted twice: {twice or trial.batches_left}"
    assert not trial.files_left, f"Files were left at the provider: {trial.files_left}"


def _check_outcome(run, trial, calm):
    found, expected = _timeless(run.ending), calm.ending
    assert run.was_signalled or "gate" not in run.recipe.parts, f"An earlier night's signal opened {run.thread}"
    for key in run.recipe.corrections:
        shown, wanted = (ending.outcome["items"].get(("extract", key)) for ending in (found, expected))
        assert shown == wanted, f"A correction is lost in {run.thread}: {shown}"
    assert_same(found.outcome["items"], expected.outcome["items"], f"Items differ in {run.thread}")
    assert_same(found.outcome, expected.outcome, f"The result differs in {run.thread}")
    missing = expected.actions - trial.actions
    assert not missing, f"An action was repeated or dropped. Missing: {missing}"
    if run.recipes == [trial.recipe]:
        events = [_outcomes(each.events) if trial.person.runs[1:] else each.events for each in (found, expected)]
        assert_same(*events, f"An event is missing or repeated in {run.thread}")


def _outcomes(events):
    """A fork and its parent take over what the other found, without the turns and failures on the way."""
    return {event: count for event, count in events.items() if event[0] in ("item.succeeded", "item.rejected")}


def _paid(trial):
    return Counter((call["step"], call["key"], call["hash"]) for run in trial.person.runs for call in run.paid)


def _by_item(paid):
    return Counter((step, None if step.startswith("@") else key) for step, key, _ in paid.elements())


def _surplus_calls(trial, passed_through):
    runs, paid, needed = trial.person.runs, _paid(trial), reduce(or_, (each.paid for each in passed_through))
    retries = sum(run.retries for run in runs)  # each is meant to ask anew
    questions = trial.person.questions
    is_taught = any(run.recipe.taught for run in runs)  # a fork that is made during the reask asks by itself
    for (step, key, request), times in paid.items():
        most = max(needed[step, key, request], 1) + retries * (key == STUBBORN) + (step == "@ask") * questions
        most += (len(runs) - 1) * (step == "sort" and key in LIKE_IT and is_taught)
        if times > most:
            return f"A recorded reply was paid for again: {step} {key}, {times} times"

    # That misses a reply that is bought again under a prompt that has drifted.
    allowed = _by_item(needed) + Counter({("extract", STUBBORN): retries, ("@replan", None): trial.person.replans})
    allowed["@ask", None] = 2 * questions
    allowed += Counter({("sort", key): len(runs) * is_taught for key in LIKE_IT})
    # A step with one item is shown the plan and the person's instructions.
    if any(recipe.changes for run in runs for recipe in run.recipes):
        times = len(runs) + sum(run.nights for run in runs)
        one_run = reduce(or_, (_by_item(each.paid) for each in passed_through))
        allowed |= Counter({(step, key): count * times for (step, key), count in one_run.items() if step == key})
    # Runs that link their rows at the same time search different tables, and so offer a row different candidates.
    allowed |= Counter({(step, key): len(runs) for step, key in allowed if step in LINK_STEPS})
    # Runs with different corrections show a row different examples, and may be asking for it at the same time.
    if len({run.recipe.corrections for run in runs}) > 1:
        allowed += Counter({(step, key): len(runs) - 1 for step, key in allowed if step == "extract"})
    surplus = _by_item(paid) - allowed
    return surplus and f"A recorded reply was paid for again. Too many: {surplus}"


def _check_usage(trial):
    usages, recorded = [run.usage for run in trial.person.runs], _paid(trial).total()
    assert sum(usage["calls"] for usage in usages) == recorded, f"The usage counts other calls: {usages}"
    lost, charged = trial.paid_requests - recorded, sum(usage["unconfirmed_calls"] for usage in usages)
    most = _most_lost(trial)
    assert lost <= charged <= most, f"{lost} calls were lost and {charged} charged; {most} were in flight."
