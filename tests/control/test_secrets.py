"""Who may use a credential, and what becomes of a secret that is written into a header."""

import json

import pytest

from perdure.core.spec.errors import Invalid
from perdure.core.spec.job import Grant
from perdure.core.spec.secret_headers import HIDDEN, hide_secrets, restore_secrets
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import NotDone
from perdure.core.tools.invocation import check_credential
from support.acting import replans, send, sending, the_question
from support.jobs import granted, job
from support.outside import Outside, call_tool

SECRET = "Bearer written-into-the-job"


def crm(**more):
    return {"crm": {"secret": "a-secret-of-the-crm", "hosts": ["127.0.0.1"]} | more}


def with_header(outside, value=SECRET):
    step = send(outside)
    step["args"]["headers"] = {"authoriZation": value, "Accept": "text/plain"}
    return step


def headers_sent(outside):
    return [{name.lower(): value for name, value in each.headers.items()}["authorization"] for each in outside.actions]


async def assert_hidden_everywhere(api):
    views = ["", "/calls", "/actions", "/approvals", "/plans", "/history", "/items", "/notes"]
    paths = [f"/v1/runs/job{view}" for view in views] + ["/v1/runs", "/v1/approvals", "/v1/schedules"]
    paths += ["/langgraph/threads/job", "/langgraph/threads/job/state"]
    shown = {path: await api.ok("GET", path) for path in paths}
    shown["history"] = await api.ok("POST", "/langgraph/threads/job/history", {})
    assert [path for path, body in shown.items() if SECRET in json.dumps(body)] == []


async def test_a_credential_is_refused_to_a_workspace_that_it_does_not_list(launch, outside):
    api = await launch(credentials=crm(workspaces=["sales"]))
    refused = await api.http.post("/v1/runs", json=sending(outside, credential="crm"))
    assert refused.status_code == 422 and "'default' may not use the credential 'crm'" in refused.json()["detail"]


async def test_and_also_when_it_is_used(launch, outside):
    api = await launch(worker=False, credentials=crm(workspaces=["default"]))
    await api.start(sending(outside, credential="crm"))
    await launch(credentials=crm(workspaces=[]))
    await api.until(lambda run: run["ended_at"])
    assert [item["error"]["code"] for item in await api.list("items")] == ["credential_not_allowed"]
    assert outside.received == []


def test_the_workspaces_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("PERDURE_CREDENTIALS__CRM__WORKSPACES", "sales, legal")
    assert Settings(credentials=crm()).credentials["crm"].workspaces == ["sales", "legal"]


async def test_a_secret_header_is_sent_but_never_shown_and_an_edit_keeps_it(api, outside):
    whole = job(1, with_header(outside), tools=granted("always"), approve_plan=True)
    await api.ok("POST", "/v1/schedules", {"name": "yearly", "cron": "@yearly", "job": whole | {"thread_id": None}})
    await api.start(whole)
    plan = await the_question(api, "plan")
    await assert_hidden_everywhere(api)
    plan["request"]["plan"]["steps"][0]["action"] = "Report it now."
    await api.decide(plan, "edit", args=plan["request"]["plan"])

    action = await the_question(api, "tool")
    await assert_hidden_everywhere(api)
    args = action["request"]["args"]
    assert args["headers"] == {"authoriZation": HIDDEN, "Accept": "text/plain"}
    async with Outside() as other:
        elsewhere = {"decision": "edit", "args": args | {"url": f"{other.url}/hook"}}
        refused = await api.http.post(f"/v1/runs/job/approvals/{action['id']}", json=elsewhere)
    assert refused.status_code == 422 and "same server" in refused.json()["detail"]
    for _ in range(2):
        await api.decide(action, "edit", args=args | {"json": {"key": "edited"}})

    run = await api.rests("succeeded")
    assert (headers_sent(outside), outside.actions[0].body) == ([SECRET], {"key": "edited"})
    assert [notice["code"] for notice in run["notices"]] == ["secret_header"]
    await assert_hidden_everywhere(api)


async def test_a_fork_may_send_the_shown_plan_back_and_a_new_job_may_not(api, outside):
    shown = (await api.finish(job(1, with_header(outside), tools=granted())))["plan"]
    await api.control("fork", {"thread_id": "fork", "plan": shown, "inputs": job(2)["inputs"]})
    await api.rests("succeeded", "fork")
    assert headers_sent(outside) == [SECRET, SECRET]

    refused = await api.http.post("/v1/runs", json=job(1, plan=shown, tools=granted(), thread_id="new"))
    assert refused.status_code == 422 and HIDDEN in refused.json()["detail"]


