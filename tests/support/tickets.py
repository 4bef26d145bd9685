"""Tickets to label, and a model that is wrong about some."""

from .jobs import post
from .outside import MODEL

STRONG = "gpt-4o"
WORDS = {
    "billing": "My invoice shows a double charge and I want a refund",
    "delivery": "The parcel has not arrived and tracking is stuck",
    "login": "I forgot my password and the account is locked",
}
TOPICS = list(WORDS)
LABEL = {
    "id": "label",
    "action": "Give the topic.",
    "for_each": "tickets",
    "fields": [{"name": "topic", "choices": TOPICS}],
    "on_failure": "continue",
}


def truth(number):
    return TOPICS[number % 3]


def ticket(number):
    return {"id": f"t{number}", "text": f"{WORDS[truth(number)]}. #{number}#", "customer": f"secret-{number}"}


def tickets_job(count, *steps, **more):
    inputs = {"tickets": {"items": [ticket(number) for number in range(count)]}}
    return {"thread_id": "job", "goal": "Label.", "inputs": inputs, "plan": {"steps": steps or [LABEL]}} | more


def route(outside, **body):
    """A step that sends one action for each labelled ticket."""
    args = {"method": "POST", "url": f"{outside.url}/hook", "json": body}
    return post(outside, action="Route.", for_each="label", args=args, on_failure="reflect")


def wrong_about(*numbers):
    """The cheap model under the first wording is. Any other is always right."""

    def script(asked):
        errs = asked.number in numbers and asked.body["model"] == MODEL and LABEL["action"] in asked.text
        return dict.fromkeys(asked.wants, truth(asked.number + errs))

    return script


async def judge(api, keys, thread="job"):
    for key in keys:
        body = {"step": "label", "key": key, "cells": {"topic": truth(int(key[1:]))}}
        await api.ok("PATCH", f"/v1/runs/{thread}/items", body)
    await api.rests("succeeded", thread)


async def edit(api, outside, **changes):
    """The requests that it led to."""
    before = len(outside.asked)
    await api.control("edit", changes)
    await api.rests("succeeded")
    return outside.asked[before:]


def adding(*rows):
    return {"add": {"tickets": {"items": list(rows)}}}
