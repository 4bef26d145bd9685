"""What to do about an action that an item proposes, from what the ledger holds. No input or output here.

An action's key is derived from the run's lineage, the item, the tool, the arguments and their occurrence. It names
no step, attempt or position, so a retry, a renamed step, a moved row or a fork finds the action already done.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ...spec.job import Grant
from ...spec.jsons import digest
from ...spec.tools import Survey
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
    night_began: datetime | None = None  # only where the action is about the job as a whole
    attempt: int = 0  # its `attempt_order`
    is_only_action: bool = False  # an attempt of its step makes no other
    run_id: int = 0
    ancestors: Sequence[int] = ()
    forked_at: datetime | None = None


@dataclass(frozen=True)
class Past:
    steps: Container[str]  # of the present plan
    own: Sequence[Effect] = ()  # with this tool: the item's, then those of a departed item in whose place it stands
    moved: Sequence[Effect] = ()  # by an item that has departed, and that this one may be under another name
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
    """
    | The same action, as it stands on record | Verdict |
    |---|---|
    | Was done | `Done` |
    | Has an unknown outcome | `InDoubt`, or `GivenUp` |
    | Is to be sent again, by a person's word | `SendAgain` |
    | Was refused or is not there, and a like one was sent | `Ask`, whatever the grant |
    | Was refused or is not there | `Send` if the grant covers it, else `Ask` |
    """
    same = _same_actions(proposal, past)
    repeat = 0 if proposal.overwrites else proposal.done_before[proposal.tool, proposal.hash]
    known = same[repeat] if repeat < len(same) else None
    if known and known.status == "done":
        return Done(known)
    if known and known.status == "begun":
        return GivenUp(known) if known.is_given_up else InDoubt(known)
    if known and known.send_again and known.contents == proposal.contents:
        return SendAgain(known)

    key, tries = (known.key, known.tries) if known else (_new_key(proposal, past), 0)
    earlier = max(_like_actions(proposal, past, same), key=lambda effect: effect.id, default=None)
    approval = proposal.grant.approval
    if earlier is None and (approval == "unattended" or (approval == "never" and proposal.as_written)):
        return Send(key, tries, f"grant:{approval}")
    return Ask(key, tries, earlier)


def decide_after_survey(proposal: Proposal, past: Past, survey: Survey) -> Verdict:
    """Like `decide`, with what the tool has found at its target. Nothing is sent over its concerns unasked."""
    verdict = decide(proposal, past)
    if survey.has_drifted and isinstance(verdict, Done):  # what was done no longer stands, as if it had other contents
        verdict = decide(replace(proposal, contents=None), past)
    if survey.concerns:
        match verdict:
            case Send(key, tries):
                return Ask(key, tries, None)
            case InDoubt(effect) | SendAgain(effect):
                return Ask(effect.key, effect.tries, None)
    return verdict


def _ours(effects: Sequence[Effect], proposal: Proposal, past: Past) -> list[Effect]:
    return [effect for effect in effects if is_ours(effect, proposal.step, past.steps)]


def _standing(proposal: Proposal, past: Past) -> list[Effect]:
    """The item's actions, but for those that a later attempt has left out while it sent another."""
    own = _ours(past.own, proposal, past)
    if proposal.overwrites:  # also a refused write may be the last: rows that go from A to B and back are written again
        return sorted(own, key=lambda effect: effect.id)[-1:]
    made = [effect for effect in own if effect.status != "not_done"]
    turns = [_last_met(effect, proposal) if proposal.is_only_action else _sent_in(effect, proposal) for effect in made]
    last = max((turn for turn in turns if turn is not None and turn != proposal.attempt), default=None)

    def stands(effect: Effect) -> bool:
        met = _last_met(effect, proposal)
        return last is None or met is None or effect.status != "done" or met >= min(last, proposal.attempt)

    return list(filter(stands, own))


def _sent_in(effect: Effect, proposal: Proposal) -> int | None:
    """None if it is no part of this run's past: a fork sent it, or a parent did after the two had parted."""
    before_fork = effect.tried_at and proposal.forked_at and effect.tried_at < proposal.forked_at
    is_in_past = effect.run_id == proposal.run_id or (effect.run_id in proposal.ancestors and before_fork)
    return effect.sent_in if is_in_past else None


def _last_met(effect: Effect, proposal: Proposal) -> int | None:
    """The last attempt in this run's past that sent the action, or found it done."""
    own = effect.found_in.get(str(proposal.run_id))
    found = [own] if own else [effect.found_in.get(str(run_id)) for run_id in proposal.ancestors]
    return max((turn for turn in (_sent_in(effect, proposal), *found) if turn is not None), default=None)


def _same_actions(proposal: Proposal, past: Past) -> list[Effect]:
    """In order: an attempt may do one thing several times."""
    proposed = [effect for effect in _standing(proposal, past) if effect.proposal == proposal.hash]
    return [effect for effect in proposed if effect.contents == proposal.contents or effect.status == "not_done"]


def _new_key(proposal: Proposal, past: Past) -> str:
    occurrence = sum((effect.identity, effect.proposal) == (proposal.identity, proposal.hash) for effect in past.own)
    return digest(proposal.lineage, proposal.identity, proposal.tool, proposal.hash, occurrence)


def _like_actions(proposal: Proposal, past: Past, same: list[Effect]) -> list[Effect]:
    """What was sent, or may have been, and may be this very action in another form."""
    own = _ours(past.own, proposal, past)
    changed = [effect for effect in own if effect not in same and _is_other_form(effect, proposal, past)]
    of_departed_rows = [effect for effect in _ours(past.moved, proposal, past) if effect not in own]
    of_twin_tool = [effect for effect in _ours(past.of_twin_tool, proposal, past) if not _is_over(effect, proposal)]
    of_other_steps = [
        effect for effect in past.own if effect.proposal == proposal.hash and effect not in own and not proposal.trusted
    ]
    alike = [
        effect
        for effect in (*changed, *of_departed_rows, *of_twin_tool, *of_other_steps)
        if effect.status != "not_done"
    ]
    if proposal.overwrites:  # it is meant to replace them, but an older run would put its older rows back
        return [effect for effect in alike if effect.run_id > proposal.run_id]
    return alike


def _is_other_form(effect: Effect, proposal: Proposal, past: Past) -> bool:
    if proposal.done_before[proposal.tool, effect.proposal] or _is_over(effect, proposal):
        return False
    if effect.proposal != proposal.hash and (proposal.tool, effect.proposal) in proposal.beside:
        return False
    return proposal.overwrites or effect in _standing(proposal, past)


def _is_over(effect: Effect, proposal: Proposal) -> bool:
    """Tonight's report is no second try at last night's."""
    night = proposal.night_began
    return bool(night and effect.status == "done" and effect.tried_at and effect.tried_at < night)
