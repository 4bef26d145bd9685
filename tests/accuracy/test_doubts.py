from support.outside import http_error
from support.tickets import judge, tickets_job, wrong_about


async def test_labels_that_differ_from_their_like_rows_come_first(api, outside):
    outside.script = wrong_about(7, 20, 33)
    await api.finish(tickets_job(45))

    first = await api.ok("GET", "/v1/runs/job/items", params={"order": "doubt", "limit": 3, "count": True})

    assert {item["key"] for item in first["data"]} == {"t7", "t20", "t33"} and first["total"] == 45
    doubt = next(item["doubt"] for item in first["data"] if item["key"] == "t7")
    assert doubt["field"] == "topic" and doubt["reason"].endswith("like rows have another value, mostly “delivery”")
    await judge(api, ["t7", "t20", "t33"])
    rest = await api.list("items", order="doubt", after=first["next"])
    assert len({item["key"] for item in [*first["data"], *rest]}) == len(rest) + 3 == 45
    assert {item["key"] for item in (await api.list("items", order="doubt"))[-3:]} == {"t7", "t20", "t33"}
    assert len(await api.list("items", order="doubt", field="topic", value="login")) == 15
    assert len(outside.asked) == 45


async def test_extracted_values_are_doubted_by_their_own_signs(api, outside):
    def rent(number):
        return 950_000 if number == 3 else 900 + number

    def script(asked):
        number = asked.number
        if number == 9:
            return http_error(400, "No.", code="content_filter")
        value, quote = (None, None) if number in (5, 6) else (rent(number), f"rent is {rent(number + (number == 7))}")
        return {"rent": {"value": value, "quote": quote}}

    outside.script = script
    texts = {
        n: f"Lease #{n}#. " + ("Nothing is owed." if n == 6 else f"The monthly rent is {rent(n)}.") for n in range(16)
    }
    files = [await api.upload(f"{n}.txt", text.encode()) for n, text in texts.items()]
    fields = [{"name": "rent", "type": "integer", "description": "Monthly rent"}]
    step = {"id": "read", "action": "Read.", "for_each": "leases", "fields": fields, "evidence": True}
    steps = [step | {"on_failure": "continue"}]
    await api.finish(
        {"thread_id": "job", "goal": "Read.", "inputs": {"leases": {"files": files}}, "plan": {"steps": steps}},
        "partial",
    )

    doubted = [
        (item["key"], item["doubt"]["reason"]) for item in await api.list("items", order="doubt") if item["doubt"]
    ]

    assert doubted == [
        ("9.txt", "it has failed"),
        ("7.txt", "its quote does not prove it"),
        ("5.txt", "empty, though the text has its words"),
        ("3.txt", "far larger than in most rows"),
    ]
