"""What the ledger makes of a proposed action, case by case."""

from collections import Counter
from dataclasses import replace

import pytest

from perdure.core.durable.actions.verdicts import Ask, Done, GivenUp, InDoubt, Past, Proposal, Send, SendAgain, decide
from perdure.core.spec.job import Grant
from perdure.core.spec.jsons import digest
from perdure.core.store.records import Effect

MAIL = Proposal("family", "n0", "post", "mail", "hello", "files", Grant(approval="never"), True, True, Counter())
FIRST, SECOND = (digest("family", "n0", "mail", "hello", occurrence) for occurrence in (0, 1))
SENT = Effect(FIRST, "n0", "mail", "hello", "files", 1, "post", "n0", {}, 1, "ada", id=1, status="done")
BEGUN, REFUSED = replace(SENT, status="begun"), replace(SENT, status="not_done")
ABANDONED, REPEATED = replace(BEGUN, settled_by="ada"), replace(REFUSED, settled_by="ada", send_again=True)
REWORDED, OTHERS = replace(SENT, proposal="hi"), replace(SENT, step="other")
RENAMED, MOVED = replace(SENT, step="gone"), replace(SENT, identity="old name")
NEW = Send(FIRST, 0, "grant:never")

CASES = {
    "nothing on record": ({}, {}, NEW),
    "the grant wants approval": ({"grant": Grant()}, {}, Ask(FIRST, 0, None)),
    "a model chose the arguments": ({"as_written": False}, {}, Ask(FIRST, 0, None)),
    "unattended": (
        {"as_written": False, "grant": Grant(approval="unattended")},
        {},
        Send(FIRST, 0, "grant:unattended"),
    ),
    "done": ({}, {"own": [SENT]}, Done(SENT)),
    "done under the step's old name": ({}, {"own": [RENAMED]}, Done(RENAMED)),
    "begun": ({}, {"own": [BEGUN]}, InDoubt(BEGUN)),
    "given up": ({}, {"own": [ABANDONED]}, GivenUp(ABANDONED)),
    "refused": ({}, {"own": [REFUSED]}, Send(FIRST, 1, "grant:never")),
    "a person said to send it again": ({"grant": Grant()}, {"own": [REPEATED]}, SendAgain(REPEATED)),
    "the same, with other files": ({"grant": Grant(), "contents": "new"}, {"own": [REPEATED]}, Ask(FIRST, 1, None)),
    "meant twice": ({"done_before": Counter({("mail", "hello"): 1})}, {"own": [SENT]}, Send(SECOND, 0, "grant:never")),
    "done with other arguments": ({}, {"own": [REWORDED]}, Ask(FIRST, 0, REWORDED)),
    "those were this attempt's own": ({"done_before": Counter({("mail", "hi"): 1})}, {"own": [REWORDED]}, NEW),
    "refused with other arguments": ({}, {"own": [replace(REFUSED, proposal="hi")]}, NEW),
    "done with other files": ({"contents": "new"}, {"own": [SENT]}, Ask(SECOND, 0, SENT)),
    "another step's own": ({}, {"own": [OTHERS]}, Send(SECOND, 0, "grant:never")),
    "a model's step repeats another's": ({"trusted": False}, {"own": [OTHERS]}, Ask(SECOND, 0, OTHERS)),
    "done by a departed item": ({}, {"moved": [MOVED]}, Ask(FIRST, 0, MOVED)),
    "done by the fallback": ({}, {"of_twin_tool": [REWORDED]}, Ask(FIRST, 0, REWORDED)),
}


@pytest.mark.parametrize(("proposed", "past", "verdict"), CASES.values(), ids=CASES)
def test_the_verdict(proposed, past, verdict):
    assert decide(replace(MAIL, **proposed), Past({"post", "other"}, **past)) == verdict


def test_a_return_to_an_earlier_action_is_a_change_only_for_the_run_that_had_gone_on_from_it():
    first, other = replace(SENT, sent_in=1), replace(REWORDED, id=2, key="other", sent_in=2)
    again, past = replace(MAIL, run_id=1, attempt=3, is_only_action=True), Past({"post"}, [first, other])
    assert decide(again, past) == Ask(SECOND, 0, other)

    of_fork = replace(other, run_id=2)
    assert decide(again, Past({"post"}, [first, of_fork])) == Done(first)
    taken_over = replace(of_fork, found_in={"1": 2})
    assert decide(again, Past({"post"}, [first, taken_over])) == Ask(SECOND, 0, taken_over)

    both = replace(first, found_in={"1": 2})  # the attempt that sent the other one had proposed this one too
    assert decide(replace(again, is_only_action=False), Past({"post"}, [both, other])) == Done(both)
