"""Changes that a forked worker makes to itself before it starts."""

import contextlib
import os
import signal
import sys

import psycopg

from perdure.core.context import prompts
from perdure.core.durable.batches import waves
from perdure.core.durable.lease import Lease
from perdure.core.store.database import Database

NEW_WORDS = "Be brief."


def change_the_prompts():
    prompts.GUARD += f" {NEW_WORDS}"


def send_whole_batches():
    """A run sends its lines once it rests. Otherwise a busy machine would decide how many a batch has."""
    waves.POLLS_OF_GATHERING = 100_000


def lose_every_acknowledgement():
    """Each write of a lease is committed, and then its connection seems to break."""
    transaction, send, broken = Database.transaction, Lease._send, set()

    def break_once(write):
        if write not in broken:
            broken.add(write)
            print("acknowledgement lost", file=sys.stderr, flush=True)
            raise psycopg.OperationalError("the connection is lost")

    @contextlib.asynccontextmanager
    async def unacknowledged_transaction(self):
        async with transaction(self) as conn:
            yield conn
            numbers = await (await conn.execute("SELECT sum(write_number) AS number FROM runs")).fetchone()
        break_once(numbers["number"])

    async def unacknowledged_group(self, conn, group):
        begun = await send(self, conn, group)
        break_once((self.lease_id, self._number))
        return begun

    Database.transaction, Lease._send = unacknowledged_transaction, unacknowledged_group


def freeze_on_removing_a_dead_worker():
    execute = psycopg.AsyncConnection.execute

    async def execute_then_freeze(self, query, *args, **options):
        cursor = await execute(self, query, *args, **options)
        if "prune_stalled_workers" in query:
            os.kill(os.getpid(), signal.SIGSTOP)
        return cursor

    psycopg.AsyncConnection.execute = execute_then_freeze
