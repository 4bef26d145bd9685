"""Evidence, long documents, batches and folds: nothing is cut, and no request outgrows the window."""

import re

import pytest

from support.jobs import EXTRACT, SAVE, job
from support.outside import Reply, http_error

WINDOW = 3000
LAW = EXTRACT | {"fields": [{"name": "law"}, {"name": "signed", "type": "date"}, {"name": "parties", "type": "list"}]}
CONTRACT = "A fictional deal of the parties Ash Ltd and Elm Inc,\nsigned on 3 March 2021. The laws of  Ohio govern it."
FILLER = "The goods travel by barge and are counted at the quay. "


def quoted(value, quote):
    return {"quote": quote, "value": value}


TRUE = {
    "law": quoted("Ohio", "the laws of Ohio"),
    "signed": quoted("2021-03-03", "3 March 2021"),
    "parties": [quoted("Ash Ltd", "Ash Ltd and"), quoted("Elm Inc", "Elm Inc, signed")],
}


@pytest.fixture
async def api(launch):
    return await launch(context_tokens=WINDOW)


async def read(api, text, *steps, status="succeeded"):
    await api.finish(job(0, *steps, inputs={"notes": {"files": [await api.upload("a.txt", text.encode())]}}), status)
    return (await api.list("items", step="extract"))[0]


async def test_each_value_carries_a_quote_found_in_the_document(api, outside):
    outside.script = lambda _: TRUE
    item = await read(api, CONTRACT, LAW | {"evidence": True}, SAVE | {"args": SAVE["args"] | {"quotes": True}})
    assert item["output"] == {"law": "Ohio", "signed": "2021-03-03", "parties": ["Ash Ltd", "Elm Inc"]}
    proof = item["evidence"]["law"]
    document = await api.ok("GET", "/v1/runs/job/document", params={"step": "extract", "key": "a.txt"})
    assert document["text"][proof["start"] : proof["end"]] == proof["quote"] == "The laws of  Ohio"
    assert "law_quote" in (table := await api.artifact("notes.csv")) and "3 March 2021" in table
    assert len(outside.asked) == 1


async def test_a_required_value_that_is_not_found_fails_its_item(api, outside):
    outside.script = lambda _: {"law": quoted(None, None)}
    step = LAW | {"evidence": True, "fields": [{"name": "law", "required": True}], "max_attempts": 1}
    item = await read(api, CONTRACT, step, status="partial")
    assert item["error"]["code"] == "wrong_shape" and "law: None" in item["error"]["message"]


def states(item):
    return {name: cell["state"] for name, cell in item["cells"].items()}


async def test_what_code_cannot_confirm_gets_one_second_reading_without_the_document(api, outside):
    first = {
        "law": quoted("Texas", "The laws of Ohio"),
        "signed": quoted("2021-03-04", "signed on 3 March 2021"),
        "parties": [TRUE["parties"][0], quoted("Oak plc", "with Oak plc")],
    }
    outside.script = lambda asked: first if "parties" in asked.wants else {"law": False, "signed": True}
    item = await read(api, CONTRACT + FILLER * 20 + "The far end.", LAW | {"evidence": True})
    assert item["output"] == {"law": None, "signed": "2021-03-04", "parties": ["Ash Ltd"]}
    assert item["cells"] == {
        "law": {"state": "unproven", "claimed": "Texas"},
        "signed": {"state": "inferred"},
        "parties": {"state": "unproven", "claimed": ["Ash Ltd", "Oak plc"]},
    }
    assert item["evidence"]["law"]["passage"]["quote"] == "The laws of  Ohio"
    _, second = outside.asked
    assert second.wants == {"law", "signed"} and "«signed on 3 March 2021»" in second.text
    assert "The far end" not in second.text


