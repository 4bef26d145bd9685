"""Every route, for every kind of caller. The routes are found from the app, so a new one is walked too."""

import re

import pytest

from perdure.core.runs.memory import remember
from perdure.core.store import keys, runs
from support.jobs import EXTRACT, SAVE, job
from support.papers import lines, pdf
from support.served import new_key

ROLES = ["viewer", "approver", "operator"]
OPEN = ["/health", "/ready"]
# A GET takes a viewer, and any other method an operator, except for these.
OF_UPLOADS = ["/v1/files/{file_id}/sheets"]
LESSER = {
    "/v1/runs/{thread_id}/signals": "approver",
    "/v1/runs/{thread_id}/approvals": "approver",
    "/v1/runs/{thread_id}/approvals/{approval_id}": "approver",
    "/langgraph/threads/{thread_id}/runs": "approver",
    "/langgraph/threads/{thread_id}/runs/wait": "approver",
    "/langgraph/threads/{thread_id}/runs/stream": "approver",
    "/v1/runs/{thread_id}/items": "reviewer",
    "/v1/runs/{thread_id}/corrections": "reviewer",
    "/v1/runs/{thread_id}/audits": "reviewer",
    "/v1/runs/{thread_id}/audits/{audit_id}/gold": "reviewer",
    "/v1/runs/{thread_id}/score": "viewer",
    "/v1/runs/{thread_id}/query": "viewer",
    "/v1/runs/{thread_id}/ask": "reviewer",
    "/langgraph/assistants/search": "viewer",
    "/langgraph/threads/search": "viewer",
    "/langgraph/threads/{thread_id}/history": "viewer",
    "/langgraph/threads/{thread_id}/state/checkpoint": "viewer",
}
# Valid bodies, so that a request gets as far as looking for what it names.
BODIES = {
    "replan_run": {"instruction": "Stop."},
    "correct_item": {"step": "extract", "key": "n0", "output": {"about": "flour"}},
    "take_corrections": {"source": "job"},
    "send_message": {"step": "extract", "text": "Hurry."},
    "give_audit_gold": {"rows": [{"key": "n0", "about": "flour"}]},
    "start_tryout": {"change": {"action": "Name its subject."}},
    "score_run": {"run": "job"},
    "query_tables": {"sql": "select * from extract"},
    "ask_tables": {"question": "How many notes?"},
    "send_signal": {"name": "paid"},
    "decide_one": {"decision": "approve"},
    "decide_many": {"ids": [1], "decision": "approve"},
    "query_state": {"checkpoint": {}},
    "update_state": {"as_node": "__end__"},
    **{f"{verb}_turn": {"assistant_id": "perdure"} for verb in ("create", "wait", "stream")},
}
OF_AN_ITEM = {"step": "extract", "key": "n0"}
QUERIES = {
    "get_boxes": {"step": "scan", "key": "scan.pdf", "start": 0, "end": 4},
    "list_entries": {"step": "list", "key": "n0", "field": "crates"},
    "get_page": {"path": "scan.pdf"},
    "get_held_files": {"input": "scans"},
    "get_diff": {"against": "job"},
}


def least_role(method, path):
    if method == "GET":
        return "operator" if path in OF_UPLOADS else "viewer"
    return LESSER.get(path, "operator")


def routes(api):
    """Reads first, while the run has ended and its streams close. Deletions last, so that the others find it."""
    paths = api.app.openapi()["paths"]
    found = [(method.upper(), path, each["operationId"]) for path in paths for method, each in paths[path].items()]
    guarded = [route for route in found if route[1] not in OPEN]
    return sorted(guarded, key=lambda route: (route[0] != "GET", route[0] == "DELETE"))


@pytest.fixture
async def send(api):
    """Calls a route about the default workspace's ended run, its schedule and its memory."""
    listing = EXTRACT | {"id": "list", "fields": [{"name": "crates", "type": "list"}]}
    whole, scan = (
        job(1, listing, EXTRACT | {"id": "scan", "for_each": "scans"}, EXTRACT, SAVE, approve_plan=True),
        await api.upload("scan.pdf", pdf(lines("Rent"))),
    )
    whole["inputs"]["scans"] = {"files": [scan]}
    await api.finish(whole, "waiting")
    approve = {"assistant_id": "perdure", "command": {"resume": {"type": "approve"}}}
    turn = await api.ok("POST", "/langgraph/threads/job/runs", approve)
    await api.rests("succeeded")
    await api.ok("PATCH", "/v1/runs/job/items", BODIES["correct_item"])
    await api.rests("succeeded")
    await api.services.db.write(remember, await api.services.db.read(runs.find, "default", "job"), "answer", "Yes.")
    await api.ok("POST", "/v1/schedules", {"name": "notes.csv", "cron": "0 0 1 1 *", "job": job(1, thread_id=None)})
    tryout = await api.control("tryouts", BODIES["start_tryout"])
    await api.rests("succeeded", tryout["id"])
    names = {
        "audit_id": (await api.control("audits"))["id"],
        "tryout_id": tryout["id"],
        "thread_id": "job",
        "run_id": turn["run_id"],
        "name": "notes.csv",
        "approval_id": 1,
        "file_id": scan,
        "assistant_id": "perdure",
        "checkpoint_id": (await api.list("history"))[0]["id"],
        "memory_id": (await api.ok("GET", "/v1/memories"))["data"][0]["id"],
    }

    def call(route, key=None, **headers):
        method, path, name = route
        query = QUERIES.get(name, OF_AN_ITEM)
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        return api.http.request(method, path.format(**names), json=BODIES.get(name, {}), params=query, headers=headers)

    return call


