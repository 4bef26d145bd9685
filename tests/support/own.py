"""Jobs whose step is a user's own code."""

from .jobs import granted, job


def coded(outside, code, count=1, approval="unattended", args=None, step=None, **more):
    given = {"text": "{{ item.text }}", "url": f"{outside.url}/hook"} if args is None else args
    own = {"id": "own", "action": "Do it.", "for_each": "notes", "strategy": "code", "code": code, "args": given}
    own |= {"tools": ["http_request", "wait"], "on_failure": "continue"} | (step or {})
    return job(count, own, tools=granted(approval), **more)


def numbered(outside):
    """A script by which no two replies are equal."""
    return lambda asked: f"r{next(n for n, each in enumerate(outside.asked) if each is asked)}"


async def answer_all(api, thread="job", **answer):
    await api.rests("waiting", thread)
    pending = await api.pending(thread)
    decision = {"decision": "answer"} | (answer or {"answer": "yes"})
    await api.control("approvals", {"ids": [each["id"] for each in pending]} | decision, thread)
    return pending


def keyless(*numbers):
    """Notes that are keyed by their places."""
    return {"inputs": {"notes": {"items": [{"text": f"Note #{number}#."} for number in numbers]}}}
