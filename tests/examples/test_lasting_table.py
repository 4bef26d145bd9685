"""One fictional data room, from a bare goal to its third night, by the commands and the API alone."""

import csv
import json
import re
from collections import Counter

from ruamel.yaml import YAML

from support.api import eventually
from support.outside import never
from support.readings import careful_reading
from support.site import sql
from support.sources import sqlite_file

GOAL = "Tabulate each paper's lease number, and whether it is a lease, an amendment or an invoice."
KINDS = ["lease", "amendment", "invoice"]
COLUMNS = [
    {"name": "lease", "description": "The lease's number", "type": "string", "kind": "stated", "choices": []},
    {"name": "kind", "description": "What the paper is", "type": "string", "kind": "judged", "choices": KINDS},
]
BETTER = "Fill in the fields. A side letter is an amendment."
DEAREST = "select key, rent from terms order by rent desc limit 1"
MORE_STEPS = """
- {id: terms, action: Give the terms as amended., strategy: reduce, over: extract, by: item.lease, evidence: true,
   fields: [{name: tenant}, {name: rent, type: integer}]}
- id: bills
  action: List every line of the invoice.
  for_each: extract
  where: item.kind == 'invoice'
  evidence: true
  fields:
    - {name: total, type: number}
    - {name: lines, type: list, fields: [{name: item}, {name: amount, type: number}], adds_up: {amount: total}}
- {id: pair, action: Find this tenant among the customers., strategy: match, for_each: terms, against: customers,
   show: [item.tenant], show_against: [item.name], compare: [item.tenant or item.name]}
- id: sums
  action: Add up.
  strategy: tool
  tool: query
  args:
    sql: |
      SELECT (SELECT sum(rent) FROM terms) AS rent, (SELECT sum(amount) FROM bills.lines) AS billed,
             (SELECT count(match) FROM pair) AS known
- {id: sign_off, action: Wait for the sign-off., strategy: tool, tool: wait, args: {signal: signed}, depends_on: [sums]}
- {id: report, action: Send the report., strategy: tool, tool: http_request, depends_on: [sign_off],
   args: {method: POST, url: RECEIVER, json: "{{ steps.sums.rows[0] }}"}}
"""
TENANTS = ["Alder Bakery", "Birch Cycles", "Cedar Books", "Damson Films", "Elm Pottery", "Fir Optics", "Gorse Tea"]


def lease(n):
    return f"Lease L-{n}. The tenant is {TENANTS[n - 1]}. The rent is {100 * n} a month. Signed in Leeds."


def side_letter(n):
    return f"Side letter to Lease L-{n}. From now on the rent is {100 * n + 5} a month. Signed in York."


def invoice(n):
    return f"Invoice for Lease L-{n}. Signed in Hull.\n\nHeating    30.00\nCleaning    12.00\n\nTotal    42.00\n"


def said(pattern, text, kind=str):
    found = [*re.finditer(pattern, text)]
    return {"value": kind(found[-1][1]), "quote": found[-1][0]} if found else None


def model(asked):
    """It takes a side letter for a lease, until an example or the wording tells it better."""
    text = asked.own_text
    if reading := careful_reading(asked):
        return reading
    if "form" in asked.wants:
        brief = {"deliverable": "A table.", "success_criteria": [], "constraints": [], "clear": True, "question": ""}
        return brief | {"form": "table", "columns": COLUMNS, "format": "csv"}
    if "sql" in asked.wants:
        return {"sql": DEAREST, "sources": [{"table": "terms", "where": "rent >= 700"}], "missing": None}
    if "answer" in asked.wants:
        return {"answer": "{1.key} pays most: {1.rent}."}
    if "match" in asked.wants:
        tenant = next(name for name in TENANTS if name in text.split("Candidate")[0])
        found = re.search(rf'Candidate "(\d+)"[^\n]*\n?[^\n]*{tenant.upper()}', text)
        return {"match": found and found[1]}
    knows = BETTER in text or any(values.get("kind") == "amendment" for _, values in asked.examples)
    rows = re.finditer(r"(Heating|Cleaning) +([\d.]+)", text)
    cells = {
        "lease": said(r"Lease (L-\d+)", text),
        "kind": "invoice" if "Invoice for" in text else "amendment" if knows and "Side letter" in text else "lease",
        "signed_in": said(r"Signed in (\w+)", text),
        "tenant": said(r"The tenant is ([\w ]+)", text),
        "rent": said(r"rent is (\d+)", text, int),
        "total": said(r"Total +([\d.]+)", text, float),
        "lines": [{"value": {"item": row[1], "amount": float(row[2])}, "quote": row[0]} for row in rows],
    }
    return {name: cells[name] for name in asked.wants}