async def test_each_route_admits_its_role_and_operators(api, send):
    for role in ROLES:
        key = await new_key(api, role, role)
        for route in routes(api):
            least = least_role(*route[:2])
            status = (await send(route, key)).status_code
            if least != "viewer" and role not in (least, "operator"):
                assert status == 403, (role, route)
            elif least == "viewer":
                assert status == 200, (role, route)
            elif route[2] not in ("create_turn", "wait_turn", "stream_turn") or role == "operator":
                assert status not in (401, 403) and status < 500, (role, route)


async def test_no_route_answers_a_missing_wrong_or_revoked_key(api, send):
    key = await new_key(api, "ann")
    assert (await api.http.get("/v1/me", headers={"x-api-key": key})).json()["name"] == "ann"
    await api.services.db.write(keys.revoke, "ann", "default")
    for route in [*routes(api), ("GET", "/openapi.json", ""), ("GET", "/anything", "")]:
        assert [(await send(route, each)).status_code for each in (None, "pd_wrong", key)] == [401] * 3, route
    assert [(await api.http.get(path)).status_code for path in OPEN] == [200, 200]


async def test_another_workspace_finds_nothing(api, send):
    before, upload = await api.run(), await api.upload("a.txt", b"Note #1#.")
    outsider, owner = await new_key(api, "bob", workspace="other"), await new_key(api, "ann")
    for route in routes(api):
        response = await send(route, outsider)
        if re.search(r"\{(?!assistant_id)", route[1]):
            assert response.status_code == 404, route
        else:
            assert not re.search(r'"job"|notes\.csv|flour|"default"', response.text) or response.status_code == 422, (
                route
            )
    api.http.headers["x-api-key"] = outsider
    borrowing = await api.http.post("/v1/runs", json=job(0, inputs={"notes": {"files": [upload]}}))
    assert borrowing.json()["code"] == "unknown_file"
    await api.finish(job(2))
    await api.ok("DELETE", "/v1/runs/job")
    api.http.headers["x-api-key"] = owner
    assert await api.run() == before and await api.list("history")


async def test_without_keys_a_foreign_host_or_origin_is_refused_everywhere(api, send):
    for route in routes(api):
        for header in ({"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}):
            assert (await send(route, **header)).status_code == 403, (route, header)
    own = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
    assert (await api.http.get("/v1/runs", headers=own)).status_code == 200


async def test_a_decision_records_who_made_it(api):
    await api.finish(job(1, approve_plan=True), "waiting")
    api.http.headers["x-api-key"] = await new_key(api, "amy", "approver")
    await api.decide((await api.pending())[0], "approve", comment="Fine.")
    await api.rests("succeeded")
    (approval,) = await api.list("approvals")
    assert (approval["decided_by"], approval["comment"]) == ("amy", "Fine.")
    assert '"by":"amy"' in (await api.http.get("/v1/runs/job/events")).text


async def test_a_request_past_the_size_limit_gets_413_whether_or_not_it_declares_its_length(launch):
    api = await launch(worker=False, max_request_bytes=1000, limits={"max_file_bytes": 2000})

    async def chunks():
        for _ in range(11):
            yield b" " * 100

    refused = [
        await api.http.post("/v1/runs", json={"goal": "x" * 1000}),
        await api.http.post("/v1/runs", content=chunks(), headers={"content-type": "application/json"}),
        await api.http.post("/v1/files", files={"file": ("a.txt", b"x" * 2001)}),
        await api.http.post("/v1/files", files={"file": ("a.txt", b"x" * 100_000)}),
    ]
    assert [(each.status_code, each.json()["code"]) for each in refused] == [(413, "too_large")] * 4
    assert await api.upload("a.txt", b"x" * 2000)


async def test_a_key_past_its_rate_gets_429_and_other_keys_do_not(launch):
    api = await launch(worker=False, requests_per_minute=2)
    ann, bob = await new_key(api, "ann"), await new_key(api, "bob")
    answers = [await api.http.get("/v1/me", headers={"x-api-key": key}) for key in (ann, ann, ann, bob)]
    assert [each.status_code for each in answers] == [200, 200, 429, 200]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 30


async def test_serve_refuses_to_listen_beyond_loopback_without_a_key(processes):
    refused = await processes.command("serve", "--host", "0.0.0.0", "--port", 0, "--no-worker", expect=2)
    assert "perdure keys create" in refused.stderr
