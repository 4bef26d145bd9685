from perdure.core.lists.headings import Headings
from perdure.core.lists.lines import Lines


def above(text, words):
    lines = Lines(text)
    at = next(at for at, line in enumerate(lines) if words in line.text)
    return [lines[each].text for each in Headings(lines).above(at)]


def rows(first, last):
    return "".join(f"| {n} | Trip {n} | {n}.50 |\n" for n in range(first, last))


def test_a_row_has_its_outline_and_the_header_of_its_own_table():
    text = (
        f"# Fleet\n## North\n| No | Trip | Miles |\n| --- | --- | --- |\n{rows(0, 9)}"
        f"## South\n| No | Trip | Hours |\n| --- | --- | --- |\n{rows(9, 30)}"
    )
    assert above(text, "Trip 25") == ["# Fleet", "## South", "| No | Trip | Hours |", "| --- | --- | --- |"]


def test_a_groups_heading_outlasts_the_turn_of_a_page_and_gives_way_to_the_next():
    header = "| No | Trip | Miles |\n"
    text = (
        f"{header}| Unit 7 | Detail |\n{rows(0, 3)}| Unit 8 | Detail |\n{rows(3, 6)}| Unit 9 | Detail |\n{rows(6, 20)}"
        f"Page 1 of 2\n\n{header}{rows(20, 40)}"
    )
    for words, unit in (("Trip 5", "8"), ("Trip 35", "9")):
        found = above(text, words)
        assert header.strip() in found and [line for line in found if "Unit" in line] == [f"| Unit {unit} | Detail |"]
