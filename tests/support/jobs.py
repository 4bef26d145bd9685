"""Small jobs that tests vary."""

from .outside import note

EXTRACT = {
    "id": "extract",
    "action": "Say what the note is about.",
    "for_each": "notes",
    "fields": [{"name": "about", "type": "string"}],
    "on_failure": "continue",
}
SIZED = EXTRACT | {"fields": [*EXTRACT["fields"], {"name": "size", "type": "integer"}]}
TAG = {"id": "tag", "action": "Tag it.", "for_each": "extract", "fields": [{"name": "tag"}], "on_failure": "continue"}
LEASE = {
    "id": "extract",
    "action": "Extract the tenant and the rent.",
    "for_each": "leases",
    "fields": [{"name": "tenant", "type": "string"}, {"name": "rent", "type": "integer"}],
    "evidence": True,
}
SAVE = {
    "id": "save",
    "action": "Save the table.",
    "strategy": "tool",
    "tool": "write_table",
    "args": {"source": "extract", "name": "notes.csv"},
}


def post(outside, **more):
    """A step that sends one action for each extracted item."""
    args = {"method": "POST", "url": f"{outside.url}/hook", "json": {"key": "{{ key }}", "about": "{{ item.about }}"}}
    step = {"id": "post", "action": "Report it.", "for_each": "extract", "strategy": "tool", "tool": "http_request"}
    return step | {"args": args, "on_failure": "continue"} | more


def granted(approval="never", **more):
    return {"http_request": {"approval": approval, **more}}


def job(count, *steps, **more):
    """A job over `count` notes. `plan=None` leaves the plan to the planner."""
    inputs = {"notes": {"items": [note(number) for number in range(count)]}}
    whole = {"thread_id": "job", "goal": "Tabulate the notes.", "inputs": inputs, "plan": {"steps": steps or [EXTRACT]}}
    return whole | more