async def test_a_value_whose_quote_is_false_is_looked_up_and_read_again(api, outside):
    first = TRUE | {"signed": quoted("2021-03-03", "Made on March 3, 2021")}
    outside.script = lambda asked: first if "parties" in asked.wants else {"signed": True}
    item = await read(api, CONTRACT, LAW | {"evidence": True})
    assert states(item) == {"law": "proven", "signed": "inferred", "parties": "proven"}
    assert item["evidence"]["signed"]["quote"] == "3 March 2021"


async def test_evidence_is_set_by_field_and_a_no_needs_no_quote(api, outside):
    fields = [
        {"name": "law"},
        {"name": "gist", "evidence": False},
        {"name": "renews", "type": "boolean"},
        {"name": "fee"},
    ]
    answer = {"law": TRUE["law"], "gist": "A sale.", "renews": quoted(False, None), "fee": None}
    outside.script = lambda _: answer
    item = await read(api, CONTRACT, EXTRACT | {"fields": fields, "evidence": True})
    assert item["output"] == {"law": "Ohio", "gist": "A sale.", "renews": False, "fee": None}
    assert states(item) == {"law": "proven", "gist": "answered", "renews": "answered", "fee": "empty"}
    assert len(outside.asked) == 1


async def test_entries_are_the_same_only_at_the_same_place(api, outside):
    step = EXTRACT | {"fields": [{"name": "parts", "type": "list", "evidence": True}]}
    outside.script = lambda _: {"parts": [quoted("Valve", "Valve")] * 3 + [quoted("Hose", "Hose")] * 2}
    item = await read(api, "Valve\nHose\nValve", step)
    assert item["output"]["parts"] == ["Valve", "Valve", "Hose"]
    assert [proof["start"] for proof in item["evidence"]["parts"]] == [0, 11, 6]


def long_contract(clauses):
    return "\n\n".join(f"Clause #{number}#. {clauses.get(number, '')} {FILLER * 6}" for number in range(150))


def clauses_in(asked):
    return set(map(int, re.findall(r"#(\d+)#", asked.text)))


@pytest.mark.parametrize("evidence", [False, True])
async def test_a_long_document_is_read_whole_and_disagreement_is_settled_against_its_text(api, outside, evidence):
    clauses = {3: "An older deal fell under Utah law.", 90: "Ash Ltd signs.", 140: "Ohio law governs. Elm Inc signs."}

    def script(asked):
        if asked.wants == {"law"}:
            return {"law": "Ohio"}
        laws = [quoted(law, f"{law} law") for law in ("Utah", "Ohio") if f"{law} law" in asked.text]
        parties = [quoted(name, f"{name} signs") for name in ("Ash Ltd", "Elm Inc") if name in asked.text]
        return {"law": next(iter(laws), None), "signed": None, "parties": parties}

    outside.script = script
    item = await read(api, text := long_contract(clauses), LAW | {"evidence": evidence})
    assert item["output"] == {"law": "Ohio", "signed": None, "parties": ["Ash Ltd", "Elm Inc"]}
    assert set().union(*map(clauses_in, outside.asked[:-1])) == set(range(150))
    assert "An older deal fell under Utah law" in outside.asked[-1].text
    assert max(asked.size for asked in outside.asked) <= WINDOW
    if evidence:
        assert item["evidence"]["law"]["start"] == text.index("Ohio law")


@pytest.mark.parametrize(("each_place", "times"), [(True, 3), (False, 1)])
async def test_an_entry_that_recurs_in_parts_is_kept_as_often_as_its_list_wants(api, outside, each_place, times):
    def script(asked):
        if asked.wants == {"parties"}:
            return {"parties": each_place}
        passages = [each for each in ("Ash Ltd buys", "from Ash Ltd", "Ash Ltd signs") if each in asked.text]
        return {"law": None, "signed": None, "parties": [quoted("Ash Ltd", each) for each in passages]}

    outside.script = script
    item = await read(api, long_contract({3: "Ash Ltd buys from Ash Ltd.", 140: "Ash Ltd signs."}), LAW)
    assert item["output"]["parties"] == ["Ash Ltd"] * times


