import itertools

import pytest

from support.jobs import granted, job
from support.outside import Reply, call_tool

WINDOW = 4000


@pytest.fixture
async def api(launch):
    return await launch(context_tokens=WINDOW)


def agent(*tools, **more):
    step = {"id": "agent", "action": "Survey the quay.", "strategy": "react", "tools": tools or ["http_request"]}
    return job(3, step | {"on_failure": "continue", "max_attempts": 1} | more, tools=granted("unattended"))


def turns(*replies, otherwise=None):
    left = iter(replies)
    return lambda asked: next(left) if asked.tools else otherwise and otherwise(asked)


def looks(outside, count):
    """An agent that reads that many pages, each of some length."""
    outside.receiver = lambda received: {"page": received.path, "text": "A barge lies at the quay. " * 12}
    return [call_tool("http_request", url=f"{outside.url}/page/{number}") for number in range(count)]


DONE = call_tool("finish", text="Surveyed.")


def prompts(outside):
    return [asked for asked in outside.asked if asked.tools]


async def error_of(api, request):
    await api.finish(request, "partial")
    return (await api.list("items"))[0]["error"]


async def test_an_agent_uses_its_tools_and_answers(api, outside):
    outside.script = turns(call_tool("query", sql="select count(*) n from notes"), DONE)
    assert (await api.finish(agent("query")))["result"] == {"text": "Surveyed."}
    assert '{"rows":[{"n":3}]}' in outside.asked[1].text
    assert set(outside.asked[0].tools) == {"finish", "query", "recall", "give_up"}


async def test_a_tool_that_the_step_does_not_list_is_refused_whatever_a_page_says(api, outside):
    outside.script = turns(call_tool("http_request", method="POST", url=outside.url), DONE)
    await api.finish(agent("query"))
    assert "There is no tool 'http_request'" in outside.asked[1].text
    assert outside.received == []


async def test_no_tool_runs_on_cut_off_or_malformed_arguments(api, outside):
    def broken(arguments, finish):
        call = {"id": "c", "type": "function", "function": {"name": "http_request", "arguments": arguments}}
        return Reply(finish=finish, extra={"tool_calls": [call]})

    whole = f'{{"method": "POST", "url": "{outside.url}"}}'
    outside.script = turns(
        broken(whole, "length"), broken(whole[:-2], "tool_calls"), broken('{"url": 7}', "tool_calls"), DONE
    )
    run = await api.finish(agent())
    assert (outside.received, run["usage"]["calls"]) == ([], 4)


async def test_a_providers_own_fields_go_back_after_a_tool_call(api, outside):
    (look,) = looks(outside, 1)
    look.extra |= {"reasoning_content": "Let me look.", "reasoning_details": [{"signature": "abc"}]}
    outside.script = turns(look, DONE)
    await api.finish(agent())
    sent = outside.asked[1].body["messages"][2]
    assert (sent["reasoning_content"], sent["reasoning_details"]) == ("Let me look.", [{"signature": "abc"}])


async def test_an_action_is_not_repeated(api, outside):
    post = call_tool("http_request", method="POST", url=outside.url, json={"n": 1})
    outside.script = turns(post, post, DONE)
    run = await api.finish(agent())
    assert (len(outside.actions), run["result"]) == (1, None)
    assert "Not done again" in outside.asked[2].text


async def test_stopping_without_an_answer_is_a_failure(api, outside):
    outside.script = lambda _: "I think that covers it."
    assert (await error_of(api, agent()))["code"] == "repeated_errors"


async def test_an_agent_that_makes_no_progress_is_stopped(api, outside):
    outside.script = turns(*looks(outside, 1) * 9)
    assert ((await error_of(api, agent()))["code"], len(outside.asked)) == ("no_progress", 5)


async def test_an_agent_is_stopped_at_its_turn_limit(api, outside):
    outside.script = turns(*looks(outside, 9))
    assert ((await error_of(api, agent(max_turns=3)))["code"], len(outside.asked)) == ("turn_limit", 3)
    assert "last turn" in outside.asked[-1].text


async def test_a_large_result_is_replaced_by_a_pointer(api, outside):
    outside.script = turns(*looks(outside, 1), call_tool("recall", call=1, offset=50_000), DONE)
    outside.receiver = lambda _: {"text": "x " * 25_000 + "the needle"}
    await api.finish(agent())
    assert "recall(call=1" in outside.asked[1].text and "the needle" not in outside.asked[1].text
    assert "the needle" in outside.asked[2].text