def papers(folder, **numbers):
    folder.mkdir()
    for order, write in enumerate([lease, side_letter, invoice]):
        for n in numbers[write.__name__]:
            (folder / f"{n}-{order}-{write.__name__}.txt").write_text(write(n))


async def test_a_data_room_from_a_bare_goal_to_its_third_night(processes, outside, database, tmp_path):
    crm = sqlite_file(tmp_path / "crm.db")
    crm.sql("CREATE TABLE customers (id int, name text)")
    crm.sql("INSERT INTO customers VALUES (1, 'ALDER BAKERY LTD'), (2, 'BIRCH CYCLES LTD'), (3, 'Yew Tools')")
    processes.settings |= {"connections__crm__url": crm.url}
    papers(tmp_path / "room", lease=[1, 2, 3], side_letter=[1, 2], invoice=[1])
    papers(tmp_path / "late", lease=[4, 5, 6, 7], side_letter=[4, 5], invoice=[4, 5, 6, 7])

    remote = []

    async def perdure(command, *arguments, expect=0):
        """Through the server once there is one, which spares each command an application of its own."""
        ended = await processes.command(command, *arguments, *([] if command == "run" else remote), expect=expect)
        return ended.stdout + ended.stderr

    def paid_for(field):
        return sum(field in asked.wants and not careful_reading(asked) for asked in outside.answered)

    # A bare goal, and a kill.
    first = ("run", GOAL, "room", "--thread-id", "room")
    outside.script = lambda asked: never() if "L-2" in asked.text and "lease" in asked.wants else model(asked)
    killed = processes.spawn(*first)
    await eventually(lambda: len(sql(database, "SELECT 1 FROM items WHERE status = 'succeeded'")) == 4)
    await killed.kill()
    sql(database, "UPDATE procrastinate_workers SET last_heartbeat = '-infinity'")
    outside.script = model
    assert "Continuing room" in await perdure(*first)
    assert (paid_for("form"), paid_for("lease")) == (1, 6)

    # Two reviewers, of whom the second has not seen the first one's correction.
    keys = {}
    for name, role in {"ann": "reviewer", "bob": "reviewer", "eve": "operator"}.items():
        keys[name] = {"x-api-key": (await processes.command("keys", "create", name, "--role", role)).stdout.strip()}
    api = await processes.serve()
    api.http.headers.update(keys["eve"])
    remote += ["--url", api.url, "--key", keys["eve"]["x-api-key"]]
    cell = {"step": "extract", "key": "1-1-side_letter.txt", "was": {"kind": "lease"}}
    await api.ok("PATCH", "/v1/runs/room/items", cell | {"cells": {"kind": "amendment"}}, headers=keys["ann"])
    late = await api.http.patch("/v1/runs/room/items", json=cell | {"cells": {"kind": "invoice"}}, headers=keys["bob"])
    assert late.status_code == 409 and "ann" in late.json()["detail"]
    await api.rests("succeeded", "room")

    # The correction teaches.
    assert "Nothing was asked" in await perdure("reask", "room")
    assert "Asking again" in await perdure("reask", "room", "--yes")
    await api.rests("succeeded", "room")
    assert (await api.outputs("extract", "room"))["2-1-side_letter.txt"]["kind"] == "amendment"

    # One more column, in the job as it stands, and ten more files.
    async def change_the_job(change, expect=0):
        job = YAML(typ="safe").load((await processes.command("job", "room", *remote)).stdout)
        change(job)
        (tmp_path / "job.yaml").write_text(json.dumps(job))
        await perdure("run", "job.yaml", expect=expect)

    def add_column(job):
        extract = job["plan"]["steps"][0]
        extract["fields"].append({"name": "signed_in", "evidence": True})
        extract["learn"] = False

    before = paid_for("lease")
    await change_the_job(add_column)
    assert (paid_for("lease"), paid_for("signed_in")) == (before, 6)
    assert "at most 10 items" in await perdure("edit", "room", "--add", "late", "--dry-run")
    await perdure("edit", "room", "--add", "late")
    await api.rests("succeeded", "room")
    assert (paid_for("lease"), paid_for("signed_in")) == (before + 10, 16)

    # An audit from a file, a better wording tried on its sample, and the audit again.
    assert "still to judge" in await perdure("audit", "room", "--save", "sample.csv")
    sample = list(csv.DictReader((tmp_path / "sample.csv").read_text("utf-8-sig").splitlines()))
    with (tmp_path / "sample.csv").open("w") as file:
        filled = csv.DictWriter(file, sample[0])
        filled.writeheader()
        filled.writerows(row | {"kind": "amendment"} if "side_letter" in row["key"] else row for row in sample)
    assert "kind: 81% right" in await perdure("audit", "room", "--gold", "sample.csv")
    tried = await perdure("try", "room", "--action", BETTER)
    assert "It mends 3 and breaks 0. By the audit's sample that is 100%, against 81%." in tried
    assert (await api.outputs("extract", "room"))["4-1-side_letter.txt"]["kind"] == "lease"
    before = paid_for("kind")
    await perdure(*re.search(r"perdure (adopt .*)", tried)[1].split())
    await api.rests("succeeded", "room")
    kinds = Counter(row["kind"] for row in (await api.outputs("extract", "room")).values())
    assert kinds == {"lease": 7, "amendment": 4, "invoice": 5} and paid_for("kind") == before
    assert "To draw a new sample" in await perdure("audit", "room")

    # Leases as amended, invoice lines, a match against the database, and a report that waits for a sign-off.
    def add_steps(job):
        job["inputs"]["customers"] = {"connection": "crm", "sql": "SELECT * FROM customers", "key": "id"}
        job["tools"] = {"http_request": {"approval": "never"}}
        job["plan"]["steps"] += YAML(typ="safe").load(MORE_STEPS.replace("RECEIVER", f"{outside.url}/reports"))

    await change_the_job(add_steps, expect=4)
    answer = await perdure("ask", "room", "Which lease pays most?")
    assert "L-7 pays most: 700." in answer and '"rent is 700" (7-0-lease.txt)' in answer
    assert "[]: list or object" in next(asked.text for asked in outside.asked if "sql" in asked.wants)

    async def sign_off():
        reports = len(outside.actions)
        assert (await api.rests("waiting", "room"))["reason"]["code"] == "signal" and len(outside.actions) == reports
        await api.control("signals", {"name": "signed"}, "room")
        await api.rests("succeeded", "room")

    await sign_off()
    await perdure("schedules", "refresh", "nightly", "room", "--cron", "0 3 29 2 *")
    for number in (3, 4, 5):
        crm.sql(f"INSERT INTO customers VALUES ({number + 1}, '{TENANTS[number - 1].upper()} LTD')")
        await perdure("schedules", "start", "nightly")
        await sign_off()
    assert [each.body for each in outside.actions] == [{"rent": 2820, "billed": 210, "known": n} for n in (2, 3, 4, 5)]
    assert (paid_for("rent"), paid_for("total"), paid_for("kind")) == (7, 5, before)
    [corrected] = await api.list("items", "room", step="extract", state="corrected")
    assert corrected["cells"]["kind"]["by"] == "ann"
    assert (await perdure("history", "room")).count(" night ") == 3
