"""What to do about an action that an item proposes, from what the ledger holds. No input or output here.

An action's key is derived from the run's lineage, the item, the tool, the arguments and their occurrence. It names
no step, attempt or position, so a retry, a renamed step, a moved row or a fork finds the action already done.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from ...spec.job import Grant
from ...spec.jsons import digest
from ...store.records import Effect


@dataclass(frozen=True)
class Proposal:
    lineage: str
    identity: str
    step: str
    tool: str
    hash: str  # of the arguments
    contents: str | None
    grant: Grant
    trusted: bool  # a person wrote or approved the step
    as_written: bool  # and no model chose the arguments
    done_before: Counter[tuple[str, str]]  # in this attempt, by tool and hash
    beside: Container[tuple[str, str]] = ()  # likewise: those that other branches of it have done, or are doing
    overwrites: bool = False  # the tool sets a state, so only its last use counts
    nightly: bool = False  # a schedule started the run, and the action is about the run as a whole
    run_id: int = 0


@dataclass(frozen=True)
class Past:
    steps: Container[str]  # of the present plan
    own: Sequence[Effect] = ()  # with this tool: the item's, then those of a departed item in whose place it stands
    moved: Sequence[Effect] = ()  # the same action by an item that has departed, such as a file under its old name
    of_twin_tool: Sequence[Effect] = ()  # a tool and its fallback do the same thing


@dataclass(frozen=True)
class Done:
    effect: Effect


@dataclass(frozen=True)
class InDoubt:
    effect: Effect


@dataclass(frozen=True)
class GivenUp:
    effect: Effect


@dataclass(frozen=True)
class SendAgain:
    """A person has seen these very arguments, and said so."""

    effect: Effect


@dataclass(frozen=True)
class Send:
    key: str
    tries: int  # so far
    allowed_by: str


@dataclass(frozen=True)
class Ask:
    key: str
    tries: int
    earlier: Effect | None  # a like action that was done, because of which no grant covers this one


Verdict = Done | InDoubt | GivenUp | SendAgain | Send | Ask


def is_ours(effect: Effect, step: str, steps: Container[str]) -> bool:
    """What another step of the present plan did is that step's own. Anything else may be this action's past."""
    return effect.step == step or effect.step not in steps


def decide(proposal: Proposal, past: Past) -> Verdict:
    def ours(effects: Sequence[Effect]) -> list[Effect]:
        return [effect for effect in effects if is_ours(effect, proposal.step, past.steps)]

    own = ours(past.own)
    proposed = [effect for effect in past.own if effect.proposal == proposal.hash]
    same = [e for e in proposed if e in own and (e.contents == proposal.contents or e.status == "not_done")]
    repeat, last = proposal.done_before[proposal.tool, proposal.hash], max(own, key=lambda e: e.id, default=None)
    if proposal.overwrites:  # also a refused write may be the last: rows that go from A to B and back are written again
        same, repeat = [effect for effect in same if effect is last], 0
    if repeat < len(same):
        effect = same[repeat]
        if effect.status == "done":
            return Done(effect)
        if effect.status == "begun":
            return GivenUp(effect) if effect.is_given_up else InDoubt(effect)
        if effect.send_again and effect.contents == proposal.contents:
            return SendAgain(effect)
        key, tries = effect.key, effect.tries
    else:
        occurrence = sum(effect.identity == proposal.identity for effect in proposed)
        key, tries = digest(proposal.lineage, proposal.identity, proposal.tool, proposal.hash, occurrence), 0

    others = [e for e in own if e not in same and not proposal.done_before[proposal.tool, e.proposal]]
    changed = [e for e in others if e.proposal == proposal.hash or (proposal.tool, e.proposal) not in proposal.beside]
    if proposal.nightly:  # tonight's report is no second try at last night's
        changed = [effect for effect in changed if effect.run_id == proposal.run_id or effect.status != "done"]
    moved = [effect for effect in ours(past.moved) if effect not in own]
    of_other_steps = [] if proposal.trusted else [effect for effect in proposed if effect not in own]
    alike = [e for e in (*changed, *ours(past.of_twin_tool), *moved, *of_other_steps) if e.status != "not_done"]
    if proposal.overwrites:  # but an older run would put its older rows back
        alike = [e for e in alike if e.run_id > proposal.run_id]
    earlier = max(alike, key=lambda effect: effect.id, default=None)
    approval = proposal.grant.approval
    if earlier is None and (approval == "unattended" or (approval == "never" and proposal.as_written)):
        return Send(key, tries, f"grant:{approval}")
    return Ask(key, tries, earlier)
