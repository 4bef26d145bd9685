"""Delivers the outbox as Standard Webhooks: at least once, in no set order, and under the same id on every try."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from standardwebhooks import Webhook

from ...core.services import Services
from ...core.spec.backoff import backoff
from ...core.spec.errors import Failure, Invalid
from ...core.spec.settings import Settings
from ...core.store import outbox
from ...core.system import outbound, telemetry
from .repetition import attempt, repeating

DEADLINE_SECONDS = 15
LANES = 8  # for each receiver, so that a slow one delays only its own webhooks
TRIES = 34  # about a day: by default the waits double from 5 s to an hour
LONGEST_WAIT = 3600
SHORTEST_KEY_BYTES = 24
GONE = "status 410"  # the receiver wants no more

log = structlog.get_logger()


@dataclass(frozen=True)
class _Undelivered:
    cause: str
    retry_after: float | None = None


def _key_in(secret: str, workspace: str) -> bytes:
    with contextlib.suppress(ValueError):
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        if secret.startswith("whsec_") and len(key) >= SHORTEST_KEY_BYTES:
            return key
    setting = "PERDURE_WEBHOOK_SECRET" if workspace == "default" else f"`webhook_secrets.{workspace}`"
    raise Invalid(
        f"{setting} must be whsec_ and then at least {SHORTEST_KEY_BYTES} random bytes in base64. "
        "Make one: echo whsec_$(openssl rand -base64 32)"
    )


def signers_of(settings: Settings) -> dict[str, Webhook]:
    """By workspace. Whoever can verify a webhook can also sign one, so no two share a secret."""
    owners: dict[bytes, str] = {}
    for workspace, secret in settings.webhook_secret_by_workspace.items():
        other = owners.setdefault(_key_in(secret.get_secret_value(), workspace), workspace)
        if other != workspace:
            raise Invalid(f"The workspaces '{other}' and '{workspace}' have one webhook secret. Give each its own.")
    return {workspace: Webhook(key) for key, workspace in owners.items()}


@contextlib.asynccontextmanager
async def sending_webhooks(services: Services, run_id: int | None = None) -> AsyncIterator[None]:
    """For all runs, or for one. In that case no other worker may follow, so what is due is tried before leaving."""
    signers = signers_of(services.settings)
    if not signers:
        yield
        return
    sender = _Sender(services, signers, run_id)
    try:
        async with repeating(sender.open_lanes, services.settings.poll_seconds):
            yield
        if run_id is not None:
            await sender.finish()
    finally:
        await sender.close()


class _Sender:
    def __init__(self, services: Services, signers: dict[str, Webhook], run_id: int | None) -> None:
        self._db, self._settings, self._signers, self._run_id = services.db, services.settings, signers, run_id
        self._lanes: dict[asyncio.Task[None], str] = {}

    async def open_lanes(self) -> None:
        for receiver, due in (await self._db.read(outbox.due, self._run_id)).items():
            for _ in range(min(due, LANES - list(self._lanes.values()).count(receiver))):
                lane = asyncio.create_task(attempt(lambda receiver=receiver: self._drain(receiver)))
                self._lanes[lane] = receiver
                lane.add_done_callback(self._lanes.pop)

    async def finish(self) -> None:
        await attempt(self.open_lanes)
        if self._lanes:
            await asyncio.wait(self._lanes, timeout=DEADLINE_SECONDS)

    async def close(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        await asyncio.gather(*self._lanes, return_exceptions=True)

    async def _drain(self, receiver: str) -> None:
        while webhook := await self._db.read(outbox.claim, receiver, self._run_id, 2 * DEADLINE_SECONDS):
            failed, tries = await self._send(webhook), webhook["tries"]
            cause = failed and failed.cause
            if failed is None or cause == GONE or tries >= TRIES:
                outcome = "dropped" if cause else "delivered"
                await self._db.read(outbox.remove, webhook["id"])
            else:
                outcome, wait = "failed", backoff(10 * self._settings.backoff_seconds, tries - 1, LONGEST_WAIT)
                await self._db.read(outbox.postpone, webhook["id"], max(wait, failed.retry_after or 0))
            telemetry.WEBHOOKS.labels(outcome).inc()
            if cause:  # not the whole URL, whose path is often a secret
                log.warning(
                    f"webhook_{outcome}", thread_id=webhook["thread_id"], receiver=receiver, tries=tries, cause=cause
                )

    async def _send(self, webhook: outbox.DueWebhook) -> _Undelivered | None:
        signer = self._signers.get(webhook["workspace"])
        if signer is None:
            return _Undelivered("its workspace has no webhook secret")
        webhook_id, now, body = f"msg_{webhook['id'].hex}", datetime.now(UTC), webhook["body"].encode()
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(webhook_id, now, body),
        }
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                answer = await outbound.request(
                    "POST",
                    webhook["url"],
                    self._settings,
                    headers=headers,
                    body=body,
                    max_bytes=0,
                    follows_redirects=False,
                )
        except TimeoutError:
            return _Undelivered("timeout")
        except Failure as failure:
            return _Undelivered(failure.code)
        return None if 200 <= answer.status < 300 else _Undelivered(f"status {answer.status}", answer.retry_after)