async def test_the_context_stays_flat_with_the_goal_pinned_and_calls_beside_their_results(api, outside):
    post = call_tool("http_request", method="POST", url=outside.url, json={"moor": "barge-9"})
    outside.script = turns(post, *looks(outside, 90), DONE)
    await api.finish(agent(max_turns=100))
    sizes = [asked.prompt_tokens for asked in prompts(outside)]
    assert max(sizes[60:]) <= max(sizes[:30]) * 1.05
    assert max(asked.size for asked in outside.asked) <= WINDOW
    assert "barge-9" in prompts(outside)[-1].text
    for asked in prompts(outside):
        assert "Tabulate the notes." in asked.text and "Survey the quay." in asked.text
        for before, after in itertools.pairwise([*asked.body["messages"], {"role": "end"}]):
            assert ("tool_calls" in before) == (after["role"] == "tool")


async def test_a_failed_summary_leaves_the_history_as_it_was_and_no_request_outgrows_the_window(api, outside):
    outside.script = turns(
        *looks(outside, 40), DONE, otherwise=lambda asked: "junk" if "findings" in asked.wants else None
    )
    await api.finish(agent(max_turns=50))
    failed_at = next(number for number, asked in enumerate(outside.asked) if "findings" in asked.wants)
    assert "/page/0" in next(asked for asked in outside.asked[failed_at:] if asked.tools).text
    assert "not in the notes" in prompts(outside)[-1].text
    assert max(asked.size for asked in outside.asked) <= WINDOW


async def test_a_summary_that_is_not_enough_is_written_again(api, outside):
    def summaries(asked):
        if "sufficient" in asked.wants:
            return {"sufficient": False, "missing": "the tide"}
        return (
            {"findings": ["High tide" if "the tide" in asked.text else "Little"], "remaining": ""}
            if "findings" in asked.wants
            else None
        )

    outside.script = turns(*looks(outside, 15), DONE, otherwise=summaries)
    await api.finish(agent())
    assert "High tide" in prompts(outside)[-1].text and "Little" not in prompts(outside)[-1].text


async def test_an_abandoned_approach_shrinks_to_one_line(launch, outside):
    api = await launch(context_tokens=32_000)
    direction = {"verdict": "abandon", "note": "Pages hold no tonnage."}
    outside.script = turns(*looks(outside, 10), DONE, otherwise=lambda _: direction)
    await api.finish(agent())
    assert "Pages hold no tonnage." in outside.asked[-1].text and "/page/" not in outside.asked[-1].text


async def test_an_answer_given_before_the_turns_results_are_seen_is_not_taken(api, outside):
    calls = [
        *call_tool("query", sql="select nothing").extra["tool_calls"],
        *call_tool("finish", text="Saved.").extra["tool_calls"],
    ]
    outside.script = turns(Reply(finish="tool_calls", extra={"tool_calls": calls}), DONE)
    assert (await api.finish(agent("query")))["result"] == {"text": "Surveyed."}


async def test_a_turn_that_was_cut_off_leaves_no_message_that_the_model_never_wrote(api, outside):
    outside.script = turns(*looks(outside, 1), Reply("Let me", "length"), DONE)
    await api.finish(agent())
    before, after = (asked.body["messages"] for asked in outside.asked[1:])
    assert [message["role"] for message in after] == [message["role"] for message in before]
    assert "cut off" in after[-1]["content"]


async def test_an_agent_is_told_that_its_action_was_edited_and_its_transcript_shows_what_was_sent(api, outside):
    proposed = {"method": "POST", "url": f"{outside.url}/refund", "json": {"amount": 900}}
    edited = proposed | {"json": {"amount": 90}, "headers": {"X-Api-Key": "typed-by-a-person"}}

    def script(asked):
        seen = [message["content"] for message in asked.body["messages"] if message["role"] == "tool"]
        if len(seen) == 1:
            return call_tool("wait", signal="go")  # so that the edited call is replayed from the journal too
        return call_tool("finish", text=seen[0]) if seen else call_tool("http_request", **proposed)

    outside.script = script
    step = {"id": "agent", "action": "Refund it.", "strategy": "react", "tools": ["http_request", "wait"]}
    await api.finish(job(0, step, tools={"http_request": {}}), "waiting")
    await api.decide(*await api.pending(), "edit", args=edited)
    await api.until(lambda run: run["status"] == "waiting" and run["reason"])
    await api.control("signals", {"name": "go"})
    await api.rests("succeeded")
    (told,) = [output["text"] for output in (await api.outputs("agent")).values()]
    assert "A person changed your arguments" in told and ":90}" in told and "typed-by-a-person" not in told
    assert len(outside.asked) == 3 and [action.body for action in outside.actions] == [{"amount": 90}]
    results = [each for each in await api.list("transcript", step="agent") if each["kind"] == "result"]
    assert results[0]["args"]["json"] == {"amount": 90}
