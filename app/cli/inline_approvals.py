"""Approvals, asked inline at a terminal."""

import asyncio
import json
import sys

from ...core.control.access import LOCAL
from ...core.control.decisions import Decision, decide, decisions_for
from ...core.services import Services
from ...core.spec.errors import Refusal
from ...core.spec.job import parse
from ...core.spec.jsons import Row
from ...core.spec.secret_headers import hide_secrets
from ...core.store import approvals, runs
from ...core.store.records import ApprovalRecord
from .common import say

_TITLES = {
    "tool": "May this be done?",
    "in_doubt": "This was begun, and its outcome is unknown. Did it happen?",
    "plan": "May this plan go ahead?",
    "pilot": "These are the first results. Go on with the rest?",
    "question": "A question:",
}


async def _line(prompt: str) -> str:
    """Without a thread, so that Ctrl-C can break into it."""
    print(prompt, end="", file=sys.stderr, flush=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()


async def _choice(approval: ApprovalRecord, others: int) -> str:
    """The option of which the person types enough to tell it apart."""
    options = [*decisions_for(approval), *(["json"] if approval.from_code else []), "later"]
    options += ["all"] if others and approval.kind == "tool" else []
    hint = f" (all: approve this and {others} more of its step)" if "all" in options else ""
    while True:
        typed = (await _line(f"{' / '.join(options)}{hint}: ")).lower()
        matches = [option for option in options if typed and option.startswith(typed)]
        if len(matches) == 1:
            return matches[0]


async def _decision(choice: str) -> Row:
    match choice:
        case "all":
            return {"decision": "approve"}
        case "answer":
            return {"decision": "answer", "answer": await _line("Your answer: ")}
        case "json":
            return {"decision": "answer", "data": json.loads(await _line("Your answer, as one line of JSON: "))}
        case "edit":
            return {"decision": "edit", "args": json.loads(await _line("The whole replacement, as one line of JSON: "))}
    return {"decision": choice}


async def ask_next(services: Services, run_id: int) -> bool:
    """Ask about the oldest pending approval. False if the person leaves it for later."""
    pending = await services.db.read(approvals.page, LOCAL.workspace, run_id, "pending", 0, 10_000)
    if not pending:
        return True
    first = pending[0]
    alike = [each.id for each in pending if (each.kind, each.step) == (first.kind, first.step)]
    place = " ".join(filter(None, [first.step, first.key]))
    say(f"\n{_TITLES[first.kind]} {place}\n{json.dumps(hide_secrets(first.request), indent=2, ensure_ascii=False)}")
    try:
        choice = await _choice(first, len(alike) - 1)
        if choice == "later":
            return False
        decision = parse(Decision, await _decision(choice))
        async with services.db.transaction() as conn:
            run = await runs.get(conn, run_id, lock=True)
            await decide(conn, services, run, LOCAL, alike if choice == "all" else [first.id], decision)
    except EOFError:
        return False
    except (Refusal, ValueError) as error:
        say(f"Nothing was decided: {error}")
    return True
