"""Bugs that a forked worker plants in itself, to show that the simulation can fail."""

from dataclasses import replace

from perdure.core.durable.actions import ledger
from perdure.core.durable.actions.precedents import Precedents
from perdure.core.durable.journal import Journal
from perdure.core.models.batch_api import BatchApi
from perdure.core.store import effects


def forget_the_journal():
    Journal.replay = lambda *_: None


def send_again_when_in_doubt():
    ledger._Try.is_idempotent = True


def assume_done_when_in_doubt():
    async def it_happened(*_):
        return True

    ledger.Ledger._verify = it_happened


def forget_the_parents_replies():
    Journal.may_reuse = False


def forget_the_parents_actions():
    async def of_this_run(past, identity, tool_name):
        found = await past.run.lease.read(effects.of_item, past.run.record.lineage, identity, tool_name)
        return [effect for effect in found if effect.run_id == past.run.record.id]

    async def propose(self, *arguments):
        return replace(await proposed(self, *arguments), lineage=str(self._run.record.id))

    proposed, ledger.Ledger._propose, Precedents._of = ledger.Ledger._propose, propose, of_this_run


def submit_again_when_in_doubt():
    async def not_listed(*_):
        return None

    BatchApi.find = not_listed