async def test_a_header_that_a_model_wrote_is_hidden_too(api, outside):
    args = {"method": "POST", "url": f"{outside.url}/hook", "headers": {"Authorization": SECRET}}
    outside.script = lambda _: call_tool("http_request", **args)
    agent = {"id": "agent", "action": "Report.", "strategy": "react", "tools": ["http_request"], "max_attempts": 1}
    await api.start(job(1, agent, tools=granted("always")))
    await the_question(api, "tool")
    assert [notice["code"] for notice in (await api.run())["notices"]] == ["secret_header"]
    assert HIDDEN in json.dumps(await api.list("calls"))
    await assert_hidden_everywhere(api)


@pytest.mark.parametrize("name", ["Proxy-Authorization", "COOKIE", "x-api-key", "apikey", "X-Auth-Token"])
def test_other_secret_headers_are_hidden(name):
    assert hide_secrets({"headers": {name: "s3cret"}}) == {"headers": {name: HIDDEN}}
    assert "s3cret" not in hide_secrets(
        f"```json\n{json.dumps({'args': json.dumps({'headers': {name: 's3cret'}})})}```"
    )


@pytest.mark.parametrize(
    "harmless",
    [
        {"json": {"cookie": "ginger", "authorization": "PO 17"}},
        {"headers": {"Authorization": "Bearer {{ steps.login.token }}", "X-Page-Token": "2", "Author": "me"}},
        "Mind the {headers} here.",
    ],
)
def test_what_is_no_secret_stays(harmless):
    assert hide_secrets(harmless) == harmless


def test_each_step_gets_its_own_secret_back():
    steps = [{"id": name, "args": {"url": "https://crm.example/", "headers": {"Cookie": name}}} for name in "ab"]
    assert restore_secrets(hide_secrets(steps[::-1]), steps) == steps[::-1]
    with pytest.raises(Invalid):
        restore_secrets(hide_secrets([steps[0] | {"id": "c"}]), steps)


def test_a_credential_that_lists_no_workspace_serves_only_the_default_one():
    settings, grant = Settings(credentials=crm()), Grant(credential="crm")
    check_credential(settings, grant, "default")
    with pytest.raises(NotDone, match="'interns' may not use"):
        check_credential(settings, grant, "interns")


async def test_a_model_that_replans_is_not_shown_a_secret_header_and_its_step_keeps_it(api, outside):
    outside.script = replans(with_header(outside, HIDDEN) | {"action": "Report it now."})
    await api.finish(job(1, with_header(outside), tools=granted("always")), "waiting")
    await api.control("replan", {"instruction": "Reword it."})
    await api.until(lambda run: run["plan"]["steps"][0]["action"] == "Report it now." and run["status"] == "waiting")
    await api.decide(await the_question(api, "tool"), "approve")
    await api.rests("succeeded")
    assert headers_sent(outside) == [SECRET]
    assert any(HIDDEN in asked.text for asked in outside.asked)
    assert not any(SECRET in asked.text for asked in outside.asked)


async def test_your_own_tools_and_steps_serve_only_the_workspaces_that_list_them(launch, tmp_path):
    source = tmp_path / "payroll.py"
    source.write_text(
        "from perdure.sdk import step, tool\n"
        "@tool(reads=True)\ndef salary() -> int:\n    'Give it.'\n    return 1\n"
        "@step\ndef bonus() -> int:\n    'Give it.'\n    return 2\n"
    )
    by_tool = {"id": "tool", "action": "Read.", "strategy": "tool", "tool": "salary", "on_failure": "continue"}
    by_code = {"id": "code", "action": "Read.", "strategy": "code", "code": "bonus", "on_failure": "continue"}
    both = job(0, by_tool, by_code, tools={"salary": {}})
    api = await launch(
        worker=False, tools=[f"{source}:salary", f"{source}:bonus"], workspace_tools={"hr": [str(source)]}
    )
    assert api.services.toolbox.tools["salary"].workspaces == api.services.toolbox.code["bonus"].workspaces
    assert api.services.toolbox.tools["salary"].workspaces == ("default", "hr")
    await api.start(both)

    api = await launch(workspace_tools={"hr": [str(source)]})
    for refused, cause in ((job(0, by_tool, tools={"salary": {}}), "unknown tool"), (job(0, by_code), "unknown code")):
        assert cause in (await api.http.post("/v1/runs", json=refused | {"thread_id": "new"})).json()["detail"]
    await api.rests("partial")
    assert [item["error"]["code"] for item in await api.list("items")] == ["tool_not_allowed"] * 2
