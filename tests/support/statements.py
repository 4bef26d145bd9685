"""A fictional statement of payments, and a model that lists them but overlooks some."""

import json
import re
from collections import Counter

from .outside import Reply

COLUMNS = [{"name": "account"}, {"name": "reference"}, {"name": "amount", "type": "number"}]
PAYMENTS = {"name": "payments", "type": "list", "fields": COLUMNS}
LIST = {"id": "extract", "action": "List every payment.", "for_each": "notes", "fields": [PAYMENTS]}
_LINE = re.compile(r"^(?:Account (\w+)|\| (P(\d+)) \| \w+ Ltd \| ([\d.]+) \|)$", re.MULTILINE)


def payment(number):
    return {"account": f"A{number // 50}", "reference": f"P{number:05}", "amount": number + 0.25}


def row(number):
    return f"| P{number:05} | {('Ash', 'Elm', 'Oak')[number % 3]} Ltd | {number}.25 |"


def statement(count, total=None):
    """Only the first account has the columns' names."""
    lines = ["A fictional statement"]
    for number in range(count):
        lines += [f"Account A{number // 50}"] if number % 50 == 0 else []
        lines += ["| Reference | Payee | Paid out |", "| --- | --- | --- |"] if number == 0 else []
        lines.append(row(number))
    return "\n".join([*lines, *([f"Total {total}"] if total else [])])


class Lister:
    """`omits(number, times)` is told how often a whole answer has had the chance to give that payment."""

    def __init__(self, omits=lambda number, times: False, **more_columns):
        self.omits, self.times, self.cut_off = omits, Counter(), 0
        self.says_unwanted, self.more_columns = False, more_columns

    def __call__(self, asked):
        properties = asked.schema.get("properties", {})
        if all(each.get("type") == "boolean" for each in properties.values()):
            return dict.fromkeys(properties, True)

        def given(name, value, quote):
            return {"value": value, "quote": quote} if '"quote"' in json.dumps(properties[name]) else value

        account, entries, seen = None, [], []
        for found in _LINE.finditer(asked.text):
            account = found[1] or account
            if found[2] and "payments" in properties:
                seen.append(number := int(found[3]))
                if not self.omits(number, self.times[number]):
                    value = {"account": account, "reference": found[2], "amount": float(found[4])}
                    entries.append(given("payments", value | self.more_columns, found[0]))
        answer = dict.fromkeys(properties) | {"payments": entries}
        if "total" in properties and (total := re.search(r"^Total ([\d.]+)", asked.text, re.MULTILINE)):
            answer["total"] = given("total", float(total[1]), total[0])
        if self.says_unwanted:
            answer["marks_not_wanted"] = list(range(1, len(seen) + 1))
        if len(json.dumps(answer)) > 4 * (asked.size - asked.prompt_tokens):
            self.cut_off += 1
            return Reply('{"payments": [', "length")
        self.times.update(seen)
        return answer


async def list_job(api, *texts, steps=(LIST,), **more):
    files = [await api.upload(f"{name}.txt", text.encode()) for name, text in zip("abcdefgh", texts, strict=False)]
    job = {"thread_id": "job", "goal": "List the payments.", "inputs": {"notes": {"files": files}}}
    return job | {"plan": {"steps": list(steps)}} | more
