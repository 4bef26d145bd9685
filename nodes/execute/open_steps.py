"""Loading what all the items of a step share."""

from ...core.context.summaries import in_full, share_of, summarise
from ...core.durable.actions.precedents import Departed
from ...core.durable.active import ActiveRun
from ...core.durable.attempt import OpenStep, reads_document
from ...core.durable.inputs.groups import Groups
from ...core.durable.inputs.step_data import StoredData
from ...core.durable.run_payer import gateway_for
from ...core.runs.restarts import compares_what_it_shares
from ...core.runs.sight import Sight, holder_of, released_sight, sight_of
from ...core.runs.snapshot import Snapshot, origin_of_members, own_list
from ...core.runs.step_progress import Listed
from ...core.spec import references
from ...core.spec.conditions import Condition
from ...core.spec.errors import Failure, Invalid
from ...core.spec.expressions import as_template, bare, names_in
from ...core.spec.jsons import Row, digest
from ...core.spec.shapes import Shape, shape_of
from ...core.store import inputs, steps
from ...core.store.records import StepRecord
from ...core.tables.entries import computed_entries
from .escalation import chosen_in


async def list_for(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> Listed | None:
    """What a `for_each` that is an expression gives, or a `by`. None if the step needs no new list."""
    name = own_list(step)
    if snapshot.origin(step) != name or await run.lease.read(inputs.page, snapshot.run.id, name, 0, 1):
        return None
    try:
        data, expression = StoredData(run, step), bare(step.spec.for_each or "")
        if step.spec.by:
            return Listed(await _groups(run, snapshot, step, await _shared_scope(run, step)).listed())
        if stored := await data.stored_rows(expression):
            return Listed([], same_as=stored)
        values = await data.listed(expression)
        if len(values) > run.services.settings.limits.max_rows:
            raise Invalid(f"The list has {len(values):,} items, which is past the limit.", "too_large")
        return Listed(computed_entries(step.spec.for_each or "", values))
    except Failure as failure:
        return Listed([], failure.written())
    except Invalid as error:
        return Listed([], Failure("logic", error.code, str(error), final=True).written())


def _groups(run: ActiveRun, snapshot: Snapshot, step: StepRecord, shared: Row) -> Groups:
    return Groups(StoredData(run, step), step.spec, shared, origin_of_members(snapshot, step))


async def _shared_scope(run: ActiveRun, step: StepRecord, sight: Sight | None = None) -> Row:
    pickers = [sight.picker, *(each.spec for each in sight.chain if step.spec.quotes)] if sight else []
    picked = [path for each in pickers if each for shown in each.show for path in names_in(as_template(shown))]
    named = {*references.outputs_read(step.spec), *(path[1] for path in picked if path[0] == "steps" and path[1:])}
    outputs = await StoredData(run, step).outputs(sorted(named))
    return {"steps": outputs, "today": run.record.today}


async def shared_hash(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> str | None:
    """Of what other steps give all the step's items. None if it needs none but the one that it follows."""
    others = [need for need in snapshot.needs(step) if need is not snapshot.source(step)]
    if not (others and compares_what_it_shares(snapshot, step)):
        return None
    shared = await _shared_scope(run, step, sight_of(snapshot, step))
    return digest(shared["steps"], await _context(run, snapshot, step))


async def load_step(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> OpenStep:
    source, strategy = snapshot.item_source(step), run.services.strategies[step.spec.strategy]
    sight, holder, line = sight_of(snapshot, step), holder_of(snapshot, step), [*run.record.ancestors, run.record.id]
    is_inherited = bool(sight.results) and (strategy.calls_model or step.spec.judge)
    ran_without_input = is_inherited and await run.lease.read(steps.ran_without_input, line, holder)
    if ran_without_input and not (step.spec.fields and "evidence" in strategy.takes):
        sight = released_sight(step.spec, sight)  # it has no cells, so only the same request finds what was paid for
    shared = await _shared_scope(run, step, sight)
    picked = sight.picker.show if sight.picker and not sight.results else []
    templates = [*references.item_templates(step.spec), *map(as_template, picked)]
    return OpenStep(
        record=step,
        strategy=strategy,
        origin=snapshot.origin(step),
        source=source and source.id,
        followers=[other.id for other in snapshot.dependants(step) if snapshot.source(other) is step],
        outputs=shared["steps"],
        context=await _context(run, snapshot, step),
        where=Condition(step.spec.where, shared) if step.spec.where else None,
        shape=_shared_shape(step, shared),
        reads_document=reads_document(step.spec, strategy, sight),
        reads_cells=any(path[0] == "cells" for each in templates for path in names_in(each)),
        departed=await Departed.load(run, step),
        sight=sight,
        ran_without_input=ran_without_input,
        groups=_groups(run, snapshot, step, shared) if step.spec.by else None,
        doubtful=await chosen_in(run, snapshot, step),
    )


def _shared_shape(step: StepRecord, scope: Row) -> Shape | None:
    if any(path[0] not in scope for choices in references.choice_templates(step.spec) for path in names_in(choices)):
        return None
    try:
        return shape_of(step.spec, scope)
    except Failure:
        return None  # each item will meet the error and record it


async def _context(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> str:
    spec = step.spec
    mode = spec.context or ("none" if spec.has_items else "summaries")
    # Not shown twice: what the step visits or folds and, by default, what its action quotes.
    shown = {bare(name) for name in (spec.for_each, spec.over) if name}
    if spec.context is None:
        shown |= {
            path[1] for action in references.wording_templates(spec) for path in names_in(action) if len(path) > 1
        }
    needs = [need for need in snapshot.needs(step) if need.spec.id not in shown]
    if mode == "none" or not needs or not (run.services.strategies[spec.strategy].calls_model or spec.judge):
        return ""
    if mode == "full":
        return "\n\n".join([await in_full(run, need, step) for need in needs])
    window = (await gateway_for(run).open(spec.model or run.model_name)).stated_window
    return "\n\n".join([await summarise(run, need, share_of(window, len(needs)), step) for need in needs])