async def test_a_new_column_of_a_long_document_asks_each_part_for_that_column_alone(api, outside):
    outside.script = lambda asked: dict.fromkeys(asked.wants) | {"law": quoted("Ohio", "Ohio law")}
    await read(api, long_contract({140: "Ohio law governs."}), LAW | {"evidence": True})
    outside.asked.clear()
    outside.script = lambda _: {"fee": None}
    wider = LAW | {"evidence": True, "fields": [*LAW["fields"], {"name": "fee"}]}
    await api.control("fork", {"thread_id": "wider", "plan": {"steps": [wider]}})
    await api.rests("succeeded", "wider")
    assert len(outside.asked) > 1 and all(asked.wants == {"fee"} for asked in outside.asked)
    assert (await api.list("items", "wider"))[0]["cells"]["law"] == {"state": "proven"}


async def test_a_long_document_without_fields_is_folded(api, outside):
    item = await read(
        api, long_contract({}), {"id": "extract", "action": "Summarise {{ item.text }}", "for_each": "notes"}
    )
    assert item["output"] == {"text": "fine"}
    assert set().union(*map(clauses_in, outside.asked)) == set(range(150))
    assert max(asked.size for asked in outside.asked) <= WINDOW


async def test_a_window_that_turns_out_smaller_is_split_for_and_remembered(launch, outside):
    api = await launch(context_tokens=64_000)
    outside.script = lambda a: (
        http_error(400, "This model's maximum context length is 2000 tokens.") if a.size > 2000 else None
    )
    await read(api, long_contract({}), EXTRACT)
    assert set().union(*map(clauses_in, outside.answered)) == set(range(150))
    assert len(outside.asked) - len(outside.answered) == 1


async def test_a_batch_answers_for_many_and_each_item_stands_alone(api, outside):
    def script(asked):
        if "answers" not in asked.wants:
            return None
        answers = [
            {"item": n, "answer": {"about": f"answer {each}"}} for n, each in enumerate(sorted(clauses_in(asked)), 1)
        ]
        spoiled = {"answer 3": {"about": 3}, "answer 12": {"about": "x"}}
        return {
            "answers": [
                a | {"answer": spoiled.get(a["answer"]["about"], a["answer"])} for a in answers if a["item"] != 8
            ]
        }

    outside.script = script
    await api.finish(job(25, EXTRACT | {"batch": 10, "checks": ["output.about != 'x'"]}))
    assert await api.outputs("extract") == {f"n{n}": {"about": f"answer {n}"} for n in range(25)}
    assert sorted(asked.number for asked in outside.asked if "about" in asked.wants) == [3, 7, 12, 17]
    assert sum("answers" in asked.wants for asked in outside.asked) == 3


async def test_a_batch_whose_answer_is_cut_off_is_halved(api, outside):
    def script(asked):
        count = len(clauses_in(asked))
        answers = [{"item": number + 1, "answer": {"about": "x"}} for number in range(count)]
        return Reply('{"answers": [', "length") if count > 4 else {"answers": answers}

    outside.script = script
    await api.finish(job(8, EXTRACT | {"batch": 8}))
    assert [len(clauses_in(asked)) for asked in outside.asked] == [8, 4, 4]


async def test_reduce_folds_every_item_through_bounded_calls(api, outside):
    def count(asked):
        total = len(clauses_in(asked)) or sum(map(int, re.findall(r"tally (\d+)", asked.text)))
        return {"notes": f"tally {total} " + "word " * 200} if "notes" in asked.wants else {"total": total}

    outside.script = count
    step = {
        "id": "all",
        "action": "Count.",
        "strategy": "reduce",
        "over": "notes",
        "fields": [{"name": "total", "type": "integer"}],
    }
    assert (await api.finish(job(3000, step)))["result"] == {"total": 3000}
    assert max(asked.size for asked in outside.asked) <= WINDOW
    assert any("notes" in asked.wants and "tally" in asked.text for asked in outside.asked)
