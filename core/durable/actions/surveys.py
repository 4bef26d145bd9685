"""How what a tool finds at its target changes the verdict on its action. No input or output here."""

from dataclasses import replace

from ...spec.tools import Survey
from .verdicts import Ask, Done, InDoubt, Past, Proposal, Send, SendAgain, Verdict, decide


def heeding(survey: Survey, proposal: Proposal, past: Past) -> Verdict:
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
