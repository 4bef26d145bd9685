from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from perdure.core.compute.chart import draw_chart
from perdure.core.spec.errors import Failure

ROWS = [{"month": "Jan", "sales": 1_200_000, "cost": 3.5}, {"month": "Feb", "sales": -40, "cost": None}]


def texts(svg):
    return {element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}


def test_a_bar_chart_shows_its_labels_and_values():
    shown = texts(draw_chart("a.svg", "bar", "Sales", ROWS, "month", ["sales", "cost"]))
    assert {"Sales", "month", "Jan", "Feb", "sales", "cost", "1,200,000", "-40", "3.5"} <= shown
    assert "nan" not in shown


@pytest.mark.parametrize("kind", ["bar", "line"])
def test_text_stays_text(kind):
    rows = [{"x": "<script>&\x00销售", "_a": 1, "$b$": 2}]
    shown = texts(draw_chart("a.svg", kind, r"$5 to $\frac", rows, "x", ["_a", "$b$"]))
    assert {r"$5 to $\frac", "<script>& 销售", "_a", "$b$"} <= shown


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG")])
def test_the_same_rows_give_the_same_bytes_in_any_thread(name, start):
    with ThreadPoolExecutor(3) as pool:
        (image,) = set(pool.map(lambda _: draw_chart(name, "line", "Sales", ROWS, "month", ["sales"]), range(3)))
    assert image.startswith(start)


def test_a_long_line_labels_only_some_points():
    rows = [{"day": f"day {n}", "n": n} for n in range(1000)]
    labels = [text for text in texts(draw_chart("a.svg", "line", "", rows, "day", ["n"])) if text.startswith("day ")]
    assert 5 <= len(labels) <= 12


@pytest.mark.parametrize(
    ("name", "rows", "y", "cause"),
    [
        ("a.pdf", ROWS, ["sales"], r"\.svg or \.png"),
        ("a.svg", ROWS, ["profit"], "no column 'profit'. They have: month, sales, cost"),
        ("a.svg", ROWS, ["month"], "row 1 has 'Jan'"),
        ("a.svg", [{"month": 1, "n": 10**400}], ["n"], "must hold numbers"),
        ("a.svg", ROWS[1:], ["cost"], "nothing to draw"),
        ("a.svg", ROWS, [], "1 to 8 columns"),
        ("a.svg", [], ["sales"], "not 0"),
        ("a.svg", ROWS * 101, ["sales"], "not 202"),
    ],
)
def test_what_cannot_be_drawn_is_explained(name, rows, y, cause):
    with pytest.raises(Failure, match=cause):
        draw_chart(name, "bar", "Sales", rows, "month", y)


def test_a_png_never_shows_boxes_for_letters(monkeypatch):
    monkeypatch.setattr("perdure.core.compute.chart._system_fonts", list)
    with pytest.raises(Failure, match=r"letters 售销\. Save the chart as \.svg"):
        draw_chart("a.png", "bar", "销售", ROWS, "month", ["sales"])
