"""Lines that gave no entry are found in many layouts, and totals, headings and selections are left alone."""

import random

import pytest

from perdure.core.lists.anchors import LineIndex
from perdure.core.lists.assembled_list import AssembledList, Found
from perdure.core.lists.excerpts import around_missed, parts_of
from perdure.core.lists.headings import Headings
from perdure.core.lists.lines import Lines

PAYEES = ["Ash Ltd", "Elm & Sons", "Oak", "Total Fuel 24", "Müller GmbH", "Birch Hill Farm"]
LAYOUTS = {
    "bars": "| {day:02}/03/2024 | {payee} | {ref} | {amount:,.2f} |",
    "spaces": "{day:02} Mar 2024   {payee}   {ref}   ${amount:,.2f}",
    "plain": "{ref} 2024-03-{day:02} {payee} {amount:.2f}",
    "commas": "{ref},2024-03-{day:02},{payee},{amount:.2f}",
    "german": "{day:02}.03.2024;{payee};{ref};{comma} €",
    "sentences": "On {day} March 2024 we paid {payee} the sum of {amount:.2f} under {ref}.",
    "cards": "Reference: {ref}\nPayee: {payee}\nDate: 2024-03-{day:02}\nAmount: {amount:.2f}\n",
    "two lines": "{day:02}/03/2024   {ref}   {amount:.2f}\n    paid to {payee}",
    "claims": "Incident {ref}   Status: Open\nClaimant: {payee}   Date of loss: 03/{day:02}/2024\n"
    "The van struck a post while reversing.\n| Category | Reserve | Paid |\n| BI | $0.00 | $0.00 |\n"
    "| PD | $0.00 | ${amount:,.2f} |\n| LAE | $0.00 | $0.00 |\n| Incident Total | $0.00 | ${amount:,.2f} |\n"
    "Notes: none\nAdjuster: none\n",
    "sections": "## Order {ref}\nWe confirm that we will deliver the goods to {payee} on or before {day} March 2024.\n"
    "The price that is owed for them is {amount:.2f}, whatever the number of journeys.\n",
}


def paper(layout, count=120):
    draw, records, lines = random.Random(layout), [], []
    for number in range(count):
        if number % 30 == 0:
            lines += ["", f"Fictional Bank   Statement 7   Page {number // 30 + 1} of 4", "Date   Payee   Ref   Amount"]
        day, amount = number // 5 + 1, draw.randrange(100, 500_000) / 100
        parts = {"payee": draw.choice(PAYEES), "ref": f"TX-{number * 7919 % 10**6:06}", "amount": amount}
        records.append(parts | {"date": f"2024-03-{day:02}"})
        comma = f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))
        lines.append(LAYOUTS[layout].format(day=day, comma=comma, **parts))
        lines += [f"Carried forward   {amount * 30:,.2f}"] if number % 30 == 29 else []
    return Lines("\n".join(lines)), records


def listing_of(lines, entries):
    listing = AssembledList(LineIndex(lines, dates=True))
    listing.add([Found(entry, None) for entry in entries], range(len(lines)), may_overlap=False)
    return listing


def suspected(lines, entries):
    return [lines[at].text for at in listing_of(lines, entries).suspects().lines]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_just_the_dropped_records_are_suspected(layout):
    lines, records = paper(layout)
    assert suspected(lines, records) == []
    assert suspected(lines, [record for record in records if record["payee"] == "Oak"]) == []
    dropped = {0, 17, 29, *range(60, 90), 119}
    found = "\n".join(suspected(lines, [record for n, record in enumerate(records) if n not in dropped]))
    assert {n for n, record in enumerate(records) if record["ref"] in found} == dropped
    assert "forward" not in found and "Page" not in found
    assert listing_of(lines, records[:20]).suspects().may_be_unwanted


def test_a_short_invoice_has_no_suspect_but_its_missing_line():
    lines = Lines(
        "Invoice 2041\nItem   Price\nDesign   500.00\nPrint   80.00\nPost   12.00\nVAT   118.40\nTotal   710.40"
    )
    entries = [{"item": "Design", "price": 500}, {"item": "Print", "price": 80}, {"item": "Post", "price": 12}]
    assert suspected(lines, entries) == [] and suspected(lines, entries[:2]) == ["Post   12.00"]


def test_names_in_a_list_are_missed_and_names_in_prose_are_not():
    names = ["Ash", "Elm", "Oak", "Yew"]
    assert suspected(Lines("Members\n" + "\n".join(f"- {name}" for name in names)), names[:3]) == ["- Yew"]
    prose = "\n".join(f"It is agreed that {name} will bring the goods to the quay." for name in names)
    assert suspected(Lines(prose), names[:3]) == []


def test_an_equal_row_is_missed_unless_the_list_names_each_thing_once():
    rows = [f"2024-03-{day:02}   Coffee   3.00" for day in (1, 2, 2, 3, 4)]
    entries = [{"date": f"2024-03-{day:02}", "amount": 3} for day in (1, 2, 3, 4)]
    assert suspected(Lines("\n".join(rows)), entries) == [rows[2]]
    assert suspected(paper("bars")[0], PAYEES) == []


def test_an_invented_entry_hides_no_missing_row():
    lines, records = paper("bars")
    invented = records[50] | {"ref": "TX-999999", "amount": 1.23}
    assert len(suspected(lines, [*records[:50], invented, *records[51:]])) == 1


@pytest.mark.parametrize("layout", ["cards", "two lines"])
@pytest.mark.parametrize("most", [7, 11, 26])
def test_a_record_that_crosses_a_part_comes_out_once_and_whole(layout, most):
    lines, records = paper(layout, 60)
    first = {at: record for at, line in enumerate(lines) for record in records if record["ref"] in line.text}
    listing = AssembledList(LineIndex(lines, dates=True))
    for part in parts_of(lines, Headings(lines), range(len(lines)), [1] * len(lines), most, 10_000):
        shown = {*part.own, *part.below}
        is_whole = {at: {*range(at, at + LAYOUTS[layout].strip().count("\n") + 1)} <= shown for at in first}
        seen = [first[at] if is_whole[at] else first[at] | {"payee": None} for at in sorted(shown & first.keys())]
        listing.add([Found(entry, None) for entry in seen], shown, may_overlap=True)
    assert [entry.value for entry in listing.entries] == records


def test_a_line_that_is_named_like_a_total_is_missed_like_any_other():
    items = ["Tyres", "Wheel balance", "Oil 5W-30, 4 l", "Labour", "Wipers", "Tax disc holder"]
    rows = [f"{item}   {number}7.50" for number, item in enumerate(items)]
    lines = Lines("\n".join([*rows, "Sales tax   9.00", "Balance due   204.00"]))
    entries = [{"item": items[number], "price": 10 * number + 7.5} for number in (0, 3, 4)]
    assert suspected(lines, entries) == [rows[1], rows[2], rows[5]]


def test_a_record_with_a_table_of_its_own_is_one_suspect_and_is_never_cut():
    lines, records = paper("claims", 60)
    missed = listing_of(lines, records[1:]).suspects().lines
    (excerpt,) = around_missed(lines, Headings(lines), missed, [], [1] * len(lines), 100, 10_000)
    assert len(missed) == 1 and lines[excerpt.shown[-1]].text == "Adjuster: none"
    parts = parts_of(lines, Headings(lines), range(len(lines)), [1] * len(lines), 25, 10_000)
    assert all(lines[part.own[0]].text.startswith("Incident TX") for part in parts[1:])
