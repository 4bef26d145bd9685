"""Jobs that act on the outside world, and a model that replans them."""

from .jobs import granted, job, post


def send(outside, **more):
    """A step that sends one action for each note, and needs no model."""
    args = {"method": "POST", "url": f"{outside.url}/hook", "json": {"key": "{{ key }}"}}
    return post(outside, for_each="notes", args=args) | more


def sending(outside, count=1, step=None, **grant):
    return job(count, send(outside, **step or {}), tools=granted(**grant))


def keys_sent(outside):
    return sorted(action.body["key"] for action in outside.actions)


def replans(*steps, remove=()):
    """A script whose replan is this change."""
    return lambda asked: {"reason": "As asked.", "steps": steps, "remove": remove} if "remove" in asked.wants else None


async def the_question(api, kind, thread="job"):
    """The one approval that the run comes to wait for."""
    await api.rests("waiting", thread)
    (approval,) = await api.pending(thread)
    assert approval["kind"] == kind, approval
    return approval


async def statuses(api, step, thread="job"):
    return [item["status"] for item in await api.list("items", thread, step=step)]


async def correct(api, key, about):
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": key, "output": {"about": about}})
