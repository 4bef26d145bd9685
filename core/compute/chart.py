"""A bar or line chart of rows, as SVG or PNG. The same rows give the same bytes."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Literal

from ..spec.errors import Failure
from ..spec.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = {"bar": 200, "line": 20_000}
_COLOURS = ("#2a6fbb", "#e8833a", "#2f9e77", "#c8475b", "#8064b8", "#8c6a4f", "#d477b5", "#6e7781")
_LABEL_CHARACTERS = 40
_AXIS_CHARACTERS = 90  # what fits side by side under the chart
_MAX_NUMBER = 1e100
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.color": "#24292f",
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "perdure",
    "axes.edgecolor": "#8c959f",
    "axes.labelcolor": "#57606a",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e7eb",
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
}
_drawing = threading.Lock()  # matplotlib's settings and font cache belong to the whole process

Series = dict[str, list[float]]


def draw_chart(
    name: str, kind: Literal["bar", "line"], title: str, rows: Sequence[Mapping[str, Any]], x: str, y: Sequence[str]
) -> bytes:
    """One point or group of bars per row, in the rows' order. A null leaves a gap. Blocks: call it in a thread."""
    file_format = PurePosixPath(name).suffix.lower().removeprefix(".")
    if file_format not in ("svg", "png"):
        raise _bad_chart(f"The chart's name, {name!r}, must end in .svg or .png.")
    _check_shape(kind, rows, x, y)
    series = {column: [_number(row.get(column), column, at) for at, row in enumerate(rows, 1)] for column in y}
    places = [row.get(x) for row in rows]

    require_extra("A chart", "charts")
    import matplotlib.style
    from matplotlib.figure import Figure

    with _drawing, matplotlib.style.context(["default", _STYLE]):
        if file_format == "png":  # an SVG keeps its text, for the viewer's fonts
            matplotlib.rcParams["font.family"] = _fonts_for(
                "".join([_label(title, 200), *map(_label, [x, *y, *places])])
            )
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.add_subplot()
        marks = (_bars if kind == "bar" else _lines)(axes, places, series, _label(x))
        figure.suptitle(textwrap.fill(_label(title, 200), 75), x=0.022, ha="left", size=14, weight="bold")
        if len(series) > 1:
            names = [_label(column, 24) for column in series]
            figure.legend(marks, names, loc="outside lower center", ncols=4, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=file_format, dpi=150, metadata={"Date": None})
    return image.getvalue()


def _fonts_for(text: str) -> list[str]:
    """The usual font, then those of this machine that have the letters which it lacks."""
    from matplotlib import font_manager

    def drawn_by(path: str) -> set[str]:
        try:
            font = font_manager.get_font(path)
        except (OSError, RuntimeError):
            return set()
        return {letter for letter in missing if font.get_char_index(ord(letter))}

    families, missing = ["DejaVu Sans"], set(filter(str.isalpha, text))
    missing -= drawn_by(font_manager.findfont(families[0]))
    # matplotlib's own list is cached on disk, and misses a font that was installed since.
    for path in sorted(_system_fonts(), key=lambda path: ("Regular" not in path, path)) if missing else ():
        if drawn := drawn_by(path):
            font_manager.fontManager.addfont(path)
            families.append(font_manager.get_font(path).family_name)
            missing = missing - drawn
            if not missing:
                break
    if missing:
        message = f"No font on this machine has the letters {''.join(sorted(missing)[:10])}."
        raise _bad_chart(f"{message} Save the chart as .svg, or install a font such as Noto Sans CJK.")
    return families


def _system_fonts() -> list[str]:
    from matplotlib import font_manager

    return font_manager.findSystemFonts()


def _bad_chart(message: str) -> Failure:
    return Failure("tool", "bad_chart", message)


