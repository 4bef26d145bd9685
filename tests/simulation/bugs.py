"""Bugs that a forked worker plants in itself, to show that the simulation can fail."""

from perdure.core.durable.actions import ledger
from perdure.core.durable.journal import Journal


def forget_the_journal():
    Journal.replay = lambda *_: None


def send_again_when_in_doubt():
    ledger._Try.is_idempotent = True


def assume_done_when_in_doubt():
    async def it_happened(*_):
        return True

    ledger.Ledger._verify = it_happened