def _check_shape(kind: str, rows: Sequence[Mapping[str, Any]], x: str, y: Sequence[str]) -> None:
    if not 0 < len(rows) <= MAX_ROWS[kind]:
        raise _bad_chart(f"A {kind} chart takes 1 to {MAX_ROWS[kind]:,} rows, not {len(rows):,}. Change the source.")
    if not 0 < len(y) <= len(_COLOURS):
        raise _bad_chart(f"A chart takes 1 to {len(_COLOURS)} columns as y, not {len(y)}.")
    columns = dict.fromkeys(column for row in rows for column in row)
    for column in (x, *y):
        if column not in columns:
            raise _bad_chart(f"The rows have no column {column!r}. They have: {', '.join(list(columns)[:60])}.")
    if all(row.get(column) is None for row in rows for column in y):
        raise _bad_chart(f"There is nothing to draw: every value of {', '.join(y)} is null.")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _MAX_NUMBER


def _number(value: Any, column: str, row_number: int) -> float:
    if value is not None and not _is_number(value):
        shown = repr(value)[:_LABEL_CHARACTERS]
        raise _bad_chart(f"Column {column!r} must hold numbers, but row {row_number} has {shown}. Convert it first.")
    return math.nan if value is None else float(value)


def _label(value: object, length: int = _LABEL_CHARACTERS) -> str:
    text = "" if value is None else str(value)
    shown = "".join(character if character.isprintable() else " " for character in text[:length])
    return shown if len(text) <= length else shown[:-1] + "…"


def _figure(value: float, _position: object = None) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{round(value, 12):,.6g}"


def _bars(axes: "Axes", places: list[Any], series: Series, x_name: str) -> list[Any]:
    labels = [_label(place) for place in places]
    count = len(labels) * len(series)
    upright = (max(map(len, labels)) + 1) * len(labels) <= _AXIS_CHARACTERS
    draw, along, across = (axes.bar, axes.xaxis, axes.yaxis) if upright else (axes.barh, axes.yaxis, axes.xaxis)
    if not upright:  # on their side, bars leave room for long or many labels
        axes.invert_yaxis()
        axes.get_figure(root=True).set_figheight(min(max(5, 1.5 + 0.22 * count), 45))  # pyright: ignore[reportOptionalMemberAccess]
    width, marks = 0.8 / len(series), []
    for index, (values, colour) in enumerate(zip(series.values(), _COLOURS, strict=False)):
        centres = [at - 0.4 + width * (index + 0.5) for at in range(len(labels))]
        marks.append(draw(centres, values, width, color=colour))
        if count <= (10 if upright else 30):
            axes.bar_label(marks[-1], fmt=_figure, padding=3, size=9)
    along.set_ticks(range(len(labels)), labels)
    along.set_tick_params(length=0)
    axes.margins(*((0.02, 0.08) if upright else (0.12, 0.4 / len(labels))))
    _name_axes(along, across, x_name, series)
    return marks


def _lines(axes: "Axes", places: list[Any], series: Series, x_name: str) -> list[Any]:
    if all(map(_is_number, places)):
        positions = [float(place) for place in places]
        axes.locator_params(axis="x", integer=True)
        axes.ticklabel_format(axis="x", useOffset=False)
    else:
        positions, labels = range(len(places)), [_label(place) for place in places]
        every = math.ceil((max(map(len, labels)) + 3) * len(labels) / _AXIS_CHARACTERS)
        axes.set_xticks(positions[::every], labels[::every])
    marker = "o" if len(places) <= 60 else None
    marks = [
        axes.plot(positions, values, color=colour, linewidth=2, marker=marker, markersize=4)[0]
        for values, colour in zip(series.values(), _COLOURS, strict=False)
    ]
    _name_axes(axes.xaxis, axes.yaxis, x_name, series)
    return marks


def _name_axes(along: Any, across: Any, x_name: str, series: Series) -> None:
    along.set_label_text(x_name)
    across.set_major_formatter(_figure)
    across.grid(True)
    if len(series) == 1:
        across.set_label_text(_label(next(iter(series))))
